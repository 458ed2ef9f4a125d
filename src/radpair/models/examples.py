"""Tokenized pairs, ready to be drawn in batches."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from radpair.datasets.pairs import Pairs
from radpair.extraction.store import FeatureStore
from radpair.models.batch import Batch
from radpair.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class PairExamples:
    tokens: NDArray[np.int32]
    lengths: NDArray[np.int64]
    continuing: NDArray[np.bool_]  # by token of the vocabulary: whether it goes on with a word
    digests: NDArray[np.object_]
    patients: NDArray[np.integer]
    labels: NDArray[np.float32]
    store: FeatureStore | None  # without one, batches have no regions

    def __len__(self) -> int:
        return len(self.tokens)

    def part(self, rows: NDArray[np.intp]) -> PairExamples:
        by_row = ("tokens", "lengths", "digests", "patients", "labels")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    def distinct_tokens(self) -> torch.Tensor:
        return torch.from_numpy(np.unique(self.tokens)).long()

    def batch(self, rows: NDArray[np.intp]) -> Batch:
        lengths, digests = self.lengths[rows], self.digests[rows].tolist()
        tokens = self.tokens[rows, : lengths.max()]
        if self.store is None:
            regions, boxes = torch.empty(len(rows), 0, 0), torch.empty(len(rows), 0, 4)
            classes = torch.empty(len(rows), 0, dtype=torch.long)
        else:
            (regions, boxes), classes = self.store.read(digests), self.store.read_classes(digests)
        return Batch(
            tokens=torch.from_numpy(tokens).long(),
            lengths=torch.from_numpy(lengths),
            continues=torch.from_numpy(self.continuing[tokens]),
            regions=regions,
            boxes=boxes,
            region_classes=classes,
            patients=torch.from_numpy(self.patients[rows]),
            labels=torch.from_numpy(self.labels[rows]),
        )


def examples_of(pairs: Pairs, tokenizer: Tokenizer, max_tokens: int, store: FeatureStore) -> PairExamples:
    table = pairs.table
    return PairExamples(
        *tokenizer.encode(table["text"].tolist(), max_tokens),
        continuing=tokenizer.continuing,
        digests=table["digest"].to_numpy(dtype=object),
        patients=table["group" if "group" in table else "patient"].factorize()[0],
        labels=pairs.labels.to_numpy(np.float32),
        store=store,
    )
