"""A run's predictions, and the list of their cases, as they are stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radpair.core.files import atomic
from radpair.datasets.pairs import Pairs
from radpair.datasets.splits import group_rows
from radpair.runs.run import Run, RunDiverged
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.names import CASES_FILE, PREDICTIONS_FILE, RUN_COLUMNS


def about_run(run: Run, scenario: str) -> dict[str, Any]:
    return {"run": run.title, "scenario": scenario} | {key: run.spec[key] for key in RUN_COLUMNS[2:]}


def score_validation_split(valid: Pairs, scores: NDArray[np.floating]) -> float | None:
    """The macro AUROC of `scores`, cases x labels. None if no label of `valid` has both classes."""
    from sklearn.metrics import roc_auc_score  # slow to import

    is_defined = valid.labels.nunique().to_numpy() > 1
    if not is_defined.any():
        return None
    return float(roc_auc_score(valid.labels.to_numpy()[:, is_defined], scores[:, is_defined]))


def write_predictions(
    run: Run, scenario: str, data: StudyData, scores: Mapping[str, NDArray[np.float64]], folder: Path
) -> None:
    """`scores` has, for each test set, its cases x the study's labels."""
    tables = []
    for test_set, pairs in data.test_sets.items():
        if np.isnan(scores[test_set]).any():
            raise RunDiverged(f"It predicted NaN on {test_set}.\nLower finetune.learning_rate.")
        labels = pairs.labels.columns
        table = {
            **about_run(run, scenario),
            "test_set": test_set,
            "id": np.repeat(pairs.table["id"].to_numpy(), len(labels)),
            "label": np.tile(labels, len(pairs)),
            "truth": pairs.labels.to_numpy().ravel(),
            "score": scores[test_set][:, data.internal.labels.columns.get_indexer(labels)].ravel(),
        }
        tables.append(pd.DataFrame(table))
    pd.concat(tables).to_parquet(folder / PREDICTIONS_FILE, index=False)


def write_cases(data: StudyData, folder: Path) -> None:
    """The bootstrap draws a patient's cases together, and with those of any who share an image."""
    tables = [
        pd.DataFrame({"test_set": name, "id": pairs.table["id"], "group": group_rows(pairs.table)})
        for name, pairs in data.test_sets.items()
    ]
    with atomic(folder / CASES_FILE) as partial:
        pd.concat(tables).to_parquet(partial, index=False)
