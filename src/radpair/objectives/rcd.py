"""Region corruption detection."""

import torch
from numpy.random import Generator

from radpair.core.settings import Fraction
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder
from radpair.models.heads import PredictionHead
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import binary_loss, entropy
from radpair.objectives.masking import choose
from radpair.objectives.strangers import choose_strangers


class RegionCorruption(Objective):
    """Give some regions the features of another sample's, keep their boxes, and tell which they are."""

    name = "rcd"

    class Settings(Objective.Settings):
        rate: Fraction = 0.15

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.head = PredictionHead(sizes.hidden, 1)

    def constant_loss(self, batch: Batch) -> float:
        regions = batch.regions.shape[1]
        return entropy(max(round(self.settings.rate * regions), 1) / regions)

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        donors, has_one = choose_strangers(batch, rng)
        foreign = choose(batch.region_mask, self.settings.rate, rng) & has_one[:, None]
        regions = torch.where(foreign[..., None], batch.regions[donors], batch.regions)
        return batch.with_regions(regions).with_targets(foreign=foreign)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        logits = self.head(encoder(batch, keep=batch.region_rows(batch.region_mask)))
        return binary_loss(logits.flatten(), batch.targets["foreign"].flatten())
