"""Scores sets of concepts as the contest does."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radpair.core.errors import RadpairError, counted
from radpair.core.progress import note
from radpair.datasets.labels import CUI, names_listed
from radpair.datasets.submission_check import (
    Scored,
    Submission,
    check_gold_argument,
    id_matcher,
    listed,
    read_gold,
    read_submission,
)
from radpair.metrics.bootstrap import estimate
from radpair.metrics.set_f1 import manual_f1, set_f1

COLUMN = "CUIs"
SEPARATOR = ";"
MOST_CONCEPTS = 100  # an image

Sets = Sequence[Set[str]]


def score_submission(predicted: Path, gold: Path, manual: Path | None) -> Scored:
    for path in filter(None, (gold, manual)):
        check_gold_argument(path)
    true = read_concepts(gold)
    if not any(true.values()):
        note(f"{gold} lists no concept at all, so the score only counts the empty predictions.")
    ids = list(true)
    only_cuis = all(CUI.fullmatch(concept) for concepts in true.values() for concept in concepts)
    found = read_submission(predicted, COLUMN, ids, partial(_check_concepts, only_cuis=only_cuis))
    guesses = [_concepts(found.values[key]) for key in ids]
    by_hand = None
    if manual is not None:
        by_hand, lacking = manual_sets(manual, ids)
        if lacking:
            raise RadpairError(
                f'{manual} has no row for "{lacking[0]}" ({counted(len(lacking), "image")} in all).\n'
                "Give the manual concepts of the same images. One with none needs a row with a blank cell."
            )
    if found.flaws:
        note(
            f"The contest would refuse {predicted}. Its flaws do not change the score:\n{listed(found.flaws)}"
        )
    scores = summarise(guesses, list(true.values()), by_hand, groups=ids)
    return Scored(scores | {"contest_accepts": not found.flaws}, found.flaws)


def read_concepts(path: Path) -> dict[str, frozenset[str]]:
    """A gold file. CUIs may be listed in any way; other names must be as in a submission."""
    cells = read_gold(path, COLUMN)
    lists = names_listed(cells, deciding=cells[:0])
    only_cuis = all(CUI.fullmatch(name) for names in lists for name in names) and any(lists)
    return dict(zip(cells.index, map(frozenset, lists) if only_cuis else map(_concepts, cells), strict=True))


def manual_sets(path: Path, ids: Sequence[str]) -> tuple[Sets, list[str]]:
    """The manually checked concepts of these images, and the ids that the file lacks."""
    by_hand = read_concepts(path)
    keys = list(map(id_matcher(list(by_hand)), ids))
    lacking = [name for name, key in zip(ids, keys, strict=True) if key is None]
    return [by_hand[key] if key else frozenset() for key in keys], lacking


def summarise(predicted: Sets, true: Sets, manual: Sets | None, groups: ArrayLike) -> dict[str, Any]:
    scores = estimate("f1", set_f1(predicted, true), groups) | {"images": len(true)}
    if manual is not None:
        by_image = manual_f1(predicted, manual)
        scores |= estimate("f1_manual", by_image, groups) | {
            "images_manual": int(np.isfinite(by_image).sum())
        }
    return scores


def _parts(cell: str) -> list[str]:
    cell = re.sub("^'(?=[=+@-])", "", cell)  # which kept a spreadsheet from running it
    return [part.strip() for part in cell.split(SEPARATOR)] if cell else []


def _concepts(cell: str) -> frozenset[str]:
    """The contest compares in upper case."""
    return frozenset(filter(None, _parts(cell.upper())))


def _check_concepts(found: Submission, row: int, cell: str, only_cuis: bool) -> None:
    parts = _parts(cell)
    counts = Counter(part.upper() for part in parts if part)
    faults = [f'"{concept}" is listed more than once' for concept, count in counts.items() if count > 1][:1]
    if "" in parts:
        faults.append(f"a concept is empty: there is a {SEPARATOR} too many")
    if len(counts) > MOST_CONCEPTS:
        faults.append(f"it has {len(counts)} concepts, and the limit is {MOST_CONCEPTS}")
    if only_cuis:
        others = [part for part in parts if part and not CUI.fullmatch(part)]
        faults += [f'"{part}" is not a CUI, which is a C and digits' for part in others[:1]]
        found.flaws += [(row, f'"{part}" is in lower case') for part in parts if part.startswith("c")][:1]
    found.faults += [(row, fault) for fault in faults]
