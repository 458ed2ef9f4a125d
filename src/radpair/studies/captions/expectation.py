"""The ROUGE-1 that any caption can expect for an image.

Against a true caption of L words, each right word among k adds 2 / (L + k). The true caption is taken to be
that of a neighbour, weighted by its nearness, or, in a share of cases, drawn from the classifier's
probabilities. So a caption expects the sum of its words' chances, times a worth that falls with its length.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from radpair.labelling.classifier import Output
from radpair.labelling.decoders import NEIGHBOURS, SHARPNESSES, Memory
from radpair.studies.captions.vocabulary import Vocabulary, lengths_of, overlap

_LONGEST_BAG = 256
_SHARES = (0.55, 0.7, 0.85)


@dataclass(frozen=True)
class Expectation:
    """Each has a row for each image."""

    chances: Tensor  # of each label of the vocabulary
    neighbours: Tensor  # their rows in the memory, the nearest first
    weights: Tensor  # of the neighbours
    lengths: Tensor  # of the neighbours' captions

    def __getitem__(self, images: slice) -> Expectation:
        return Expectation(*(values[images] for values in vars(self).values()))

    def worth(self, sizes: Tensor) -> Tensor:
        """Of a chance, in captions of these sizes, which are given as images x captions."""
        return _worth(self.weights, self.lengths, sizes)

    def best_bags(self, vocabulary: Vocabulary) -> list[str]:
        chances, labels = self.chances.topk(min(_LONGEST_BAG, self.chances.shape[1]))
        sizes = torch.arange(1, labels.shape[1] + 1).expand_as(labels)
        best = (chances.cumsum(1) * self.worth(sizes)).argmax(1) + 1
        return [
            vocabulary.caption(row[:size].tolist(), by_position=True)
            for row, size in zip(labels, best, strict=True)
        ]


@dataclass(frozen=True)
class WordMemory(Memory):
    """The training images, with their captions' labels and lengths."""

    starts: Tensor  # of each caption's labels
    labels: Tensor
    lengths: Tensor
    sharpness: Tensor  # of the softmax that turns cosines into weights
    share: Tensor  # of the classifier's own probabilities

    @classmethod
    def remembering(
        cls, outputs: Iterable[Output], captions: Sequence[str], vocabulary: Vocabulary
    ) -> WordMemory:
        memory, matrix = Memory.of(outputs), vocabulary.matrix(captions)
        listed = torch.from_numpy(matrix.indptr), torch.from_numpy(matrix.indices)
        untuned = torch.tensor(SHARPNESSES[0]), torch.tensor(_SHARES[0])
        return cls(memory.centre, memory.spread, memory.vectors, *listed, lengths_of(captions), *untuned)

    def weighing(self, sharpness: float, share: float) -> WordMemory:
        return replace(self, sharpness=torch.tensor(sharpness), share=torch.tensor(share))

    def best_weighing(
        self, outputs: Iterable[Output], vocabulary: Vocabulary, true: Sequence[str]
    ) -> tuple[float, float]:
        """The sharpness and the share whose bags do best on these images."""
        bags: dict[tuple[float, float], list[str]] = {pair: [] for pair in product(SHARPNESSES, _SHARES)}
        for output in outputs:
            near = self.nearest(output.embeddings, NEIGHBOURS)
            for pair, captions in bags.items():
                captions += self._expect(output.probabilities, *near, *pair).best_bags(vocabulary)
        return max(bags, key=lambda pair: overlap(bags[pair], true))

    def expect(self, output: Output) -> Expectation:
        near = self.nearest(output.embeddings, NEIGHBOURS)
        return self._expect(output.probabilities, *near, float(self.sharpness), float(self.share))

    def expected_of_neighbours(self, expectation: Expectation) -> Tensor:
        """What each neighbour's own caption can expect, as images x neighbours."""
        sums = self.build_matrix(expectation.chances.shape[1]) @ expectation.chances.numpy().T
        return torch.from_numpy(sums.T).gather(1, expectation.neighbours) * expectation.worth(
            expectation.lengths
        )

    def _expect(
        self, probabilities: Tensor, cosines: Tensor, rows: Tensor, sharpness: float, share: float
    ) -> Expectation:
        """A word counts for more in a short caption. That is exact for a prediction of the mean length."""
        weights, lengths = (cosines * sharpness).softmax(1), self.lengths[rows]
        usual = self.lengths.mean().expand(len(rows), 1)
        votes = 2 * weights / (lengths + usual) / _worth(weights, lengths, usual)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        voters = sparse.csr_array(
            (votes.flatten().numpy(), rows.flatten().numpy(), starts), shape=(len(rows), len(self.lengths))
        )
        voted = torch.from_numpy((voters @ self.build_matrix(probabilities.shape[1])).toarray())
        return Expectation(torch.lerp(voted, probabilities, share), rows, weights, lengths)

    def build_matrix(self, width: int) -> sparse.csr_array:
        listed = self._ones, self.labels.numpy(), self.starts.numpy()
        return sparse.csr_array(listed, shape=(len(self.lengths), width))

    @cached_property
    def _ones(self) -> np.ndarray:
        return np.ones(len(self.labels), np.float32)


def fixed_bag(captions: Sequence[str], vocabulary: Vocabulary) -> str:
    """The bag with the highest mean ROUGE-1 against these captions."""
    matrix, lengths = vocabulary.matrix(captions), lengths_of(captions).double().numpy()
    bags = []
    for size in range(1, min(_LONGEST_BAG, matrix.shape[1]) + 1):
        gains = (2 / (lengths + size)) @ matrix
        labels = np.argsort(-gains, kind="stable")[:size]
        bags.append((gains[labels].sum(), labels.tolist()))
    return vocabulary.caption(max(bags)[1], by_position=True)


def _worth(weights: Tensor, lengths: Tensor, sizes: Tensor) -> Tensor:
    """A given word is likelier to be in a long caption, so the neighbours count by their lengths."""
    shares = weights * lengths / (weights * lengths).sum(1, keepdim=True)
    return (2 * shares[:, :, None] / (lengths[:, :, None] + sizes[:, None])).sum(1)
