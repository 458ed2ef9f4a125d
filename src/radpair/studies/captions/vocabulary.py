"""Words as labels. They are those of the contest's cleaned captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import regex  # whose \w, unlike re's, has the accents and vowel signs
import torch
from scipy import sparse

from radpair.labelling.examples import label_matrix
from radpair.metrics.captions.cleaning import clean
from radpair.metrics.captions.rouge import rouge1
from radpair.studies.captions.attestation import MIN_PATIENTS

_WORD = regex.compile(r"\w+")
_AGAIN = "#"  # cleaning takes it out of every word


def words_of(caption: str) -> list[str]:
    return _WORD.findall(clean(caption))


def lengths_of(captions: Iterable[str]) -> torch.Tensor:
    return torch.tensor([float(len(words_of(caption))) for caption in captions])


def overlap(predicted: Sequence[str], true: Sequence[str]) -> float:
    """The mean ROUGE-1, by which all choices are made. Unlike the contest's, it sees every script."""
    return float(rouge1(predicted, true, words_of).mean())


def label_name(word: str, earlier: int) -> str:
    """A word's second use is a label of its own, such as the#2."""
    return f"{word}{_AGAIN}{earlier + 1}" if earlier else word


def labels_of(caption: str) -> list[str]:
    uses: Counter[str] = Counter()
    labels = []
    for word in words_of(caption):
        labels.append(label_name(word, uses[word]))
        uses[word] += 1
    return labels


def commonest(lists: Iterable[Iterable[str]], patients: pd.Series[str], most: int) -> list[str]:
    """By the number of patients whose captions have them."""
    by_patient = defaultdict[str, set[str]](set)
    for items, patient in zip(lists, patients.str.casefold(), strict=True):
        by_patient[patient].update(items)
    counts = Counter(item for items in by_patient.values() for item in items)
    shared = (item for item, count in counts.items() if count >= MIN_PATIENTS)
    return sorted(shared, key=lambda item: (-counts[item], item))[:most]


@dataclass(frozen=True)
class Vocabulary:
    names: Sequence[str]
    positions: Sequence[int]  # where in a caption each most often stands

    @classmethod
    def of(cls, rows: pd.DataFrame, most: int, repeats: bool) -> Vocabulary:
        lists = list(map(labels_of if repeats else words_of, rows["text"]))
        names = commonest(lists, rows["patient"], most)
        uses = Counter(use for labels in lists for use in enumerate(labels))
        by_rising_count = sorted(uses, key=lambda use: (uses[use], -use[0]))
        position = {name: place for place, name in by_rising_count}
        return cls(names, [position[name] for name in names])

    @cached_property
    def words(self) -> list[str]:
        return [name.partition(_AGAIN)[0] for name in self.names]

    def has_valid_order(self) -> bool:
        """Labels are sorted by falling patient count, so "the#2" must follow "the", and none is repeated."""
        indices = {name: index for index, name in enumerate(self.names)}
        return len(indices) == len(self.names) and all(
            indices.get(word, len(indices)) <= index for index, word in enumerate(self.words)
        )

    def matrix(self, captions: Iterable[str]) -> sparse.csr_array:
        return label_matrix(map(labels_of, captions), self.names)

    def caption(self, labels: Iterable[int], by_position: bool) -> str:
        """Otherwise, and among equal positions, the words keep their order."""
        ordered = sorted(labels, key=self.positions.__getitem__) if by_position else labels
        return " ".join(self.words[label] for label in ordered)
