"""The runs that a study needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from radpair.core.errors import RadpairError
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.bag_of_words import BagOfWords
from radpair.studies.pretext.downstream import Downstream
from radpair.studies.pretext.finetuning import FineTuning
from radpair.studies.pretext.linear_probe import LinearProbe
from radpair.studies.pretext.linear_retrieval import LinearRetrieval
from radpair.studies.pretext.names import IMAGE_VARIANT, RETRIEVAL
from radpair.studies.pretext.pretraining import Pretraining
from radpair.studies.pretext.retrieval import Retrieval
from radpair.studies.pretext.scenarios import (
    BAG_OF_WORDS,
    IMAGE_ONLY,
    LINEAR_PROBE,
    UNSEEDED,
    as_file_name,
    scenario_named,
)
from radpair.studies.pretext.setup import Setup
from radpair.studies.pretext.variants import variant_name

StudyRun = Pretraining | FineTuning | Retrieval | BagOfWords | LinearProbe | LinearRetrieval


@dataclass(frozen=True)
class Plan:
    setup: Setup  # of the default variant
    runs: list[StudyRun]
    # By stage, variant and scenario: the variant of the runs that serve it, which may be shared.
    served_by: dict[str, dict[str, dict[str, str]]]


def plan_runs(setups: Sequence[Setup], folder: OutputFolder) -> Plan:
    """The default variant comes first."""
    default, runs = setups[0], dict[str, StudyRun]()
    served_by: dict[str, dict[str, dict[str, str]]] = {}
    controls = _select_controls_to_train(setups, folder)
    for setup in setups:
        own = list(_runs_of(setup, folder, controls if setup is default else []))
        if setup is default and RETRIEVAL in setup.settings.evaluations:
            own.append(LinearRetrieval(setup))
        for run in own:
            runs.setdefault(run.name, run)
        for stage in {run.stage for run in own if isinstance(run, Downstream)}:
            variants = {
                run.spec["scenario"]: run.spec["variant"]
                for run in own
                if run.stage == stage and isinstance(run, Downstream)
            }
            if all(
                any(f",{key}=" in f",{name}" for name in variants.values()) for key in setup.variant.changes
            ):
                served_by.setdefault(stage, {})[variant_name(setup.variant.changes)] = variants
    _refuse_idle_sweeps(setups, served_by)
    return Plan(default, list(runs.values()), dict(sorted(served_by.items())))


def _select_controls_to_train(setups: Sequence[Setup], folder: OutputFolder) -> list[str]:
    """The image-only variant's runs serve as the image-only control, unless that has runs already."""
    has_variant = any(variant_name(setup.variant.changes) == IMAGE_VARIANT for setup in setups)
    prefix = f"{FineTuning.stage}/{as_file_name(IMAGE_ONLY)}_"
    has_runs = any(name.startswith(prefix) for name in folder.manifest.get("runs", []))
    return [name for name in setups[0].settings.controls if name != IMAGE_ONLY or has_runs or not has_variant]


def _runs_of(setup: Setup, folder: OutputFolder, controls: Sequence[str]) -> Iterator[StudyRun]:
    """Scenario by scenario, so that a fault in fine-tuning shows before the second pretraining."""
    settings = setup.settings
    seeds, retrieves = range(settings.seeds), RETRIEVAL in settings.evaluations
    for seed in range(settings.pretrain.seeds):
        for name in settings.scenarios:
            pretraining = Pretraining(setup, scenario_named(name), seed)
            if pretraining.scenario.tasks:
                yield pretraining
            yield from (FineTuning(pretraining, folder.of(pretraining), n) for n in seeds)
            yield from (Retrieval(pretraining, folder.of(pretraining), n) for n in seeds if retrieves)
        pretraining = Pretraining(setup, scenario_named(settings.controlled), seed)
        for control in controls:
            if control not in UNSEEDED:
                yield from (FineTuning(pretraining, folder.of(pretraining), n, control) for n in seeds)
    if BAG_OF_WORDS in controls:
        yield BagOfWords(setup)
    if LINEAR_PROBE in controls:
        yield LinearProbe(setup)


def _refuse_idle_sweeps(setups: Sequence[Setup], served_by: dict[str, dict[str, dict[str, str]]]) -> None:
    for changes in (setup.variant.changes for setup in setups):
        if len(changes) == 1 and not any(variant_name(changes) in own for own in served_by.values()):
            raise RadpairError(
                f"The list of {next(iter(changes))} would change no run.\n"
                "Add a scenario or an evaluation that uses it, or give it one value."
            )
