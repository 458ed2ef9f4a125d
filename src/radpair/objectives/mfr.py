"""Masked feature regression."""

from numpy.random import Generator
from torch.nn.functional import mse_loss

from radpair.core.settings import Fraction
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder
from radpair.models.heads import PredictionHead
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss, Objective
from radpair.objectives.masking import choose


class MaskedFeatureRegression(Objective):
    """Hide some regions, and reconstruct their features from the rest and the report."""

    name = "mfr"

    class Settings(Objective.Settings):
        rate: Fraction = 0.15

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.head = PredictionHead(sizes.hidden, sizes.region)

    def constant_loss(self, batch: Batch) -> float:
        return float(batch.targets["original"].flatten(0, 1).float().var(dim=0, correction=0).mean())

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        hidden = choose(batch.region_mask, self.settings.rate, rng)
        return batch.with_regions_zeroed(hidden).with_targets(hidden=hidden, original=batch.regions)

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        hidden = batch.targets["hidden"]
        answers = self.head(encoder(batch, keep=batch.region_rows(hidden))).float()
        # Or else a short training would go into learning each feature's mean and size.
        predicted = encoder.regions.as_extracted(answers)
        original = sent(batch.targets["original"][hidden], predicted.device).float()
        return Loss(mse_loss(predicted, original, reduction="sum"), count=predicted.numel())
