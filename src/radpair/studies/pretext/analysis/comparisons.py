"""Scenarios against each other, against the controls, and as single models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from radpair.metrics.delong import delong
from radpair.studies.pretext.analysis.measure import Measures, Places, table_of_tests
from radpair.studies.pretext.analysis.scores import AUC, AUPRC, Scores
from radpair.studies.pretext.names import AVERAGE, WEIGHTED_AVERAGE
from radpair.studies.pretext.scenarios import CONTROLS, LINEAR_PROBE, UNSEEDED

METRICS = {AUC: (AVERAGE, AUC), "weighted_auc": (WEIGHTED_AVERAGE, AUC), AUPRC: (AVERAGE, AUPRC)}


def auc_measures(test_sets: Mapping[str, Scores]) -> Measures:
    return {
        (name, metric): scores.measure(*kind)
        for name, scores in test_sets.items()
        for metric, kind in METRICS.items()
    }


def compare_scenarios(
    measures: Measures, about: Sequence[str], family: Sequence[tuple[str, str]]
) -> pd.DataFrame:
    """`about` names the parts of a measure's key."""
    rows = [(*key, a, b, *measure.difference(a, b)) for key, measure in measures.items() for a, b in family]
    return table_of_tests(rows, about, ["a", "b"])


def compare_with_controls(
    test_sets: Mapping[str, Scores], controlled: str, image_only: Places
) -> pd.DataFrame:
    """Each control against `controlled`, on average and by label, and an unseeded one against every scenario.

    The linear probe is compared with the runs in `image_only`, which had the same input.
    """
    rows = []
    for name, scores in test_sets.items():
        labels = scores.cases.defined
        for label in (AVERAGE, *(labels if len(labels) > 1 else ())):
            measure = scores.measure(label)
            for control in (control for control in CONTROLS if control in scores.places):
                runs = image_only if control == LINEAR_PROBE else scores.places
                paired = replace(measure, places={**runs, control: scores.places[control]})
                meets_all = control in UNSEEDED and label == AVERAGE
                rows += [
                    (name, control, scenario, label, *paired.difference(scenario, control))
                    for scenario in runs
                    if scenario not in CONTROLS and (meets_all or scenario == controlled)
                ]
    return table_of_tests(rows, ["test_set", "control"], ["scenario", "label"])


def compare_first_models(
    test_sets: Mapping[str, Scores], family: Sequence[tuple[str, str]], predictions: Sequence[Path]
) -> pd.DataFrame:
    """DeLong's test, between the first runs of two scenarios: those whose classifiers are kept."""
    places = next(iter(test_sets.values())).places
    files = {name: predictions[runs[min(runs)]] for name, runs in places.items()}
    first = {
        name: pd.read_parquet(path, columns=["score"])["score"].to_numpy() for name, path in files.items()
    }
    rows = [
        (
            name,
            files[a].stem,
            files[b].stem,
            label,
            *delong(truth, first[a][where], first[b][where], cases.groups),
        )
        for name, cases in ((name, scores.cases) for name, scores in test_sets.items())
        for a, b in family
        for label, truth, where in zip(cases.labels, cases.truth, cases.rows, strict=True)
    ]
    return table_of_tests(rows, ["test_set"], ["a", "b", "label"])
