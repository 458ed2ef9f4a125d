"""A study's settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_origin

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, create_model, field_validator

from radpair.components.catalogue import Catalogue, UnknownName
from radpair.core.errors import RadpairError, did_you_mean
from radpair.core.settings import ADDED, Count, Section, build, field_of, is_for_list
from radpair.datasets.request import DataSettings
from radpair.datasets.splits import SplitSettings
from radpair.extraction.settings import FeatureSettings
from radpair.models.start import ModelSettings
from radpair.objectives import OBJECTIVES
from radpair.objectives.base import Objective
from radpair.objectives.itc import ContrastSettings
from radpair.runs.settings import RunSettings
from radpair.runs.slurm.settings import SlurmSettings
from radpair.studies.pretext.analysis.settings import StatisticsSettings
from radpair.studies.pretext.external import ExternalPatients
from radpair.studies.pretext.names import EVALUATIONS, MOST_SEEDS, Readout
from radpair.studies.pretext.scenarios import (
    BAG_OF_WORDS,
    CONTROLS,
    IMAGE_ONLY,
    LINEAR_PROBE,
    SCENARIOS,
    TEXT_ONLY,
    control_name,
    scenario_named,
    usual_name,
)
from radpair.training.mixture import Combine
from radpair.training.optimiser import TextOptimiserSettings

# A list, or text with commas between, as --metrics takes it.
Names = Annotated[
    list[str],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    Field(strict=False),
]


class PretrainSettings(TextOptimiserSettings):
    steps: Count
    seeds: Annotated[Count, Field(le=MOST_SEEDS)] = 1
    combine: Combine = "draw"
    corpus_vocabulary: Annotated[bool, ADDED] = False  # predict masked tokens among the corpus's only
    crop_tokens: Annotated[int, Field(ge=0), ADDED] = 0  # the length of a random window; 0 keeps all tokens
    validations: Annotated[Count, ADDED] = 10  # after the one before the first step

    @field_validator("crop_tokens")
    @classmethod
    def _check_crop_tokens(cls, count: int) -> int:
        if count in (1, 2):
            raise ValueError("It must be 0, or at least 3, since it includes [CLS] and [SEP]")
        return count


class FinetuneSettings(TextOptimiserSettings):
    epochs: Count
    start_at_prevalence: bool
    input: Literal["both", "image"] = "both"
    label_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    readout: Annotated[Readout, ADDED] = "pooler"


class RetrievalSettings(TextOptimiserSettings, ContrastSettings):
    epochs: Count


class StudySettings(RunSettings):
    seeds: Annotated[Count, Field(le=MOST_SEEDS)]
    workers: Count | None = None  # the most runs at a time; by default, as many as suit the machine
    # Not stored, since a report must not name an account.
    slurm: Annotated[SlurmSettings, Field(exclude=True)] = SlurmSettings()
    scenarios: Names = Field(default=list(SCENARIOS), min_length=1)
    controls: Names = Field(default=list(CONTROLS))
    control_scenario: str = ""  # the one with the most tasks
    truncate_bag_of_words: bool = False  # to the text that the encoders read
    evaluations: Names = Field(default=[])
    statistics: StatisticsSettings = StatisticsSettings()
    external_patients: ExternalPatients = "ask"
    data: DataSettings = DataSettings()
    model: ModelSettings
    features: FeatureSettings = FeatureSettings()
    split: SplitSettings
    pretrain: PretrainSettings
    finetune: FinetuneSettings
    retrieval: RetrievalSettings
    tasks: dict[str, SerializeAsAny[Objective.Settings]] = Field(default={})  # filled by to_settings

    @field_validator("scenarios")
    @classmethod
    def _known_scenarios(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(map(usual_name, names)))

    @field_validator("controls")
    @classmethod
    def _known_controls(cls, names: list[str]) -> list[str]:
        return sorted(set(map(control_name, names)), key=CONTROLS.index)

    @field_validator("evaluations")
    @classmethod
    def _known_evaluations(cls, names: list[str]) -> list[str]:
        asked = [name.strip().lower() for name in names]
        for name in sorted(set(asked) - set(EVALUATIONS)):
            raise ValueError(f"{did_you_mean(name, EVALUATIONS)} They are {', '.join(EVALUATIONS)}")
        return [name for name in EVALUATIONS if name in asked]

    @field_validator("control_scenario")
    @classmethod
    def _one_of_the_scenarios(cls, name: str, info: ValidationInfo) -> str:
        if name and usual_name(name) not in info.data.get("scenarios", SCENARIOS):
            raise ValueError("It must be one of the study's scenarios")
        return name and usual_name(name)

    @property
    def controlled(self) -> str:
        """The scenario that the controls start from."""
        chosen = dict.fromkeys([*(name for name in SCENARIOS if name in self.scenarios), *self.scenarios])
        return self.control_scenario or max(chosen, key=lambda name: len(scenario_named(name).tasks))

    @property
    def used_tasks(self) -> list[str]:
        return list(dict.fromkeys(task for name in self.scenarios for task in scenario_named(name).tasks))

    def default_of(self, key: str) -> object:
        section, _, name = key.rpartition(".")
        holder = (
            self.tasks[section.removeprefix("tasks.")] if key.startswith("tasks.") else getattr(self, section)
        )
        return type(holder).model_fields[name].default


def takes_list(key: str, catalogue: Catalogue) -> bool:
    """Also for a key that does not exist, which is refused later."""
    section = _task_section([_task_of(key)], catalogue) if key.startswith("tasks.") else StudySettings
    return (field := field_of(section, key)) is None or is_for_list(field)


def to_settings(values: Mapping[str, Any], catalogue: Catalogue) -> StudySettings:
    """Takes dotted keys."""
    of_tasks = {key: value for key, value in values.items() if key.partition(".")[0] == "tasks"}
    others = {key: value for key, value in values.items() if key not in of_tasks}
    settings = build(StudySettings, others)
    for name in settings.scenarios:
        _check_scenario(name, catalogue)
    settings.statistics.check_reference(settings.scenarios)
    catalogue.encoder(settings.model.encoder)
    names = [*OBJECTIVES, *settings.used_tasks, *map(_task_of, of_tasks)]
    section = _task_section(names, catalogue)
    for key, value in of_tasks.items():  # TOML has no tuples
        if (
            isinstance(value, list)
            and (field := field_of(section, key))
            and get_origin(field.annotation) is tuple
        ):
            of_tasks[key] = tuple(value)
    tasks: Any = build(section, of_tasks)
    return settings.model_copy(update={"tasks": dict(tasks.tasks), "controls": _fair_controls(settings)})


def _fair_controls(settings: StudySettings) -> list[str]:
    """Two hide what is already hidden, or all that is left. One run cannot stand for every draw of labels."""
    unfit = [TEXT_ONLY, IMAGE_ONLY] * (settings.finetune.input == "image")
    unfit += [BAG_OF_WORDS, LINEAR_PROBE] * (settings.finetune.label_share < 1)
    return [name for name in settings.controls if name not in unfit]


def _check_scenario(name: str, catalogue: Catalogue) -> None:
    for task in scenario_named(name).tasks:
        try:
            catalogue.task(task)
        except UnknownName as error:
            hint = did_you_mean(name, [*SCENARIOS, *error.known])
            raise RadpairError(
                f'There is no scenario "{name}". {hint} For a task of your own, add --plugin FILE.py.\n'
                f"A scenario is general, random, mlm-text, or tasks joined by +: {', '.join(error.known)}."
            ) from error


def _task_of(key: str) -> str:
    return key.removeprefix("tasks.").partition(".")[0]


def _task_section(names: list[str], catalogue: Catalogue) -> type[Section]:
    def holding(**parts: type[Section]) -> type[Section]:
        fields: Any = {name: (part, Field(default={}, validate_default=True)) for name, part in parts.items()}
        return create_model("Tasks", __base__=Section, **fields)

    return holding(tasks=holding(**{name: catalogue.task(name).kind.Settings for name in names}))
