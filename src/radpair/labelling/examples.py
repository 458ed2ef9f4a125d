"""Stored features and their labels, as the training loop reads them."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from radpair.extraction.store import FeatureStore

CHUNK = 256  # images predicted at once


@dataclass(frozen=True)
class StoredImages:
    stores: Sequence[FeatureStore]  # one for each backbone
    digests: Sequence[str]

    @classmethod
    def of(cls, rows: pd.DataFrame, stores: Sequence[FeatureStore]) -> StoredImages:
        return cls(stores, rows["digest"].tolist())

    def __len__(self) -> int:
        return len(self.digests)

    def features(self, rows: Iterable[int]) -> Tensor:
        digests = [self.digests[row] for row in rows]
        return joined([store.read(digests)[0] for store in self.stores])

    def chunks(self) -> Iterator[Tensor]:
        for start in range(0, len(self), CHUNK):
            yield self.features(range(start, min(start + CHUNK, len(self))))


@dataclass(frozen=True)
class LabelledImages:
    images: StoredImages
    labels: sparse.csr_array  # images x labels

    def __len__(self) -> int:
        return len(self.images)

    def batch(self, rows: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        return self.images.features(rows), torch.from_numpy(self.labels[rows].toarray())


def joined(regions: Sequence[Tensor]) -> Tensor:
    """Several backbones' features of the same images, side by side."""
    return torch.cat([whole[:, 0] for whole in regions], dim=1)


def label_matrix(sets: Iterable[Collection[Hashable]], names: Sequence[Hashable]) -> sparse.csr_array:
    """Labels that are not among the names are passed over."""
    column = {name: n for n, name in enumerate(names)}
    rows = [sorted(column[label] for label in labels if label in column) for labels in sets]
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter((n for row in rows for n in row), np.int64, starts[-1])
    return sparse.csr_array((np.ones(starts[-1], np.float32), columns, starts), shape=(len(rows), len(names)))
