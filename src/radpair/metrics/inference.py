"""What every statistical test gives, and the correction for making several."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

ALPHA = 0.05


class Inference(NamedTuple):
    mean: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan  # against a mean of zero

    def clip_interval(self, minimum: float, maximum: float) -> Inference:
        low, high = np.clip([self.low, self.high], minimum, maximum).tolist()
        return self._replace(low=low, high=high)


def from_t(mean: float, error: float, freedom: float) -> Inference:
    reach = error * special.stdtrit(freedom, 1 - ALPHA / 2)
    p = 2 * special.stdtr(freedom, -abs(mean) / error) if error else np.heaviside(-abs(mean), 1)
    return Inference(float(mean), float(mean - reach), float(mean + reach), float(p))


def holm(p: ArrayLike) -> NDArray[np.float64]:
    """A test that could not be made stays NaN, and is not counted in the family."""
    values = np.asarray(p, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    adjusted = np.full(len(values), np.nan)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
