"""A pretraining task in one file: radpair study DATA --out DIR --plugin examples/swapped_words.py"""

import torch

from radpair.plugin import Fraction, Objective, PredictionHead, binary_loss, choose


class SwappedWords(Objective):
    """Let some tokens of a report change places, and tell which are out of place."""

    name = "swap"

    class Settings(Objective.Settings):
        rate: Fraction = 0.3

    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.head = PredictionHead(sizes.hidden, 1)

    def prepare(self, batch, rng):
        tokens = batch.tokens.clone()
        for row, chosen in zip(tokens, choose(batch.word_mask, self.settings.rate, rng), strict=True):
            row[chosen] = torch.from_numpy(rng.permutation(row[chosen].numpy()))
        return batch.with_tokens(tokens).with_targets(moved=tokens != batch.tokens)

    def loss(self, encoder, batch):
        outputs = encoder(batch, keep=batch.token_rows(batch.word_mask))
        return binary_loss(self.head(outputs).squeeze(1), batch.targets["moved"][batch.word_mask])
