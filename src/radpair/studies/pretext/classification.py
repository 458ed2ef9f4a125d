"""Multi-label classification: the task that every scenario is fine-tuned and judged on."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from radpair.core.device import Compute
from radpair.core.heap import limit_surplus
from radpair.core.progress import Advance
from radpair.models.batch import Batch
from radpair.models.encoder import JointEncoder, full_precision
from radpair.models.examples import PairExamples
from radpair.models.heads import PredictionHead
from radpair.models.sizes import Sizes
from radpair.objectives.base import Loss, Objective
from radpair.objectives.losses import binary_loss
from radpair.studies.pretext.names import Readout
from radpair.training.loop import in_batches


class Classification(Objective):
    def __init__(self, sizes: Sizes, labels: int, readout: Readout = "pooler") -> None:
        super().__init__(self.Settings(), sizes)
        self.readout = readout
        self.head = PredictionHead(sizes.hidden, labels, width=2 * sizes.hidden)

    @torch.no_grad()
    def start_at_prevalence(self, labels: NDArray[np.float32]) -> None:
        """Spare a short fine-tuning the steps that it would spend on learning how rare each label is."""
        prevalence = torch.from_numpy((labels.sum(axis=0) + 0.5) / (len(labels) + 1))
        self.head.get_parameter("3.bias").copy_(prevalence.logit())

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        return batch

    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        return binary_loss(self.logits(encoder, batch), batch.labels)

    def logits(self, encoder: JointEncoder, batch: Batch) -> Tensor:
        if self.readout == "pooler":
            pooled = encoder.pooled(batch)
        else:  # what pretraining taught the regions' outputs reaches the head from the first step
            first, regions = encoder.sum_by_sample(
                batch, batch.first_rows(), batch.region_rows(batch.region_mask)
            )
            pooled = (first + regions / max(batch.regions.shape[1], 1)) / 2
        with full_precision(pooled):
            return self.head(pooled)

    @torch.no_grad()
    def predict(
        self,
        encoder: JointEncoder,
        examples: PairExamples,
        compute: Compute,
        advance: Advance = lambda _: None,
    ) -> NDArray[np.float64]:
        """Probabilities, examples x labels. In doubles, so that confident ones stay apart."""
        encoder.eval()
        by_length = np.argsort(examples.lengths, kind="stable")
        logits = []
        with compute.autocast():
            for rows in in_batches(by_length):
                logits.append(self.logits(encoder, examples.batch(rows)))
                limit_surplus()
                advance(len(rows))
        return torch.cat(logits).cpu().double().sigmoid().numpy()[np.argsort(by_length)]
