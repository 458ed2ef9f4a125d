"""Whole-word masking."""

from numpy.random import Generator
from torch import Tensor

from radpair.models.batch import Batch
from radpair.objectives.masking import choose_words
from radpair.objectives.mlm import MaskedLanguageModelling


class WholeWordMasking(MaskedLanguageModelling):
    """Hide every piece of some words, so that no piece gives the others away."""

    name = "wwm"

    def choose(self, batch: Batch, rng: Generator) -> Tensor:
        return choose_words(batch, batch.word_mask, self.settings.rate, rng)

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        hidden = self.choose(batch, rng)
        tokens = batch.tokens.masked_fill(hidden, self.sizes.mask_token)
        return batch.with_tokens(tokens).with_targets(hidden=hidden, original=batch.tokens)
