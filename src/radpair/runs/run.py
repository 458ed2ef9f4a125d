"""A unit of work."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from radpair.core.errors import RadpairError
from radpair.core.hashing import hash_value
from radpair.core.progress import Advance

if TYPE_CHECKING:  # they import torch, and the status needs none of it
    from radpair.core.team import Team
    from radpair.training.checkpoints import Checkpoints


class RunFailed(RadpairError):
    """It says nothing of the other runs, so they go on."""


class RunDiverged(RunFailed):
    """A run's numbers turned NaN."""


@dataclass(frozen=True)
class Attempt:
    """What a run works with."""

    folder: Path  # empty, for the results; of a team, only the leader writes there
    advance: Advance  # takes steps, and raises Stopped after a signal
    checkpoints: Checkpoints
    team: Team


class Run(ABC):
    """A pure function of its `spec`: all the settings, data hashes and seeds that its results depend on."""

    stage: ClassVar[str]
    is_shareable: ClassVar[bool] = False  # whether several processes can train it together

    @property
    def name(self) -> str:
        """Its place in the output folder, such as finetune/mlm_p0_s3."""
        return f"{self.stage}/{self.title}"

    @property
    @abstractmethod
    def title(self) -> str:
        """Its name in tables."""

    @property
    @abstractmethod
    def spec(self) -> Mapping[str, Any]: ...

    @property
    def identity(self) -> str:
        return hash_value(self.spec)

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    @abstractmethod
    def batch(self) -> int:
        """Examples a step, by which progress is weighed."""

    @property
    def needs(self) -> tuple[str, ...]:
        """The names of the runs whose files it reads."""
        return ()

    @property
    def plugins(self) -> list[str]:
        """The names of those whose code it runs."""
        return []

    @property
    def batch_parts(self) -> int | None:
        """Where it has that setting."""
        return None

    @property
    def memory_advice(self) -> str:
        if self.batch_parts is None:
            return "Use a machine with more memory, or a smaller batch and another --out."
        return (
            f"Use --set {self.stage}.batch_parts={2 * self.batch_parts}, which adds up a batch's gradients "
            "in parts, or fewer runs at a time, as in --set workers=1."
        )

    @abstractmethod
    def execute(self, attempt: Attempt) -> None:
        """Write the results, and report each step."""
