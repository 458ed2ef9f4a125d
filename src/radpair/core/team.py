"""The processes that train one model together, as torchrun or Slurm started them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

import torch
from torch import Tensor, distributed

from radpair.core.errors import RadpairError

_PATIENCE = timedelta(days=30)  # the others wait while the leader extracts features


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    talk: Any = None  # a group on the CPU, so that a word between them makes no GPU wait

    @classmethod
    @contextmanager
    def joined(cls, device: torch.device) -> Iterator[Team]:
        """From torch's environment variables. Without them, a process is a team of one."""
        if started_as()[1] == 1:
            yield ALONE
            return
        if device.type == "cuda":
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        yield cls(*started_as(), distributed.new_group(backend="gloo", timeout=_PATIENCE))
        distributed.destroy_process_group()  # not after an error, when it could wait for the others

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def told[Value](self, find: Callable[[], Value]) -> Value:
        """Only the leader calls `find`. All get its answer, or its refusal."""
        if self.size == 1:
            return find()
        answer: list[Any] = [None]
        try:
            answer = [find() if self.leads else None]
        except RadpairError as error:
            answer = [error]
        distributed.broadcast_object_list(answer, src=0, group=self.talk)
        if isinstance(answer[0], RadpairError):
            raise answer[0]
        return cast("Value", answer[0])

    def gathered[Value](self, own: Value) -> list[Value]:
        """Everyone's, so each also waits for all the others."""
        values = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, own, group=self.talk)
        return values

    def highest(self, number: int) -> int:
        if self.size == 1:
            return number
        held = torch.tensor(number)
        distributed.all_reduce(held, distributed.ReduceOp.MAX, group=self.talk)
        return int(held)

    def summed(self, own: Tensor) -> Tensor:
        """For a sum from which every process goes on to the same loss."""
        return _Summed.apply(own, self.size)


ALONE = Team()


def started_as() -> tuple[int, int]:
    """This process's rank, and the size of its team."""
    if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def processes_here() -> int:
    """Of a team, on this machine. 0 without a team."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if started_as()[1] > 1 else 0


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Tensor, size: int) -> Tensor:
        context.size = size
        total = own.clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * context.size, None  # DistributedDataParallel averages what must add up
