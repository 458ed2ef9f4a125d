"""Dropout with cheap masks."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU, torch draws a double for every element. Sixteen bits do, at a fraction of the cost."""

    @property
    def active_rate(self) -> float:
        return self.p if self.training else 0.0

    def forward(self, values: Tensor) -> Tensor:
        if not (self.active_rate and values.is_cpu):
            return super().forward(values)
        source = np.random.SFC64(int(torch.randint(2**62, ())))  # so torch's seed still decides
        bits = source.random_raw(-(-values.numel() // 4)).view(np.int16)[: values.numel()]
        lowest_kept = min(round(self.p * _LEVELS), _LEVELS - 1) - _LEVELS // 2
        kept = torch.ge(
            torch.from_numpy(bits).view(values.shape), lowest_kept, out=values.new_empty(values.shape)
        )
        return values * kept.div_(1 - self.p)
