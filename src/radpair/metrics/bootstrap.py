"""A percentile bootstrap interval for the mean of a score over images."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radpair.core.seeds import stream

RESAMPLES = 2000


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def mean_with_interval(scores: NDArray[np.float64], groups: ArrayLike) -> Estimate:
    """At 95%. The images of a group, such as a patient, are drawn together. Row order changes nothing."""
    numbers = np.unique(np.asarray(groups), return_inverse=True)[1]
    sums, sizes = np.bincount(numbers, scores), np.bincount(numbers)
    rng = stream(0, "bootstrap")
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    return Estimate(float(sums.sum() / sizes.sum()), float(low), float(high))


def estimate(name: str, by_image: NDArray[np.float64], groups: ArrayLike) -> dict[str, Any]:
    """Images whose score is NaN are left out. With none left, the values are None."""
    scored = np.isfinite(by_image)
    values = mean_with_interval(by_image[scored], np.asarray(groups)[scored]) if scored.any() else [None] * 3
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), values, strict=True))
