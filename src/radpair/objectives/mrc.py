"""Masked region classification."""

import torch
from numpy.random import Generator
from torch import Tensor

from radpair.core.settings import Fraction
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder
from radpair.models.heads import PredictionHead
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import class_loss
from radpair.objectives.masking import choose


class MaskedRegionClassification(Objective):
    """Hide some regions, and predict the classes that the extractor gave them."""

    name = "mrc"
    needs_region_classes = True

    class Settings(Objective.Settings):
        rate: Fraction = 0.15
        overlap: Fraction = 0.7  # a region that overlaps a hidden one this much would give it away

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.head = PredictionHead(sizes.hidden, sizes.region_classes)

    def constant_loss(self, batch: Batch) -> float:
        counts = batch.region_classes[batch.region_classes >= 0].bincount()
        return float(torch.special.entr(counts / counts.sum()).sum())

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        hidden = choose(batch.region_classes >= 0, self.settings.rate, rng)
        alike = (_overlaps(batch.boxes, self.settings.overlap) & hidden[:, None]).any(dim=2)
        return batch.with_regions_zeroed(hidden | alike).with_targets(hidden=hidden)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        hidden = batch.targets["hidden"]
        logits = self.head(encoder(batch, keep=batch.region_rows(hidden)))
        return class_loss(logits, batch.region_classes[hidden])


def _overlaps(boxes: Tensor, share: float) -> Tensor:
    """Samples x regions x regions: whether the intersection is at least this share of the union."""
    starts, ends = boxes.split(2, dim=2)
    sides = ends[:, None].minimum(ends[:, :, None]) - starts[:, None].maximum(starts[:, :, None])
    both, areas = sides.clamp(min=0).prod(dim=3), (ends - starts).prod(dim=2)
    equal = (boxes[:, None] == boxes[:, :, None]).all(dim=3)  # also where they have no area
    return (both > share * (areas[:, None] + areas[:, :, None] - both)) | equal
