"""Image-text contrastive learning."""

from typing import Annotated

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from radpair.core.settings import Rate, Section
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder, full_precision
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import class_loss
from radpair.objectives.masking import choose
from radpair.objectives.strangers import strangers


class ContrastSettings(Section):
    temperature: Annotated[float, Field(gt=0)] = 0.2
    # Shown whole, a few thousand pairs are soon learnt by heart.
    word_dropout: Rate = 0.3
    region_dropout: Rate = 0.75


class ImageTextContrast(Objective):
    """Encode each image and each text alone, and find each one's partner in the whole batch.

    It has no head, so all that it learns stays in the encoder.
    """

    name = "itc"

    class Settings(Objective.Settings, ContrastSettings):
        pass

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        settings, batch = self.settings, batch.with_targets(strangers=strangers(batch))
        if settings.word_dropout:
            hidden = choose(batch.word_mask, settings.word_dropout, rng)
            batch = batch.with_tokens(batch.tokens.masked_fill(hidden, self.sizes.mask_token))
        return batch.with_only_regions(choose(batch.region_mask, 1 - settings.region_dropout, rng))

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        images, texts = image_vectors(encoder, batch), text_vectors(encoder, batch)
        neither = sent(~batch.targets["strangers"].clone().fill_diagonal_(True), images.device)
        with full_precision(images):
            logits = (images @ texts.T / self.settings.temperature).masked_fill(neither, -torch.inf)
        return class_loss(torch.cat([logits, logits.T]), torch.arange(len(batch)).repeat(2))


def text_vectors(encoder: JointEncoder, batch: Batch) -> Tensor:
    """The direction of the mean of each text's outputs, without its image."""
    alone = batch.without_image()
    return _directions(encoder, alone, alone.token_rows(alone.token_mask))


def image_vectors(encoder: JointEncoder, batch: Batch) -> Tensor:
    alone = batch.without_text()
    return _directions(encoder, alone, alone.region_rows(alone.region_mask))


def _directions(encoder: JointEncoder, batch: Batch, keep: Tensor) -> Tensor:
    [sums] = encoder.sum_by_sample(batch, keep)
    return normalize(sums)
