"""From what the classifiers say of an image to its set of labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from radpair.labelling.classifier import Output, Standardise
from radpair.labelling.expected_f1 import best_sets
from radpair.labelling.thresholds import mean_f1

NEIGHBOURS = 256
SHARPNESSES = (7.0, 10.0, 14.0, 20.0)
SHARES = (0.2, 0.4, 0.7)


@dataclass(frozen=True)
class Thresholds:
    """A label is chosen if it reaches its threshold with every classifier."""

    thresholds: Tensor  # classifiers x labels

    def __call__(self, outputs: Sequence[Output]) -> tuple[Tensor, Tensor]:
        """Whether each label is chosen, and its probability."""
        probabilities = torch.stack([output.probabilities for output in outputs], dim=1)
        return (probabilities >= self.thresholds).all(1), probabilities.amin(1)


@dataclass(frozen=True)
class Memory:
    """The training images' embeddings, standardised and of unit length."""

    centre: Tensor
    spread: Tensor
    vectors: Tensor  # fp16

    @classmethod
    def of(cls, outputs: Iterable[Output]) -> Memory:
        chunks = [output.embeddings for output in outputs]
        scale = Standardise(chunks[0].shape[1])
        scale.fit(chunks)
        return cls(scale.centre, scale.spread, torch.cat([normalize(scale(c)).half() for c in chunks]))

    @cached_property
    def _columns(self) -> Tensor:
        return self.vectors.float().T

    def nearest(self, embeddings: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The cosines and the rows of the nearest, in order."""
        cosines = normalize((embeddings - self.centre) / self.spread) @ self._columns
        return cosines.topk(min(count, len(self.vectors)))


@dataclass(frozen=True)
class Neighbours(Memory):
    """Expected-F1 decoding, from the nearest training images' sets and the classifier's probabilities."""

    lists: Tensor  # each training image's labels, as `best_sets` takes them
    sharpness: Tensor  # of the softmax that turns cosines into weights
    share: Tensor  # of the classifier's own probabilities

    @classmethod
    def remembering(cls, outputs: Iterable[Output], labels: sparse.csr_array) -> Neighbours:
        sizes = np.diff(labels.indptr)
        lists = np.full((len(sizes), sizes.max()), labels.shape[1], np.int32)
        lists[np.arange(sizes.max()) < sizes[:, None]] = labels.indices
        untuned = torch.tensor(SHARPNESSES[0]), torch.tensor(SHARES[0])
        memory = Memory.of(outputs)
        return cls(memory.centre, memory.spread, memory.vectors, torch.from_numpy(lists), *untuned)

    def __call__(self, outputs: Sequence[Output]) -> tuple[Tensor, Tensor]:
        [output] = outputs
        return self._decode(output, *self.nearest(output.embeddings, NEIGHBOURS))

    def tuned(self, outputs: Iterable[Output], truth: sparse.csr_array) -> Neighbours:
        """With the sharpness and the share that do best on these images."""
        trials = [
            replace(self, sharpness=torch.tensor(sharpness), share=torch.tensor(share))
            for sharpness, share in product(SHARPNESSES, SHARES)
        ]
        chosen = []
        for output in outputs:
            near = self.nearest(output.embeddings, NEIGHBOURS)
            chosen.append([sparse.csr_array(trial._decode(output, *near)[0].numpy()) for trial in trials])
        scores = [mean_f1(sparse.vstack(parts), truth) for parts in zip(*chosen, strict=True)]
        return trials[int(np.argmax(scores))]

    def _decode(self, output: Output, cosines: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        weights = (cosines * self.sharpness).softmax(1)
        return best_sets(weights, self.lists[rows].long(), output.probabilities, float(self.share))


Decoder = Thresholds | Neighbours
