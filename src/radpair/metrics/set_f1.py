"""The contest's F1: of each image's set of concepts, averaged over the images."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The modalities and body regions that the organisers check by hand. The last is new in 2025.
MANUAL_CONCEPTS = frozenset(
    {
        "C0002978", "C0040405", "C0024485", "C0032743", "C0041618", "C1306645", "C1140618", "C0037949",
        "C0030797", "C0023216", "C0037303", "C0817096", "C0006141", "C0000726", "C0920367",
    }
)  # fmt: skip


def f1_of_counts(hits: ArrayLike, predicted: ArrayLike, true: ArrayLike) -> NDArray[np.float64]:
    """Predicting nothing where nothing is true scores 1."""
    both = np.add(predicted, true)
    return np.where(both > 0, 2 * np.asarray(hits) / np.maximum(both, 1), 1.0)


def set_f1(predicted: Sequence[Set[str]], true: Sequence[Set[str]]) -> NDArray[np.float64]:
    """For each image."""
    hits = [len(guess & truth) for guess, truth in zip(predicted, true, strict=True)]
    return f1_of_counts(hits, list(map(len, predicted)), list(map(len, true)))


def manual_f1(predicted: Sequence[Set[str]], true: Sequence[Set[str]]) -> NDArray[np.float64]:
    """For each image, over the manual concepts. It is NaN where none of them is true."""
    predicted, true = ([concepts & MANUAL_CONCEPTS for concepts in side] for side in (predicted, true))
    return np.where(list(map(bool, true)), set_f1(predicted, true), np.nan)
