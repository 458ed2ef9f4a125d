"""ROUGE-1 F without stemming, as the rouge-score package computes it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from radpair.metrics.captions.cleaning import both_empty, clean

_WORD = re.compile("[a-z0-9]+")


def words(caption: str) -> list[str]:
    """Those that ROUGE counts. To it, any letter outside a to z is a space."""
    return _WORD.findall(clean(caption))


def rouge1(
    predicted: Sequence[str], true: Sequence[str], split: Callable[[str], list[str]] = words
) -> NDArray[np.float64]:
    scores = [_f1(split(guess), split(truth)) for guess, truth in zip(predicted, true, strict=True)]
    return np.where(both_empty(predicted, true), 1.0, scores)


def _f1(guess: list[str], truth: list[str]) -> float:
    shared = (Counter(guess) & Counter(truth)).total()
    return 2 * shared / (len(guess) + len(truth)) if shared else 0.0
