"""Iterative stratification over label combinations, for groups of rows that must stay together.

After Sechidis et al. (2011) and, for orders above 1, Szymański and Kajdanowicz (2017).
"""

from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from radpair.core.errors import RadpairError

VERSION = 1  # raise it whenever rows would go to other parts, since splits are cached
MAX_COMBINATIONS = 5_000_000


def stratify(
    labels: NDArray[np.integer],
    groups: NDArray[np.integer],
    shares: NDArray[np.floating],
    order: int,
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """The part that each row goes to. `groups` numbers the rows' groups from 0, without gaps.

    Take the combination of up to `order` labels with the fewest rows left, and give each group that has it
    to the part that is furthest behind its share. A group brings many combinations, so all of them vote,
    by how far behind they are for their frequency. Each order counts the same, or the many rare combinations
    would outvote the single labels.
    """
    counts, sizes = _count_combinations(labels, groups, order)
    holders = counts.tocsc()
    left = np.asarray(counts.sum(axis=0), dtype=float)
    weights = 1 / (left * np.bincount(sizes)[sizes])
    behind = np.zeros((len(left), len(shares)))
    parts = np.full(counts.shape[0], -1)
    placed = []
    while left.any():
        rarest = np.argmin(np.where(left > 0, left, np.inf))
        members = holders.indices[holders.indptr[rarest] : holders.indptr[rarest + 1]]
        members = rng.permutation(members[parts[members] < 0])
        # Large groups first, so that small ones can even out what they leave.
        for group in members[np.argsort(-counts.data[counts.indptr[members]], kind="stable")]:
            span = slice(counts.indptr[group], counts.indptr[group + 1])
            held, rows = counts.indices[span], counts.data[span]
            behind[held] += np.outer(rows, shares)
            parts[group] = np.argmax((rows * weights[held]) @ behind[held])
            behind[held, parts[group]] -= rows
            left[held] -= rows
            placed.append(group)
    for empty in np.setdiff1d(np.arange(len(shares)), parts):
        fullest = np.bincount(parts).argmax()
        parts[next(group for group in reversed(placed) if parts[group] == fullest)] = empty
    return parts[groups]


def _count_combinations(
    labels: NDArray[np.integer], groups: NDArray[np.integer], order: int
) -> tuple[sparse.csr_array, NDArray[np.intp]]:
    """Rows by group and combination, and each combination's size. The first is the empty one: every row."""
    label_sets, set_of_row = np.unique(labels, axis=0, return_inverse=True)
    positives = [np.flatnonzero(label_set).tolist() for label_set in label_sets]
    if sum(comb(len(held), size) for held in positives for size in range(order + 1)) > MAX_COMBINATIONS:
        raise RadpairError(
            f"The labels form over {MAX_COMBINATIONS:,} combinations of up to {order}, too many to balance.\n"
            f"Use --set split.order={max(order // 2, 1)}."
        )
    numbers: dict[tuple[int, ...], int] = {}
    entries = np.array(
        [
            (index, numbers.setdefault(combination, len(numbers)))
            for index, held in enumerate(positives)
            for size in range(order + 1)
            for combination in combinations(held, size)
        ]
    )
    by_set = sparse.csr_array((np.ones(len(entries)), tuple(entries.T)))
    counts = sparse.csr_array((np.ones(len(groups)), (groups, set_of_row.ravel()))) @ by_set
    counts.sort_indices()
    return counts, np.array([len(combination) for combination in numbers])
