"""Pixels of any depth to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from radpair.images.limits import UnreadableImage


def to_8_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Deep files often use only 10 or 12 of their bits, so scale by the range in use.

    An 8-bit picture that was only widened is narrowed again, so that it reads the same in either form.
    """
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise UnreadableImage("some of its pixels are not numbers")
    if step := _widening(values, low, high):
        rest = low % step if step.is_integer() else 0
        return scale(values, rest, 255 * step + rest)
    return scale(values, low, high)


def scale(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    shares = (values.astype(np.float32) - black) * (255 / (white - black or 1))
    return np.rint(shares.clip(0, 255)).astype(np.uint8)


def _widening(values: NDArray[Any], low: float, high: float) -> float | None:
    """The factor that made these values from 0 to 255, if one did: a shift of bits, or a full stretch."""
    if low < 0:
        return None
    if values.dtype.kind == "f" and high <= 1:
        steps, slack = [1 / 255], 1e-6
    elif 64 <= high < 2**16:
        top = next(2**bits for bits in (8, 10, 12, 14, 16) if high < 2**bits)
        steps, slack = [top / 256, (top - 1) / 255], 0.999 if top > 256 else 0
    else:
        return None
    for step in steps:
        # The bits below a shift are all alike, but they are ones if the picture was then inverted.
        rest, tolerance = (low % step, 0.0) if step.is_integer() else (0.0, slack)
        # A sample first, since a truly deep image fails at once.
        parts = (part - rest for part in (values.ravel()[::97], values))
        if all(np.abs(part - np.rint(part / step) * step).max() <= tolerance for part in parts):
            return step
    return None
