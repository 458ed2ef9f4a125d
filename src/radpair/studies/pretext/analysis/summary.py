"""The scores by run, and their means by scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from radpair.studies.pretext.analysis.measure import Measure, Places
from radpair.studies.pretext.analysis.scores import AUC, AUPRC, FALSE_RATES, Scores
from radpair.studies.pretext.names import AVERAGES

_FIGURES = ("mean", "std", "ci_low", "ci_high")


def by_run(runs: pd.DataFrame, test_sets: Mapping[str, Scores]) -> pd.DataFrame:
    """A row per run, test set and label, with the two averages among the labels."""
    tables = [
        runs.assign(
            test_set=name,
            label=label,
            **{metric: scores.measure(label, metric).values[:, 0] for metric in (AUC, AUPRC)},
        )
        for name, scores in test_sets.items()
        for label in (*scores.cases.labels, *AVERAGES)
    ]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def by_scenario(test_sets: Mapping[str, Scores], variants: Mapping[str, Places]) -> pd.DataFrame:
    rows: dict[tuple[str, str], list[Sequence[object]]] = {}
    for name, scores in test_sets.items():
        for label in (*scores.cases.labels, *AVERAGES):
            of_all = [scores.measure(label, metric) for metric in (AUC, AUPRC)]
            for variant, places in variants.items():
                measures = [replace(measure, places=places) for measure in of_all]
                for scenario, runs in places.items():
                    (mean, std, *interval), auprc = (figures_of(measure, scenario) for measure in measures)
                    row = (scenario, variant, name, label, mean, std, len(runs), *interval, *auprc)
                    rows.setdefault((variant, scenario), []).append(row)
    columns = ["scenario", "variant", "test_set", "label", "mean", "std", "seeds", "ci_low", "ci_high"]
    return pd.DataFrame(
        [row for block in rows.values() for row in block],
        columns=[*columns, *(f"{AUPRC}_{figure}" for figure in _FIGURES)],
    )


def mean_curves(test_sets: Mapping[str, Scores]) -> pd.DataFrame:
    """Each scenario's true positive rate, averaged over its runs, with a column per false positive rate."""
    curves = {
        (name, label, scenario): curve
        for name, scores in test_sets.items()
        for scenario, runs in scores.places.items()
        for label, curve in zip(
            scores.cases.labels, np.mean([scores.by_run[row].curves for row in runs.values()], 0), strict=True
        )
    }
    index = pd.MultiIndex.from_tuples(curves, names=["test_set", "label", "scenario"])
    return pd.DataFrame(list(curves.values()), index, FALSE_RATES).dropna()


def figures_of(measure: Measure, scenario: str) -> list[float]:
    found, deviation = measure.contrast({scenario: 1}), pd.Series(measure.observed(scenario)).std()
    return [found.mean, deviation, found.low, found.high]
