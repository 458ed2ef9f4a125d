"""Rejects a setting that a study's runs, data or executor would not use."""

from collections.abc import Mapping
from typing import Any

from radpair.core.settings import flatten, reject_setting
from radpair.datasets.pairs import Pairs
from radpair.datasets.splits import SPLITS
from radpair.studies.pretext.names import RETRIEVAL
from radpair.studies.pretext.settings import StudySettings


def check_study_settings(
    changes: Mapping[str, Any], settings: StudySettings, pairs: Pairs, stored_settings: Mapping[str, Any]
) -> None:
    """Raise if a key in `changes` configures an objective, an evaluation or a split that the study lacks.

    A recipe file is not checked, since it may serve several studies.
    A value in `stored_settings`, an output directory's settings, is accepted so that its runs can continue.
    """
    remedies = {
        f"tasks.{name}.": f"add a scenario with the objective {name}"
        for name in settings.tasks.keys() - set(settings.used_tasks)
    }
    if RETRIEVAL not in settings.evaluations:
        remedies["retrieval."] = f"add {RETRIEVAL} to the setting evaluations"
    if pairs.table["split"].isin(SPLITS).all():
        remedies["split."] = f"give --column ignore=split, since {pairs.source} assigns every row to a split"
    _reject_prefixes(changes, remedies, flatten(stored_settings))


def check_local_settings(changes: Mapping[str, Any]) -> None:
    """Raise if `changes` configure Slurm, since the study would otherwise train on a login node."""
    _reject_prefixes(changes, {"slurm.": "add --executor slurm"}, {})


def _reject_prefixes(
    changes: Mapping[str, Any], remedies: Mapping[str, str], stored_values: Mapping[str, Any]
) -> None:
    for key, value in flatten(changes).items():
        for prefix, remedy in remedies.items():
            if key.startswith(prefix) and value != stored_values.get(key):
                reject_setting(key, value, "this study", f"Remove it, or {remedy}.")
