"""The span boundary objective (Joshi et al., 2020)."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from radpair.core.settings import Count
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder
from radpair.models.heads import PredictionHead, initialise_like_bert
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss
from radpair.objectives.wwm import WholeWordMasking

_STOP = 0.2  # the chance that a span ends after each word


class SpanBoundary(WholeWordMasking):
    """Hide spans of words, and predict each token from the two tokens around its span and its place in it."""

    name = "sbo"

    class Settings(WholeWordMasking.Settings):
        longest: Count = 10  # in words

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.places = nn.Embedding(sizes.positions, sizes.hidden)
        initialise_like_bert(self.places)
        self.place_norm = nn.LayerNorm(sizes.hidden)
        self.merge = PredictionHead(3 * sizes.hidden, sizes.hidden, width=sizes.hidden)

    def choose(self, batch: Batch, rng: Generator) -> Tensor:
        hidden = np.zeros(batch.tokens.shape, dtype=bool)  # by word
        for row, words in zip(hidden, (batch.word_mask & ~batch.continues).sum(dim=1).tolist(), strict=True):
            budget = min(max(round(self.settings.rate * words), 1), words)
            while left := budget - row.sum():
                length = min(rng.geometric(_STOP), self.settings.longest, left)
                start = rng.integers(1, words - length + 2)
                row[start : start + length] = True
        return torch.from_numpy(hidden).gather(1, batch.word_numbers)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        hidden = batch.targets["hidden"]
        rows, shown = batch.token_rows(hidden), batch.token_rows(~hidden)
        after = torch.searchsorted(shown, rows)  # [CLS] and [SEP] are shown, so a span stays in its text
        before = shown[after - 1]
        keep, sides = torch.stack([before, shown[after]], dim=1).unique(return_inverse=True)
        outputs = encoder(batch, keep=keep)
        sides, places = (sent(x, outputs.device) for x in (sides, rows - before))
        clues = torch.cat([outputs[sides].flatten(1), self.place_norm(self.places(places))], dim=1)
        return self.compute_token_loss(
            self.merge(clues), encoder.text.words, batch.targets["original"][hidden]
        )
