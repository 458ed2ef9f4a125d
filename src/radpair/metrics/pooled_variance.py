"""The variance across seeds of a contrast of scenarios, estimated from all scenarios of a study."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

MIN_POOLED_SCENARIOS = 3

_OUTLIER_ALPHA = 0.02


class PooledVariance(NamedTuple):
    variance: float
    degrees_of_freedom: int


def pool_variance(scores: NDArray[np.float64], weights: NDArray[np.float64]) -> PooledVariance | None:
    """The variance of `weights @ scores` in one seed, if all scenarios but the outliers vary equally.

    `scores` is scenarios x seeds, and `weights` sum to 0. An effect that a seed has on all scenarios cancels,
    as it does in the contrast. Returns None if the contrast includes an outlier.
    """
    is_outlier = find_outliers(scores)
    if weights[is_outlier].any():
        return None
    residuals = _compute_residuals(scores[~is_outlier])
    degrees_of_freedom = (residuals.shape[0] - 1) * (residuals.shape[1] - 1)
    variance = np.square(residuals).sum() / degrees_of_freedom * np.square(weights).sum()
    return PooledVariance(float(variance), degrees_of_freedom)


def find_outliers(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each scenario varies more across seeds than the others do, by an F test."""
    scenario_count, seed_count = scores.shape
    squares = np.square(_compute_residuals(scores)).sum(axis=1)
    explained = squares * scenario_count / (scenario_count - 1)  # the decrease if the scenario is removed
    remaining = (squares.sum() - explained) / (scenario_count - 2)
    critical_ratio = special.fdtri(
        seed_count - 1, (scenario_count - 2) * (seed_count - 1), 1 - _OUTLIER_ALPHA
    )
    return explained > critical_ratio * remaining


def _compute_residuals(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract each scenario's mean, then each seed's."""
    centered = scores - scores.mean(axis=1, keepdims=True)
    return centered - centered.mean(axis=0)
