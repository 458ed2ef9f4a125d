"""Adds up each task's losses between two entries of the log."""

from collections.abc import Mapping
from typing import NamedTuple

import torch

from radpair.objectives.base import Loss

Sums = Mapping[str, tuple[float, int, int | None]]  # by task: total, count and correct


class LogEntry(NamedTuple):
    step: int
    task: str
    split: str
    loss: float
    accuracy: float | None


class Tally:
    """The sums stay on the device until they are read."""

    def __init__(self, sums: Sums | None = None) -> None:
        self._sums = {
            task: Loss(
                torch.tensor(total, dtype=torch.double), count, None if right is None else torch.tensor(right)
            )
            for task, (total, count, right) in (sums or {}).items()
        }

    @property
    def sums(self) -> Sums:
        return {
            task: (float(s.total), s.count, None if s.correct is None else int(s.correct))
            for task, s in sorted(self._sums.items())
        }

    def add(self, task: str, loss: Loss) -> None:
        total, count, correct = loss.total.detach().double(), loss.count, loss.correct
        if before := self._sums.get(task):
            total, count = total + before.total, count + before.count
            if correct is not None and before.correct is not None:
                correct = correct + before.correct
        self._sums[task] = Loss(total, count, correct)

    def take(self, step: int, split: str) -> list[LogEntry]:
        """The means so far. Starts afresh."""
        sums, self._sums = self.sums, {}
        return [
            LogEntry(step, task, split, total / count, None if correct is None else correct / count)
            for task, (total, count, correct) in sums.items()
            if count
        ]
