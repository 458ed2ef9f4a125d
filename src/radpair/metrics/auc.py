"""The areas under the ROC and precision-recall curves, for many resamples of the cases at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Counts = NDArray[np.float32]  # whole numbers, which 32 bits hold exactly up to 16 million


def draw_counts(groups: int, resamples: int, rng: np.random.Generator) -> Counts:
    """How often each group is drawn in each resample. The first column is the sample itself."""
    counts = np.ones((groups, 1 + resamples), dtype=np.float32)
    for column in counts.T[1:]:
        column[:] = np.bincount(rng.integers(groups, size=groups), minlength=groups)
    return counts


def areas(
    truth: NDArray[np.bool_], scores: NDArray[np.float64], groups: NDArray[np.intp], counts: Counts
) -> NDArray[np.float64]:
    """AUC and AUPRC (the average precision) of one label, for each column of counts. NaN with one class.

    Both need only how many cases lie at and between the positives' scores. The order of the scores is the
    same in every resample, so one sparse product counts them for all.
    """
    levels = np.unique(-scores[truth])
    if truth.all() or not truth.any():
        return np.full((2, counts.shape[1]), np.nan)
    first_reached = np.searchsorted(levels, -scores)
    tied = ~truth & (levels[first_reached.clip(max=len(levels) - 1)] == -scores)

    def count(cases: NDArray[np.bool_], rows: NDArray[np.intp], height: int) -> Counts:
        ones = np.ones(len(rows), dtype=np.float32)
        return sparse.coo_array((ones, (rows, groups[cases])), shape=(height, len(counts))) @ counts

    positives = count(truth, first_reached[truth], len(levels))
    true_hits = _running_sum(positives.copy())
    false_hits = _running_sum(count(~truth, first_reached[~truth], len(levels) + 1))
    false_hits, all_negatives, all_positives = false_hits[:-1], false_hits[-1], true_hits[-1].astype(float)
    tied_levels, tied_rows = np.unique(first_reached[tied], return_inverse=True)
    ties = _weighted_sum(positives[tied_levels], count(tied, tied_rows, len(tied_levels)))
    lost = _weighted_sum(positives, false_hits) - ties / 2
    precision = np.divide(true_hits, np.maximum(true_hits + false_hits, 1), dtype=np.float64)
    defined = np.where(all_positives * all_negatives > 0, all_positives, np.nan)
    return np.stack([1 - lost / (defined * all_negatives), _weighted_sum(positives, precision) / defined])


def roc_curve(
    truth: NDArray[np.bool_], scores: NDArray[np.float64], false_rates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The true positive rate at each of these false positive rates."""
    if truth.all() or not truth.any():
        return np.full(len(false_rates), np.nan)
    levels, places = np.unique(-scores, return_inverse=True)
    false, true = (
        np.append(0, np.bincount(places[cases], minlength=len(levels)).cumsum() / cases.sum())
        for cases in (~truth, truth)
    )
    return np.interp(false_rates, false, true)


def _running_sum(rows: Counts) -> Counts:
    """In place. numpy's cumsum walks down one column at a time, which takes several times as long."""
    for above, row in pairwise(rows):
        row += above
    return rows


def _weighted_sum(weights: Counts, values: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.einsum("lr,lr->r", weights, values, dtype=np.float64)
