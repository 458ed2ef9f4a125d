"""The scores and tables of concept detection, all computed from its stored predictions."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from radpair.core.progress import note
from radpair.labelling.data import ImageData
from radpair.labelling.result import PREDICTIONS_FILE, ImageResult, read_chosen
from radpair.metrics.bootstrap import estimate
from radpair.metrics.set_f1 import set_f1
from radpair.runs.folder import OutputFolder, read_run_file
from radpair.studies.concepts.scoring import summarise

CURVE_FILE = "threshold_curve.csv"

_LONGEST_CONSTANT = 20


@dataclass(frozen=True)
class ConceptsResult(ImageResult):
    """`images` also has the columns nearest and f1."""

    per_concept: pd.DataFrame  # as per_concept.csv
    curve: pd.DataFrame  # threshold and valid_f1
    constant: list[str]  # the baseline's concepts
    concept_names: dict[str, str]


def compute_results(
    folder: OutputFolder, run: Path, data: ImageData, manual: Mapping[str, Mapping[str, Any]]
) -> ConceptsResult:
    """`manual` has the manually checked concepts, by split and id."""
    train, valid = data.split("train"), data.split("valid")
    constant = _best_constant(train["labels"], list(valid["labels"]))
    images = _images(data, read_run_file(run / PREDICTIONS_FILE, pd.read_parquet), constant)

    scores: dict[str, Any] = {"method": folder.manifest["recipe"]["method"]}
    scored = dict(iter(images.dropna(subset="f1").groupby("split")))
    for split, prefix in {"test": "", "valid": "valid_"}.items():
        if split in scored:
            by_hand = [manual[split][key] for key in scored[split].index] if split in manual else None
            scores |= {
                prefix + key: value for key, value in _scores(scored[split], by_hand, constant).items()
            }
    scores["test_images_not_read"] = int((images["image"] == "").sum())

    names = data.pairs.label_names
    return ConceptsResult(
        folder.path,
        folder.manifest,
        scores,
        images,
        read_chosen(run),
        _per_concept(scored.get("test", scored["valid"]), train["labels"], names),
        read_run_file(run / CURVE_FILE, pd.read_csv),
        constant,
        names,
    )


def _tally(sets: Iterable[Iterable[str]]) -> Counter[str]:
    return Counter(chain.from_iterable(sets))


def _best_constant(train: Iterable[frozenset[str]], valid: list[frozenset[str]]) -> list[str]:
    """The commonest training concepts, as many as do best on the validation images."""
    counts = _tally(train)
    ranked = sorted(counts, key=lambda concept: (-counts[concept], concept))[:_LONGEST_CONSTANT]
    choices = [ranked[:size] for size in range(len(ranked) + 1)]
    return max(choices, key=lambda concepts: set_f1([set(concepts)] * len(valid), valid).mean())


def _images(data: ImageData, predictions: pd.DataFrame, constant: list[str]) -> pd.DataFrame:
    """A test image that failed gets the constant baseline."""
    rows = data.by_id
    found = predictions.set_index("id").reindex(rows.index)
    images = rows[["split", "patient", "image"]].assign(
        true=rows["labels"].where(rows["labelled"], None),
        predicted=found["concepts"].map(list, na_action="ignore"),
        nearest=found["nearest"].map(list, na_action="ignore"),
    )
    if (failed := images["image"] == "").any():
        note(f"Test images that are missing or unreadable get the commonest concepts: {failed.sum():,}.")
        images["predicted"] = [
            constant if bad else given for bad, given in zip(failed, images["predicted"], strict=True)
        ]
    scored = images[["true", "predicted"]].dropna()
    f1 = set_f1(list(map(set, scored["predicted"])), list(scored["true"]))
    return images.assign(f1=pd.Series(f1, scored.index))


def _scores(rows: pd.DataFrame, manual: list[Any] | None, constant: list[str]) -> dict[str, Any]:
    true, patients = list(rows["true"]), rows["patient"].str.casefold().tolist()
    baseline = set_f1([set(constant)] * len(rows), true)
    return (
        summarise(list(map(set, rows["predicted"])), true, manual, patients)
        | estimate("f1_constant", baseline, patients)
        | estimate("f1_gain", rows["f1"].to_numpy() - baseline, patients)
    )


def _per_concept(
    rows: pd.DataFrame, train: Iterable[frozenset[str]], names: Mapping[str, str]
) -> pd.DataFrame:
    hits = [true.intersection(guess) for true, guess in zip(rows["true"], rows["predicted"], strict=True)]
    counts = {"true": _tally(rows["true"]), "predicted": _tally(rows["predicted"]), "hits": _tally(hits)}
    concepts = sorted(
        counts["true"] | counts["predicted"], key=lambda concept: (-counts["true"][concept], concept)
    )
    table = pd.DataFrame({"concept": concepts, "name": [names.get(concept, "") for concept in concepts]})
    for column, tally in {"training": _tally(train), **counts}.items():
        table[column] = np.array([tally[concept] for concept in concepts], dtype=int)
    return table.assign(
        precision=table["hits"] / table["predicted"],
        recall=table["hits"] / table["true"],
        f1=2 * table["hits"] / (table["predicted"] + table["true"]),
    )
