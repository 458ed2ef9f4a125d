"""Cross-entropy over a whole vocabulary.

Torch's own makes several copies of the logits, which slow a small model's step. This makes one.
"""

from typing import Any

import torch
from torch import Tensor


class _SummedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, truth: Tensor) -> Tensor:
        logs = logits.log_softmax(dim=1)
        context.save_for_backward(logs, truth)
        return -logs.gather(1, truth).float().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None]:
        logs, truth = context.saved_tensors
        shortfall = logs.gather(1, truth).expm1()  # in bf16, a probability near 1 would round to it
        return logs.exp_().scatter_(1, truth, shortfall).mul_(scale), None


def summed_cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """`truth` is a column of class numbers."""
    return _SummedCrossEntropy.apply(logits, truth)
