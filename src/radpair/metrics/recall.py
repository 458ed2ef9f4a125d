"""Recall at k among a fixed number of candidates."""

import numpy as np
from numpy.typing import NDArray

CANDIDATES = 100

_QUERIES_AT_ONCE = 512


def count_rivals(
    queries: NDArray[np.float32], answers: NDArray[np.float32], twins: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each query's own answer is in its row. Returns how many wrong answers score at least as high, and how
    many there are. Rows with an equal number in any line of `twins` are not wrong for each other."""
    ahead, rivals = [], []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        scores, wrong = queries[rows] @ answers.T, (twins[:, rows, None] != twins[:, None]).all(axis=0)
        ahead.append((wrong & (scores >= scores.diagonal(start)[:, None])).sum(axis=1))
        rivals.append(wrong.sum(axis=1))
    return np.concatenate(ahead), np.concatenate(rivals)


def recall(ahead: NDArray[np.integer], rivals: NDArray[np.integer], k: int) -> NDArray[np.float64]:
    """The chance that the right answer is among the first k, over all draws of its fellow candidates."""
    from scipy.stats import hypergeom  # slow to import

    cases, places = np.unique(np.stack([ahead, np.maximum(rivals, 1)]), axis=1, return_inverse=True)
    marked, pool = cases
    chances = hypergeom.pmf(np.arange(k)[:, None], pool, marked, np.minimum(pool, CANDIDATES - 1))
    return chances.sum(axis=0).clip(max=1)[places]
