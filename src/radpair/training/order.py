"""Which examples each step sees: a function of the seed and the step alone."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from radpair.core.seeds import stream


def rows_at(step: int, size: int, batch: int, seed: int) -> NDArray[np.intp]:
    """The next `batch` rows of an endless series of shuffled epochs. `batch` is at most `size`."""
    epoch, start = divmod(step * batch, size)
    rows = _shuffled(size, seed, epoch)[start : start + batch]
    return np.concatenate([rows, _shuffled(size, seed, epoch + 1)[: batch - len(rows)]])


@lru_cache(maxsize=4)
def _shuffled(size: int, seed: int, epoch: int) -> NDArray[np.intp]:
    return stream(seed, "order", epoch).permutation(size)
