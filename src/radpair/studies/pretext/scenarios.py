"""The ways to get an encoder that a study compares."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    name: str
    tasks: tuple[str, ...] = ()
    regions: bool = True  # in pretraining; fine-tuning always has them
    pretrained_start: bool = True


PAPERS_TASKS = ("mlm", "mfr", "itm")

_TASK_SETS = ("mlm+mfr+itm", "mlm+mfr", "mlm+itm", "mfr+itm", "mlm", "mfr", "itm")

# The paper's. Any other set of tasks is a scenario too.
SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        *(Scenario(name, tuple(name.split("+"))) for name in _TASK_SETS),
        Scenario("mlm-text", ("mlm",), regions=False),
        Scenario("general"),
        Scenario("random", pretrained_start=False),
    )
}


CONTROLS = BAG_OF_WORDS, LINEAR_PROBE, TEXT_ONLY, IMAGE_ONLY, SHUFFLED_IMAGE = (
    "control:bag-of-words",
    "control:linear-probe",
    "control:text-only",
    "control:image-only",
    "control:shuffled-image",
)


LINEAR = "control:linear"  # of retrieval
UNSEEDED = BAG_OF_WORDS, LINEAR_PROBE, LINEAR


def scenario_named(name: str) -> Scenario:
    return SCENARIOS.get(name) or Scenario(name, tuple(name.split("+")))


def as_file_name(control: str) -> str:
    return control.replace(":", "-")  # Windows has no colon in a name


def control_name(name: str) -> str:
    """With or without its prefix."""
    full = "control:" + name.strip().lower().removeprefix("control:")
    if full not in CONTROLS:
        raise ValueError(f'There is no control "{name}". They are {", ".join(CONTROLS)}')
    return full


def usual_name(name: str) -> str:
    """A scenario's name as the tables spell it. Its tasks may come in any order and letter case."""
    if name.startswith("control:"):
        raise ValueError(f'"{name}" is not a scenario. The setting controls chooses the controls')
    parts = [part.strip() for part in name.lower().split("+")]
    if len(set(parts)) < len(parts):
        raise ValueError(f'"{name}" names a task twice. Raise its weight instead')
    return "+".join(
        [*(task for task in PAPERS_TASKS if task in parts), *sorted(set(parts) - set(PAPERS_TASKS))]
    )
