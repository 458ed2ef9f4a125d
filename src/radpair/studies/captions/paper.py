"""The paper's captions: the likeliest words, in one of two orders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from torch import Tensor

from radpair.metrics.set_f1 import f1_of_counts
from radpair.studies.captions.vocabulary import Vocabulary, overlap, words_of

Choice = Literal["top-n", "threshold"]
Order = Literal["probability", "position"]

LIMITS: dict[Choice, Sequence[float]] = {"top-n": range(5, 41), "threshold": [n / 100 for n in range(2, 41)]}

_MOST_WORDS = 512


@dataclass(frozen=True)
class Rule:
    choice: Choice
    limit: float  # N, or the threshold
    order: Order

    @property
    def name(self) -> str:
        return f"paper:{self.choice}-by-{self.order}"

    def captions(self, probabilities: Tensor, vocabulary: Vocabulary) -> list[str]:
        """The likeliest word is kept whatever the threshold."""
        if self.choice == "top-n":
            sizes = [int(self.limit)] * len(probabilities)
        else:
            sizes = (probabilities > self.limit).sum(1).clamp(1, _MOST_WORDS).tolist()
        ranked = probabilities.topk(min(max(sizes), probabilities.shape[1])).indices.tolist()
        by_position = self.order == "position"
        return [vocabulary.caption(row[:size], by_position) for row, size in zip(ranked, sizes, strict=True)]


def search_rules(probabilities: Tensor, vocabulary: Vocabulary, true: Sequence[str]) -> list[Rule]:
    """The four combinations, the best first, each with its best limit.

    ROUGE-1 chooses the limits and the way of choosing. It is blind to order, so shared pairs of neighbouring
    words choose that.
    """

    def word_overlap(rule: Rule) -> float:
        return round(overlap(rule.captions(probabilities, vocabulary), true), 12)

    def pair_overlap(rule: Rule) -> float:
        sides = (map(_pairs, captions) for captions in (rule.captions(probabilities, vocabulary), true))
        counts = [((a & b).total(), a.total(), b.total()) for a, b in zip(*sides, strict=True)]
        return float(f1_of_counts(*np.array(counts).T).mean())

    tuned = [
        max((Rule(choice, limit, "probability") for limit in limits), key=word_overlap)
        for choice, limits in LIMITS.items()
    ]
    rules = [replace(rule, order=order) for rule in tuned for order in get_args(Order)]
    return sorted(rules, key=lambda rule: (-word_overlap(rule), -pair_overlap(rule)))


def _pairs(caption: str) -> Counter[tuple[str, str]]:
    return Counter(pairwise(words_of(caption)))
