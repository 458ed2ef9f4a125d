"""Every run's AUC and AUPRC on each test set, from its stored predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyarrow import parquet

from radpair.core.errors import RadpairError, first_line
from radpair.core.progress import progress
from radpair.core.seeds import stream
from radpair.core.threads import map_ahead, usable_cores
from radpair.metrics.auc import Counts, areas, draw_counts, roc_curve
from radpair.metrics.multi_bootstrap import freedom_of_average
from radpair.studies.pretext.analysis.measure import Measure, Places
from radpair.studies.pretext.names import AVERAGE, RUN_COLUMNS, WEIGHTED_AVERAGE

AUC, AUPRC = "auc", "auprc"
FALSE_RATES = np.linspace(0, 1, 61) ** 2  # closer together where the curves bend

_CASE_COLUMNS = ["test_set", "id", "label", "truth"]


@dataclass(frozen=True)
class Cases:
    """One test set."""

    labels: list[str]
    rows: NDArray[np.intp]  # labels x cases: where each is in a run's predictions
    truth: NDArray[np.bool_]
    groups: NDArray[np.intp]
    counts: Counts

    @cached_property
    def rarer_class(self) -> NDArray[np.intp]:
        """In patients, by label."""
        return np.array([min(len(set(self.groups[side])) for side in (y, ~y)) for y in self.truth])

    @cached_property
    def defined(self) -> list[str]:
        return [label for label, patients in zip(self.labels, self.rarer_class, strict=True) if patients]

    @cached_property
    def positives(self) -> NDArray[np.float64]:
        """Labels x (1 + resamples)."""
        by_group = np.array([np.bincount(self.groups, y) for y in self.truth], dtype=np.float32)
        return (by_group @ self.counts).astype(float)


class Scored(NamedTuple):
    areas: NDArray[np.float64]  # labels x (AUC, AUPRC) x (1 + resamples)
    curves: NDArray[np.float64]  # labels x FALSE_RATES
    widest_range: float  # of one label's scores


@dataclass(frozen=True)
class Scores:
    """Of all runs on one test set."""

    cases: Cases
    places: Places  # of the default variant
    by_run: Sequence[Scored]

    def by_label(self, labels: Sequence[str], metric: str = AUC) -> NDArray[np.float64]:
        """Runs x labels x (1 + resamples)."""
        numbers = [self.cases.labels.index(label) for label in labels]
        return np.stack([run.areas[numbers, (AUC, AUPRC).index(metric)] for run in self.by_run])

    def measure(self, label: str = AVERAGE, metric: str = AUC) -> Measure:
        """Of a label or one of the two averages."""
        if label in (AVERAGE, WEIGHTED_AVERAGE):
            return self.average(self.cases.defined, metric, weighted=label == WEIGHTED_AVERAGE)
        return self.average([label] if label in self.cases.defined else [], metric)

    def average(self, labels: Sequence[str], metric: str = AUC, weighted: bool = False) -> Measure:
        if not labels:
            return Measure(self.places, np.full((len(self.by_run), 2), np.nan), np.nan)
        numbers = [self.cases.labels.index(label) for label in labels]
        weights = self.cases.positives[numbers] if weighted else np.ones((len(labels), 1))
        weights = np.where(weights.any(axis=0), weights, weights[:, :1])
        values = (self.by_label(labels, metric) * weights).sum(axis=1) / weights.sum(axis=0)
        return Measure(
            self.places, values, freedom_of_average(self.cases.rarer_class[numbers], weights[:, 0])
        )


def score_runs(
    predictions: Sequence[Path], cases_file: Path, resamples: int
) -> tuple[pd.DataFrame, dict[str, Scores]]:
    """The runs, in the order given, and their scores by test set, whose `places` are left empty."""
    groups = read_groups(cases_file)
    with blaming_copy(predictions[0], "finetune"):
        expected = parquet.read_table(predictions[0], columns=_CASE_COLUMNS)
        test_sets = {name: _cases(expected.to_pandas(), name, own, resamples) for name, own in groups.items()}

    def score(path: Path) -> tuple[dict[str, Any], list[Scored]]:
        with blaming_copy(path, "finetune"):
            table = parquet.read_table(path, columns=[*RUN_COLUMNS, *_CASE_COLUMNS, "score"])
            scores = table["score"].to_numpy()
            if not table.select(_CASE_COLUMNS).equals(expected) or np.isnan(scores).any():
                raise ValueError(f"it does not score the same cases as {predictions[0].name}")
        run = table.select(RUN_COLUMNS).slice(0, 1).to_pylist()[0]
        return run, [score_run(cases, scores[cases.rows]) for cases in test_sets.values()]

    runs: list[dict[str, Any]] = []
    scored = []
    with progress("Resampling the test patients", len(predictions)) as advance:
        for run, by_set in map_ahead(score, predictions, usable_cores()):
            runs.append(run)
            scored.append(by_set)
            advance(1)
    return pd.DataFrame(runs), {
        name: Scores(cases, {}, [by_set[number] for by_set in scored])
        for number, (name, cases) in enumerate(test_sets.items())
    }


def score_run(cases: Cases, scores: NDArray[np.float64]) -> Scored:
    labels = list(zip(cases.truth, scores, strict=True))
    values = np.stack([areas(*label, cases.groups, cases.counts) for label in labels])
    return Scored(
        # A resample with one class says nothing of a label. Dropping the label would shift the average.
        np.where(np.isnan(values), values[..., :1], values),
        np.stack([roc_curve(*label, FALSE_RATES) for label in labels]),
        float(np.ptp(scores, axis=1).max()),
    )


def read_groups(cases_file: Path) -> dict[str, pd.Series[int]]:
    """By test set and id."""
    try:
        by_set = pd.read_parquet(cases_file).set_index("id").groupby("test_set", sort=False)["group"]
    except (OSError, ValueError, KeyError) as error:
        raise RadpairError(
            f"{cases_file} cannot be read: {first_line(error)}.\nRun the study again to restore it."
        ) from error
    return {str(name): groups for name, groups in by_set}


def _cases(predictions: pd.DataFrame, test_set: str, known: pd.Series[int], resamples: int) -> Cases:
    table = predictions[predictions["test_set"] == test_set].reset_index()
    labels = table["label"].unique().tolist()
    rows = table.pivot(index="id", columns="label", values="index")[labels]
    if set(rows.index) != set(known.index) or rows.size != len(table):
        raise ValueError(f"it does not score the cases of {test_set}")
    groups, places = known.loc[rows.index].factorize()[0], rows.to_numpy().T
    counts = draw_counts(groups.max() + 1, resamples, stream(0, "patients", test_set))
    return Cases(labels, places, predictions["truth"].to_numpy(bool)[places], groups, counts)


@contextmanager
def blaming_copy(path: Path, stage: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        raise RadpairError(
            f"{path} cannot be read: {first_line(error)}.\nRemove it, to have it copied again from "
            f"runs/{stage}/{path.stem}/{path.parent.name}.parquet. If that is damaged too, "
            "remove its folder and run the study again."
        ) from error
