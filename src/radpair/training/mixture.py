"""Which of several tasks a step trains, and how much each counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from radpair.core.seeds import stream

Combine = Literal["draw", "sum"]


@dataclass(frozen=True)
class Mixture:
    combine: Combine = "draw"
    weights: Mapping[str, float] = field(default_factory=dict)  # 1 for a task that is not named

    def shares(self, tasks: Sequence[str]) -> dict[str, float]:
        """Of the steps that train each task."""
        weights = {task: self.weights.get(task, 1.0) for task in tasks}
        return {
            task: 1.0 if self.combine == "sum" else weights[task] / sum(weights.values()) for task in tasks
        }

    def at(self, step: int, tasks: Sequence[str], seed: int) -> dict[str, float]:
        """The factor on each loss of this step. A weight is such a factor, or else the odds of a draw."""
        if self.combine == "sum":
            return {task: self.weights.get(task, 1.0) for task in tasks}
        odds = list(self.shares(tasks).values())
        return {tasks[stream(seed, "task", step).choice(len(tasks), p=odds if np.ptp(odds) else None)]: 1.0}


EVEN_DRAWS = Mixture()
