"""The 2 x 2 x 2 design: what adding each task does, and how the tasks interact."""

import math
from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from radpair.metrics.inference import Inference
from radpair.studies.pretext.analysis.comparisons import METRICS
from radpair.studies.pretext.analysis.measure import Measure, table_of_tests, withhold_unless_repeated
from radpair.studies.pretext.analysis.scores import Scores
from radpair.studies.pretext.scenarios import PAPERS_TASKS, SCENARIOS

DESIGN = [name for name, scenario in SCENARIOS.items() if scenario.regions and scenario.pretrained_start]


def task_effects(test_sets: Mapping[str, Scores]) -> pd.DataFrame:
    """Empty unless the study has all eight scenarios of the design."""
    rows = [
        (name, metric, effect, *inference)
        for name, scores in test_sets.items()
        if set(DESIGN) <= set(scores.places)
        for metric, kind in METRICS.items()
        for effect, inference in compute_effects(scores.measure(*kind)).items()
    ]
    return table_of_tests(rows, ["test_set", "metric"], ["effect"])


def compute_effects(measure: Measure) -> dict[str, Inference]:
    """The main effects and the interactions, by name."""
    return {
        " x ".join(tasks): withhold_unless_repeated(measure.contrast(_weights(tasks)), measure.places)
        for size in (1, 2, 3)
        for tasks in combinations(PAPERS_TASKS, size)
    }


def _weights(tasks: tuple[str, ...]) -> dict[str, float]:
    """A difference, or a difference of differences, averaged over the settings of the other tasks."""
    return {
        name: math.prod(1 if task in SCENARIOS[name].tasks else -1 for task in tasks)
        / 2 ** (len(PAPERS_TASKS) - len(tasks))
        for name in DESIGN
    }
