"""Recall in retrieval, from the stored ranks, with the statistics of the AUCs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radpair.core.seeds import stream
from radpair.metrics.auc import draw_counts
from radpair.metrics.recall import CANDIDATES, recall
from radpair.runs.folder import OutputFolder, read_json, read_run_file
from radpair.studies.pretext.analysis.measure import Measure, places_by_variant
from radpair.studies.pretext.analysis.scores import blaming_copy, read_groups
from radpair.studies.pretext.analysis.settings import StatisticsSettings
from radpair.studies.pretext.analysis.summary import figures_of
from radpair.studies.pretext.analysis.variants import Variants, compare_with_default, compare_within
from radpair.studies.pretext.names import AVERAGE, CASES_FILE, CHOSEN_FILE, DIRECTIONS, RANKS, RUN_COLUMNS
from radpair.studies.pretext.outputs import predictions_of
from radpair.studies.pretext.scenarios import LINEAR

_ABOUT = ["test_set", "direction", "k"]


@dataclass(frozen=True)
class RetrievalResult:
    variants: Variants
    candidates: dict[str, int]  # by test set, for a typical query
    results: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    changes: pd.DataFrame
    validation: pd.DataFrame  # the best first


def analyse_retrieval(
    folder: OutputFolder, names: Sequence[str], statistics: StatisticsSettings
) -> RetrievalResult:
    """Takes the names of the finished retrieval runs."""
    test_sets = {
        name: _Queries(name, groups, statistics.resamples)
        for name, groups in read_groups(folder.path / CASES_FILE).items()
    }
    about, values = [], []
    for name in names:
        with blaming_copy(path := predictions_of(folder, name), "retrieval"):
            ranks = pd.read_parquet(path)
            values.append(
                {key: row for queries in test_sets.values() for key, row in queries.recalls(ranks).items()}
            )
        chosen = read_run_file(folder.path / "runs" / name / CHOSEN_FILE, _valid_recall)
        about.append({**ranks[RUN_COLUMNS].iloc[0], "valid_recall": chosen})
    runs, scenarios = pd.DataFrame(about), folder.manifest["settings"]["scenarios"]
    variants = places_by_variant(runs, folder.manifest["served_by"]["retrieval"], everywhere=LINEAR)
    measures = {
        key: Measure({}, np.stack([own[key] for own in values]), test_sets[str(key[0])].freedom)
        for key in values[0]
    }
    families = statistics.family(scenarios), [(name, LINEAR) for name in scenarios]
    by_run = (
        runs[RUN_COLUMNS].assign(**dict(zip(_ABOUT, key, strict=True)), recall=measure.values[:, 0])
        for key, measure in measures.items()
    )
    summary = [
        (
            scenario,
            variant,
            *key,
            len(places[scenario]),
            *figures_of(replace(measure, places=places), scenario),
        )
        for variant, places in variants.items()
        for scenario in places
        for key, measure in measures.items()
    ]
    validation = runs.groupby(["scenario", "variant"], sort=False, as_index=False)[["valid_recall"]].mean()
    return RetrievalResult(
        variants=variants,
        candidates={
            str(name): min(int(own["rivals"].median()) + 1, CANDIDATES)
            for name, own in ranks.groupby("test_set")
        },
        results=pd.concat(by_run).sort_index(kind="stable").reset_index(drop=True),
        summary=pd.DataFrame(
            summary, columns=["scenario", "variant", *_ABOUT, "seeds", "mean", "std", "ci_low", "ci_high"]
        ),
        comparisons=pd.concat(
            [compare_within(measures, _ABOUT, variants, own) for own in families], ignore_index=True
        ).infer_objects(),
        changes=compare_with_default(measures, _ABOUT, variants),
        validation=validation.sort_values("valid_recall", ascending=False, kind="stable", ignore_index=True),
    )


class _Queries:
    """One test set's. A resample draws the queries by patient, and leaves each its candidates."""

    def __init__(self, name: str, groups: pd.Series[int], resamples: int) -> None:
        self._name, self._ids, self._groups = name, groups.index, groups.factorize()[0]
        self._counts = draw_counts(self._groups.max() + 1, resamples, stream(0, "patients", name)).astype(
            float
        )
        self._drawn = np.bincount(self._groups) @ self._counts
        self.freedom = max(len(self._counts) - 1.0, 1.0)

    def recalls(self, ranks: pd.DataFrame) -> dict[tuple[str | int, ...], NDArray[np.float64]]:
        """In the sample and in each resample."""
        wide = ranks[ranks["test_set"] == self._name].pivot(
            index="id", columns="direction", values=["ahead", "rivals"]
        )
        if set(wide.index) != set(self._ids) or wide.isna().any(axis=None):
            raise ValueError(f"it does not rank the cases of {self._name}")
        wide, found = wide.loc[self._ids], dict[tuple[str | int, ...], NDArray[np.float64]]()
        for k in RANKS:
            hits = {
                way: recall(wide["ahead"][way].to_numpy(), wide["rivals"][way].to_numpy(), k)
                for way in DIRECTIONS
            }
            for way, own in (hits | {AVERAGE: np.mean(list(hits.values()), axis=0)}).items():
                found[self._name, way, k] = np.bincount(self._groups, own) @ self._counts / self._drawn
        return found


def _valid_recall(path: Path) -> float:
    return float(read_json(path, "valid_recall")["valid_recall"])
