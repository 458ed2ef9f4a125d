"""A ridge regression of the words on the features. It errs elsewhere than the network, so their mix gains."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from radpair.labelling.classifier import Output, Standardise
from radpair.labelling.examples import CHUNK, LabelledImages

RIDGE_FILE = "ridge.safetensors"

_PENALTY = 5.0  # times the number of features
_SHARE = 0.55


@dataclass(frozen=True)
class Ridge:
    centre: Tensor
    spread: Tensor
    weights: Tensor  # features x labels
    means: Tensor

    @classmethod
    def fit(cls, examples: LabelledImages, lengths: Tensor) -> Ridge:
        """A word counts for more in a short caption, as it does in ROUGE."""
        scale = Standardise(width := examples.images.features([0]).shape[1])
        scale.fit(examples.images.chunks())
        worth = 1 / (lengths + lengths.mean())
        worth *= lengths.sum() / (worth @ lengths)
        gram, products = torch.eye(width) * _PENALTY * width, torch.zeros(width, examples.labels.shape[1])
        for rows in np.split(np.arange(len(examples)), range(CHUNK, len(examples), CHUNK)):
            features, labels = examples.batch(rows)
            features = scale(features.float())
            gram.addmm_(features.T, features)
            products.addmm_(features.T, labels * worth[torch.from_numpy(rows), None])
        means = torch.from_numpy(worth.numpy() @ examples.labels) / len(examples)
        return cls(
            scale.centre, scale.spread, torch.cholesky_solve(products, torch.linalg.cholesky(gram)), means
        )

    def __call__(self, features: Tensor) -> Tensor:
        return (features.float() - self.centre) / self.spread @ self.weights + self.means

    def mixed_into(self, output: Output, features: Tensor) -> Output:
        chances = torch.lerp(output.probabilities, self(features), _SHARE)
        return output._replace(probabilities=chances.clamp(0, 1))
