"""Applies the report's rules for collapsed and diverged runs to the runs' files, so it needs no report."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.runs.folder import read_run_file
from radpair.studies.pretext.analysis.flags import Flag, find_collapsed_runs, find_diverged_runs
from radpair.studies.pretext.names import INTERNAL, LOG_FILE, PREDICTIONS_FILE


def read_divergence_flags(runs: pd.DataFrame) -> dict[str, str]:
    """Return each diverged run's flag and evidence. `runs` has the columns run, stage and directory."""
    logs = [
        read_run_file(directory / LOG_FILE, _read_losses).assign(run=run, stage=stage)
        for run, stage, directory in runs[["run", "stage", "directory"]].to_numpy()
    ]
    return _describe_flags(find_diverged_runs(pd.concat(logs)))


def read_classifier_flags(runs: pd.DataFrame, manifest: Mapping[str, Any]) -> dict[str, str]:
    """Return each collapsed or diverged run's flag and evidence.

    `runs` also has the columns scenario and variant, and lists every finished seed of each scenario.
    """
    aucs, score_ranges = zip(
        *(read_run_file(path / PREDICTIONS_FILE, _score_predictions) for path in runs["directory"]),
        strict=True,
    )
    collapsed = find_collapsed_runs(runs.assign(auc=aucs, score_range=score_ranges), manifest)
    return _describe_flags(collapsed) | read_divergence_flags(runs)


def _describe_flags(flags: Iterable[Flag]) -> dict[str, str]:
    return {run: f"{kind}. {evidence}" for kind, run, evidence in flags}


def _read_losses(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, usecols=["task", "split", "loss"], converters={"task": str})


def _score_predictions(path: Path) -> tuple[float, float]:
    """Return the macro-averaged AUROC and the widest range of one label's scores on the internal test set."""
    from sklearn.metrics import roc_auc_score  # slow to import

    table = pd.read_parquet(path, columns=["test_set", "label", "truth", "score"])
    by_label = table[table["test_set"] == INTERNAL].groupby("label")
    aucs = [
        roc_auc_score(rows["truth"], rows["score"]) for _, rows in by_label if rows["truth"].nunique() > 1
    ]
    return sum(aucs) / len(aucs), (by_label["score"].max() - by_label["score"].min()).max()
