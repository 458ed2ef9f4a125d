"""Masked language modelling."""

import torch
from numpy.random import Generator
from torch import Tensor, nn

from radpair.core.settings import Fraction
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.heads import WordHead
from radpair.models.sizes import Sizes
from radpair.models.weight_import import import_word_head
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import class_loss
from radpair.objectives.masking import choose


class MaskedLanguageModelling(Objective):
    """Hide some tokens, and predict them from the rest and the image."""

    name = "mlm"
    candidate_tokens: Tensor | None = None  # with the targets, the softmax's classes; None is the vocabulary

    class Settings(Objective.Settings):
        rate: Fraction = 0.15

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.head = WordHead(sizes)

    def start_from(self, checkpoint: Checkpoint) -> None:
        import_word_head(self.head, checkpoint)

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        hidden = choose(batch.word_mask, self.settings.rate, rng)
        # BERT's rule: 80% become [MASK], 10% a random token, and 10% stay.
        luck = torch.from_numpy(rng.random(hidden.shape))
        random_tokens = torch.from_numpy(rng.integers(self.sizes.vocabulary, size=hidden.shape))
        replacements = torch.where(luck < 0.8, self.sizes.mask_token, random_tokens)
        tokens = torch.where(hidden & (luck < 0.9), replacements, batch.tokens)
        return batch.with_tokens(tokens).with_targets(hidden=hidden, original=batch.tokens)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        hidden = batch.targets["hidden"]
        outputs = encoder(batch, keep=batch.token_rows(hidden))
        return self.compute_token_loss(outputs, encoder.text.words, batch.targets["original"][hidden])

    def compute_token_loss(self, outputs: Tensor, words: nn.Embedding, targets: Tensor) -> Loss:
        """The cross-entropy of the tokens `targets`, given a row of `outputs` for each."""
        if self.candidate_tokens is None:
            return class_loss(self.head(outputs, words), targets)
        tokens, indices = torch.cat([targets, self.candidate_tokens]).unique(return_inverse=True)
        return class_loss(self.head(outputs, words, sent(tokens, outputs.device)), indices[: len(targets)])
