"""Which samples of a batch may serve as each other's mismatches."""

import torch
from numpy.random import Generator
from torch import Tensor

from radpair.models.batch import Batch


def strangers(batch: Batch) -> Tensor:
    """Samples x samples. The same patient's image, or one with the same report, would be no mismatch."""
    other_text = (batch.tokens[:, None] != batch.tokens).any(dim=2)
    return other_text & (batch.patients[:, None] != batch.patients)


def choose_strangers(batch: Batch, rng: Generator) -> tuple[Tensor, Tensor]:
    """One for each sample, and whether it has any."""
    allowed = strangers(batch)
    return (torch.from_numpy(1 + rng.random(allowed.shape)) * allowed).argmax(dim=1), allowed.any(dim=1)
