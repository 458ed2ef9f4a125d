"""Image-text matching."""

from typing import Annotated, Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn

from radpair.core.settings import ADDED, Fraction
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder, full_precision
from radpair.models.heads import initialise_like_bert
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import binary_loss, entropy
from radpair.objectives.strangers import choose_strangers

_BILINEAR_GAIN = 30  # over the hidden size; it sets how fast the logits move at a given learning rate


class BilinearHead(nn.Module):
    """Scores text against image vectors, each standardized over the batch.

    A match is an interaction, so a linear head starts at a saddle point that a short training never leaves.
    Here the first gradient is the cross-covariance of the matched pairs.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(hidden_size, hidden_size))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, texts: Tensor, images: Tensor) -> Tensor:
        """Both are samples x hidden size. Returns a logit per sample."""
        texts, images = (
            (vectors - vectors.mean(dim=0)) * (vectors.var(dim=0, correction=0) + 1e-6).rsqrt()
            for vectors in (texts, images)
        )
        return _BILINEAR_GAIN / len(self.weight) * (texts @ self.weight * images).sum(dim=1) + self.bias


class ImageTextMatching(Objective):
    """Give some reports the image of another sample in the batch, and tell which."""

    name = "itm"

    class Settings(Objective.Settings):
        rate: Fraction = 0.5
        head: Annotated[Literal["pooler", "bilinear"], ADDED] = "pooler"

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.is_bilinear = settings.head == "bilinear"
        self.head = BilinearHead(sizes.hidden) if self.is_bilinear else nn.Linear(sizes.hidden, 1)
        initialise_like_bert(self)

    def constant_loss(self, batch: Batch) -> float:
        return entropy(self.settings.rate)

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        size = len(batch)
        partners, has_partner = choose_strangers(batch, rng)
        ranks, samples = torch.from_numpy(rng.permutation(size)), torch.arange(size)
        if self.is_bilinear and not self.training:
            # Each text twice, with opposite draws. This halves the validation loss's sampling variance.
            ranks, samples = torch.cat([ranks, size - 1 - ranks]), samples.repeat(2)
            batch = batch.part(samples)
        swapped = (ranks < int(size * self.settings.rate)) & has_partner[samples]
        batch = batch.with_images_of(torch.where(swapped, partners[samples], samples))
        return batch.with_targets(matched=~swapped)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        if not self.is_bilinear:
            return binary_loss(self.head(encoder.pooled(batch)).squeeze(1), batch.targets["matched"])
        rows = batch.token_rows(batch.token_mask), batch.region_rows(batch.region_mask)
        texts, images = encoder.sum_by_sample(batch, *rows)
        with full_precision(texts):
            logits = self.head(texts / sent(batch.lengths, texts.device)[:, None], images)
        return binary_loss(logits, batch.targets["matched"])
