"""What every training task provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from numpy.random import Generator
from pydantic import Field
from torch import Tensor, nn

from radpair.core.settings import Section
from radpair.models.batch import Batch
from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.sizes import Sizes


@dataclass(frozen=True)
class Loss:
    """Sums and their count, not means, so that the parts of a batch or a split add up."""

    total: Tensor
    count: int
    correct: Tensor | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", int(self.count))  # a plug-in may give a mask's sum


class Objective(nn.Module, ABC):
    """A task and its head. The training loop knows nothing else about it."""

    name: ClassVar[str]  # in scenarios and settings
    needs_region_classes: ClassVar[bool] = False

    class Settings(Section):
        weight: Annotated[float, Field(gt=0)] = 1.0  # among the tasks of a scenario

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        self.settings: Any = settings
        self.sizes = sizes

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take over a head that came with the starting weights. Most tasks have none."""

    def constant_loss(self, batch: Batch) -> float | None:
        """For a prepared batch, the mean loss of the best answer that ignores its input."""
        return None

    @abstractmethod
    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        """Corrupt the whole batch and attach the targets. All of the task's chance comes from `rng`."""

    @abstractmethod
    def loss(self, encoder: JointEncoder, batch: Batch) -> Loss:
        """Score a prepared batch."""


def constant_loss_of(task: Objective, prepared: Batch) -> float:
    """NaN where the task gives none."""
    loss = task.constant_loss(prepared)
    if not isinstance(loss, float | int | Tensor | None):
        raise TypeError(f"constant_loss must return a number, not a {type(loss).__name__}")
    return float("nan" if loss is None else loss)
