"""Holds the runs that a folder has against what today's data, settings and plug-ins would give."""

from collections.abc import Callable, Mapping
from typing import Any

from radpair.core.errors import RadpairError
from radpair.core.hashing import PLUGIN_SOURCE
from radpair.runs.changes import changed_keys
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.bag_of_words import BagOfWords
from radpair.studies.pretext.finetuning import FineTuning
from radpair.studies.pretext.linear_probe import LinearProbe
from radpair.studies.pretext.linear_retrieval import LinearRetrieval
from radpair.studies.pretext.names import DEFAULT
from radpair.studies.pretext.plan import Plan, StudyRun
from radpair.studies.pretext.pretraining import Pretraining
from radpair.studies.pretext.retrieval import Retrieval
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, LINEAR, LINEAR_PROBE, scenario_named
from radpair.studies.pretext.setup import Setup

_UNSEEDED_RUNS: dict[str, Callable[[Setup], StudyRun]] = {
    BAG_OF_WORDS: BagOfWords,
    LINEAR_PROBE: LinearProbe,
    LINEAR: LinearRetrieval,
}


def outdated_runs(plan: Plan, folder: OutputFolder) -> list[StudyRun]:
    """Those whose plug-in was edited. Other differences are refused, also in runs not wanted now."""
    wanted = {run.name: run for run in plan.runs}
    others = (_run_of(spec, plan.setup, folder) for spec in folder.finished_specs())
    runs = {run.name: run for run in others if run} | wanted
    outdated = []
    for run in sorted(runs.values(), key=lambda run: not isinstance(run, Pretraining)):
        keys = changed_keys(folder.record(run.name)["spec"], run.spec) if folder.is_finished(run) else []
        edited = tuple(key.removesuffix(PLUGIN_SOURCE) for key in keys if key.endswith(PLUGIN_SOURCE))
        if not all(key.startswith(edited) for key in keys):
            raise _refusal(run, folder)
        if keys and run.name in wanted:
            outdated.append(run)
    return outdated


def _refusal(run: StudyRun, folder: OutputFolder) -> RadpairError:
    remedy = "Choose another --out, go back to what that study used, or compare a setting's values as a list."
    if not isinstance(run, Pretraining):
        remedy += f" To keep only its pretrainings, remove {folder.of(run).parent}."
    differences = "; ".join(folder.differences(run))
    return RadpairError(f"{folder.path} holds runs from other data or settings: {differences}.\n{remedy}")


def _run_of(spec: Mapping[str, Any], setup: Setup, folder: OutputFolder) -> StudyRun | None:
    """A run of another variant, or of a plug-in that is not here, is checked only when it is wanted."""
    if spec["scenario"] in _UNSEEDED_RUNS:
        return _UNSEEDED_RUNS[spec["scenario"]](setup)
    scenario = scenario_named(spec["scenario"])
    if spec["variant"] != DEFAULT or not set(scenario.tasks) <= set(setup.settings.tasks):
        return None
    pretraining = Pretraining(setup, scenario, spec["pretrain_seed"])
    if "retrieval" in spec:
        return Retrieval(pretraining, folder.of(pretraining), spec["seed"])
    if "finetune" in spec:
        return FineTuning(pretraining, folder.of(pretraining), spec["seed"], spec["control"])
    return pretraining
