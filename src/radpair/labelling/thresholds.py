"""Thresholds on labels' probabilities, chosen for the mean set F1 of validation images."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from radpair.metrics.set_f1 import f1_of_counts

GRID = np.arange(1, 46, dtype=np.float32) / 50  # 0.02 to 0.90

Floats = NDArray[np.floating]


def mean_f1(chosen: NDArray[np.bool_] | sparse.csr_array, truth: sparse.csr_array) -> float:
    chosen = sparse.csr_array(chosen)
    return float(
        f1_of_counts(truth.multiply(chosen).sum(axis=1), chosen.sum(axis=1), truth.sum(axis=1)).mean()
    )


def threshold_curve(probabilities: Floats, truth: sparse.csr_array) -> Floats:
    """The F1 at each threshold of the grid, the same for every label."""
    rows, labels = np.nonzero(probabilities >= GRID[0])
    values, sizes = probabilities[rows, labels], truth.sum(axis=1)
    is_true = truth[rows, labels] > 0 if len(rows) else np.zeros(0, bool)

    def count(kept: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(rows[kept], minlength=len(sizes))

    return np.array(
        [f1_of_counts(count(is_true & (values >= t)), count(values >= t), sizes).mean() for t in GRID]
    )


def one_threshold(probabilities: Floats, truth: sparse.csr_array) -> Floats:
    return np.full(truth.shape[1], GRID[threshold_curve(probabilities, truth).argmax()])


def threshold_per_label(probabilities: Floats, truth: sparse.csr_array) -> Floats:
    """From the best common threshold, each label in turn, commonest first, takes the one that gains most."""
    thresholds = one_threshold(probabilities, truth)
    chosen, by_label = probabilities >= thresholds, truth.tocsc()
    hits, predicted, sizes = truth.multiply(chosen).sum(axis=1), chosen.sum(axis=1), truth.sum(axis=1)
    candidates = sparse.csc_array(probabilities >= GRID[0])
    for label in np.argsort(-truth.sum(axis=0), kind="stable"):
        rows = _rows_of(candidates, label)
        is_true, was = np.isin(rows, _rows_of(by_label, label)), chosen[rows, label]
        other_hits, others = hits[rows] - (was & is_true), predicted[rows] - was
        gains = f1_of_counts(other_hits + is_true, others + 1, sizes[rows])
        gains -= f1_of_counts(other_hits, others, sizes[rows])
        passes = probabilities[rows, label] >= GRID[:, None]
        totals = passes @ gains
        best = np.flatnonzero(totals > totals.max() - 1e-9)  # of equals, the nearest to the common one
        place = best[np.abs(GRID[best] - thresholds[label]).argmin()]
        thresholds[label], now = GRID[place], passes[place]
        hits[rows], predicted[rows] = other_hits + (now & is_true), others + now
    return thresholds


def _rows_of(matrix: sparse.csc_array, column: int) -> NDArray[np.intp]:
    return matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]
