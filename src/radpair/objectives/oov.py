"""Masking of the words that are outside the tokenizer's vocabulary."""

from numpy.random import Generator
from torch import Tensor

from radpair.models.batch import Batch
from radpair.objectives.masking import choose_words
from radpair.objectives.wwm import WholeWordMasking


class UnknownWordMasking(WholeWordMasking):
    """Hide only words that the tokenizer must spell in pieces. In radiology, those are mostly its terms."""

    name = "oov"

    def choose(self, batch: Batch, rng: Generator) -> Tensor:
        return choose_words(batch, batch.continues.roll(-1, dims=1), self.settings.rate, rng)
