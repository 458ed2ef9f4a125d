"""The training loop, for any model, tasks and examples."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.progress import Advance
from radpair.core.seeds import stream, torch_stream
from radpair.core.stopping import Stopped
from radpair.core.team import ALONE, Team
from radpair.core.threads import map_ahead
from radpair.core.transfer import pinned
from radpair.objectives.base import Loss
from radpair.training.checkpoints import Checkpoints, State
from radpair.training.mixture import EVEN_DRAWS, Mixture
from radpair.training.optimiser import OptimiserSettings, make_optimiser, moments_of, restore_moments
from radpair.training.order import rows_at
from radpair.training.tally import LogEntry, Tally

EVALUATION_BATCH = 64

_MOST_STEPS_UNCHECKED = 100


class Examples(Protocol):
    def __len__(self) -> int: ...

    def batch(self, rows: NDArray[np.intp]) -> Any: ...


class Task(Protocol):
    """A module with these two methods, such as an Objective."""

    def prepare(self, batch: Any, rng: np.random.Generator, /) -> Any: ...

    def loss(self, model: Any, batch: Any, /) -> Loss: ...


class Diverged(RadpairError):
    def __init__(self, step: int) -> None:
        super().__init__(f"The loss had turned NaN or infinite by step {step:,}.")


class NothingToPredict(RadpairError):
    def __init__(self, task: str) -> None:
        super().__init__(f"The task {task} finds nothing to predict in the validation split.")


class _Everything(nn.ModuleList):
    """The model, and then the tasks with their heads."""

    def forward(self, task: Task, batch: Any) -> Loss:
        return task.loss(self[0], batch)


class Trainer:
    def __init__(
        self,
        model: nn.Module,
        tasks: Mapping[str, Task],
        examples: Examples,
        settings: OptimiserSettings,
        steps: int,
        seed: int,
        compute: Compute,
        mixture: Mixture = EVEN_DRAWS,
        team: Team = ALONE,
        augment: Callable[[Any, np.random.Generator], Any] | None = None,
    ) -> None:
        """In a team, every process gets the whole batch and its loss. The model divides the work.

        `augment` transforms each training batch, before any task sees it.
        """
        self.mixture, self._augment = mixture, augment
        self.model, self.tasks, self.examples = model, tasks, examples
        self.settings, self.steps, self.seed, self.compute = settings, steps, seed, compute
        heads = cast("list[nn.Module]", list(tasks.values()))
        self.everything = _Everything([model, *heads]).to(compute.device).train()
        self._device = next(self.everything.parameters()).device
        self.optimiser = make_optimiser(self.everything, settings)
        self.tally, self.done, self.log = Tally(), 0, list[LogEntry]()
        self.kept: dict[str, Tensor] = {}  # what else the caller needs back from a checkpoint
        self._checkpoints: Checkpoints | None = None
        self._loss: nn.Module = self.everything
        if team.size > 1:  # a step leaves the heads of the other tasks unused
            self._loss = DistributedDataParallel(self.everything, find_unused_parameters=True)

    def resume(self, checkpoints: Checkpoints) -> None:
        """Go on from the newest, and add to them. The step settles the schedule, the batch and all chance."""
        self._checkpoints = checkpoints
        if state := checkpoints.newest():
            parts: dict[str, dict[str, Tensor]] = {"weights": {}, "moments": {}, "kept": {}}
            for key, tensor in state.tensors.items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor
            self.everything.load_state_dict(parts["weights"])
            restore_moments(self.optimiser, parts["moments"])
            self.done, self.kept, self.tally = state.step, parts["kept"], Tally(state.notes["tally"])
            self.log = [LogEntry(*entry) for entry in state.notes["log"]]

    def fit(self, valid: Examples, validations: int, advance: Advance) -> list[LogEntry]:
        """Train to the end. Validation comes before the first step, then `validations` times."""
        validated = {entry.step for entry in self.log if entry.split == "valid"}
        stops = {math.ceil(self.steps * n / validations) for n in range(validations + 1)}
        for stop in sorted(stops - validated):
            self.train_until(stop, advance)
            with self._saved_if_stopped():
                self.log += self.validate(valid, stop, advance)
            for task in sorted(self.tasks.keys() - {entry.task for entry in self.log}):
                raise NothingToPredict(task)
        return self.log

    def train_until(self, stop: int, advance: Advance) -> None:
        """Go on from the steps done so far. A thread reads ahead, so that no step waits for the disk."""
        batches = map_ahead(self._batch_at, range(self.done, stop), threads=1)
        with self._saved_if_stopped(), closing(batches):
            for batch in batches:
                self._update(self.done, batch)
                self.done += 1
                # Reading a loss makes a GPU wait, so not at every step.
                if self.done == stop or self.done % _MOST_STEPS_UNCHECKED == 0:
                    self.log += _finite(self.tally.take(self.done, "train"))
                if self._checkpoints:
                    self._checkpoints.save_if_due(self._state)
                advance(1)

    def step(self, step: int) -> None:
        """One by itself, for timing."""
        self._update(step, self._batch_at(step))

    def _batch_at(self, step: int) -> Any:
        size = len(self.examples)
        batch = self.examples.batch(rows_at(step, size, min(self.settings.batch, size), self.seed))
        if self._augment:
            batch = self._augment(batch, stream(self.seed, "augmentation", step))
        if self._device.type != "cuda":
            return batch
        with torch.cuda.device(self._device):  # a new thread would start on the first GPU
            return pinned(batch)

    def _update(self, step: int, batch: Any) -> None:
        """Draw the tasks, and update the weights once."""
        with torch_stream(self.seed, "dropout", step, device=self.compute.device):
            for name, factor in self.mixture.at(step, list(self.tasks), self.seed).items():
                prepared = self.tasks[name].prepare(batch, stream(self.seed, "corruption", name, step))
                with self.compute.autocast():
                    loss = self._loss(self.tasks[name], prepared)
                if loss.count:
                    (loss.total / (loss.count / factor)).backward()
                    self.tally.add(name, loss)
        for group in self.optimiser.param_groups:
            group["lr"] = group["factor"] * self.settings.rate_at(step, self.steps)
        self.optimiser.step()
        self.optimiser.zero_grad()

    @torch.no_grad()
    def validate(self, valid: Examples, step: int, advance: Advance = lambda _: None) -> list[LogEntry]:
        """Every task on the whole split, corrupted the same way at every step and in every run."""
        tally = Tally()
        self.everything.eval()
        with self.compute.autocast():
            for number, rows in enumerate(in_batches(stream(0, "validation").permutation(len(valid)))):
                batch = valid.batch(rows)
                for name, task in self.tasks.items():
                    prepared = task.prepare(batch, stream(0, "validation", name, number))
                    tally.add(name, task.loss(self.model, prepared))
                advance(0)
        self.everything.train()
        return _finite(tally.take(step, "valid"))

    @contextmanager
    def _saved_if_stopped(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            if self._checkpoints and self.done:
                self._checkpoints.save_before_stop(self._state)
            raise

    def _state(self) -> State:
        parts = {
            "weights": self.everything.state_dict(),
            "moments": moments_of(self.optimiser),
            "kept": self.kept,
        }
        tensors = {f"{part}/{name}": tensor for part, own in parts.items() for name, tensor in own.items()}
        return State(self.done, tensors, {"log": self.log, "tally": self.tally.sums})


def in_batches(rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    return iter(np.array_split(rows, math.ceil(len(rows) / EVALUATION_BATCH)))


def _finite(entries: list[LogEntry]) -> list[LogEntry]:
    for entry in entries:
        if not math.isfinite(entry.loss):
            raise Diverged(entry.step)
    return entries
