"""The control that reads only the frozen image features: ridge regression from the regions to the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch.nn.functional import one_hot

from radpair.core.files import write_json
from radpair.datasets.pairs import Pairs
from radpair.runs.run import Attempt, Run
from radpair.studies.pretext.names import CHOSEN_FILE, DEFAULT
from radpair.studies.pretext.predictions import score_validation_split, write_predictions
from radpair.studies.pretext.scenarios import LINEAR_PROBE, as_file_name
from radpair.studies.pretext.setup import Setup
from radpair.training.loop import in_batches

ALGORITHM_VERSION = 1

# Of equal validation scores, the first wins.
_GRID_SIZES = (3, 2, 1)
_PENALTIES = (3, 10, 1, 30, 0.3, 0.1, 0.01)  # per standardized feature


@dataclass(frozen=True)
class LinearProbe(Run):
    """Deterministic, so it is run once."""

    stage = "finetune"

    setup: Setup

    @property
    def title(self) -> str:
        return as_file_name(LINEAR_PROBE)

    @cached_property
    def spec(self) -> dict[str, Any]:
        return {
            "scenario": LINEAR_PROBE,
            "variant": DEFAULT,
            "pretrain_seed": 0,
            "seed": 0,
            "algorithm": ALGORITHM_VERSION,
            "external": self.setup.data.external_fingerprints,
            **self.setup.feature_spec,
            **self.setup.data_spec,
        }

    @property
    def steps(self) -> int:
        return len(_GRID_SIZES) * len(_PENALTIES)

    @property
    def batch(self) -> int:
        return self.setup.data.split_sizes["valid"]

    def execute(self, attempt: Attempt) -> None:
        from sklearn.linear_model import Ridge  # slow to import

        data, candidates = self.setup.data, []
        train, valid = data.split("finetune"), data.split("valid")
        for grid_size in _GRID_SIZES:
            features = self._read_features(train, grid_size)
            mean, deviation = features.mean(axis=0), features.std(axis=0)
            scale = deviation + 0.1 * deviation.mean() + 1e-6  # the floor is for almost constant features
            features, valid_features = (
                (x - mean) / scale for x in (features, self._read_features(valid, grid_size))
            )
            for penalty in _PENALTIES:
                model = Ridge(alpha=penalty * features.shape[1]).fit(
                    features, train.labels.to_numpy(np.float32)
                )
                valid_scores = model.predict(valid_features).reshape(len(valid), -1)
                chosen: dict[str, Any] = {
                    "grid_size": grid_size,
                    "penalty": penalty,
                    "valid_auc": score_validation_split(valid, valid_scores),
                }
                candidates.append((chosen, model, mean, scale))
                attempt.advance(1)
        chosen, model, mean, scale = max(candidates, key=lambda candidate: candidate[0]["valid_auc"] or 0)
        scores = {}
        for name, pairs in data.test_sets.items():
            outputs = model.predict((self._read_features(pairs, chosen["grid_size"]) - mean) / scale)
            scores[name] = expit(outputs.reshape(len(pairs), -1).astype(float))
        write_predictions(self, LINEAR_PROBE, data, scores, attempt.folder)
        write_json(attempt.folder / CHOSEN_FILE, chosen)

    def _read_features(self, pairs: Pairs, grid_size: int) -> NDArray[np.float32]:
        store, digests = self.setup.corpus.store, pairs.table["digest"].to_numpy()
        batches = (store.read(digests[rows].tolist()) for rows in in_batches(np.arange(len(pairs))))
        return torch.cat([pool_regions(*batch, grid_size) for batch in batches]).numpy()


def pool_regions(regions: torch.Tensor, boxes: torch.Tensor, grid_size: int) -> torch.Tensor:
    """The mean of the regions centered in each cell of a grid, as images x (cells * features).

    `regions` is images x regions x features, and `boxes` images x regions x 4. An empty cell gets zeros.
    """
    centers = (boxes[..., :2].float() + boxes[..., 2:].float()) / 2
    column, row = (centers * grid_size).long().clamp(0, grid_size - 1).unbind(-1)
    membership = one_hot(row * grid_size + column, grid_size**2).float().mT
    return (membership @ regions.float() / membership.sum(-1, keepdim=True).clamp(min=1)).flatten(1)
