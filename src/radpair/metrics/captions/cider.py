"""CIDEr as pycocoevalcap computes it, which is CIDEr-D: clipped counts, and a penalty for another length."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from radpair.metrics.captions.cleaning import clean

_SIZES = (1, 2, 3, 4)
_SIGMA = 6.0
_SCALE = 10.0

Gram = tuple[str, ...]


def cider(systems: Sequence[Sequence[str]], true: Sequence[str]) -> NDArray[np.float64]:
    """Systems x images. An n-gram weighs more the fewer of these true captions have it."""
    truths = [clean(caption).split() for caption in true]
    captions_with = Counter(gram for words in truths for size in _SIZES for gram in set(_grams(words, size)))

    def vectors(words: list[str]) -> list[dict[Gram, float]]:
        counts = (Counter(_grams(words, size)).items() for size in _SIZES)
        return [{g: n * math.log(len(true) / captions_with.get(g, 1)) for g, n in some} for some in counts]

    scores = np.zeros((len(systems), len(true)))
    for image, truth in enumerate(truths):
        wanted = vectors(truth)
        for system, predicted in enumerate(systems):
            guess = clean(predicted[image]).split()
            penalty = math.exp(-((len(guess) - len(truth)) ** 2) / (2 * _SIGMA**2))
            similarity = sum(map(_clipped_cosine, vectors(guess), wanted, strict=True)) / len(_SIZES)
            scores[system, image] = _SCALE * penalty * similarity
    return scores


def _grams(words: list[str], size: int) -> Iterator[Gram]:
    return zip(*(words[start:] for start in range(size)), strict=False)


def _clipped_cosine(guess: dict[Gram, float], truth: dict[Gram, float]) -> float:
    shared = sum(min(weight, truth[gram]) * truth[gram] for gram, weight in guess.items() if gram in truth)
    return shared / (math.hypot(*guess.values()) * math.hypot(*truth.values())) if shared else 0.0
