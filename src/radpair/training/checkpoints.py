"""The newest states of one unfinished training, on disk."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from xxhash import xxh3_64

from radpair.core.checkpoint_names import checkpoint_file, steps_by_file
from radpair.core.files import DiskFull, atomic
from radpair.core.progress import note
from radpair.core.team import ALONE, Team

FORMAT_VERSION = 1

_KEPT = 2  # so that a damaged one costs one interval, and not the run


class State(NamedTuple):
    step: int
    tensors: Mapping[str, Tensor]
    notes: Mapping[str, Any]  # anything that JSON holds


class Checkpoints:
    """Those of a run with another identity are neither read nor removed."""

    def __init__(self, folder: Path, identity: str, minutes: float, team: Team = ALONE) -> None:
        self._folder, self._identity, self._seconds, self._team = folder, identity, 60 * minutes, team
        self._last = time.monotonic()

    def newest(self) -> State | None:
        """The newest that is whole."""
        return self._team.told(self._newest)

    def save_if_due(self, state: Callable[[], State]) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self._save(state)

    def save_before_stop(self, state: Callable[[], State]) -> None:
        self._save(state)
        self._team.gathered(None)  # one process's end would have the leader killed

    def _save(self, state: Callable[[], State]) -> None:
        if not self._team.leads:
            return
        step, tensors, notes = state()
        # Copies, since safetensors refuses tied weights.
        own = {
            name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        header = json.dumps({"format_version": FORMAT_VERSION, "step": step, "notes": notes})
        try:
            with atomic(checkpoint_file(self._folder, self._identity, step)) as partial:
                save_file(own, partial, {"radpair": header, "checksum": self._checksum(header, own)})
        except DiskFull:  # room may come back before the run ends
            note(f"The disk is full, so {self._folder} has no checkpoint of step {step:,}. Make room.")
        for old in self._files()[_KEPT:]:
            old.unlink()
        self._last = time.monotonic()

    def _newest(self) -> State | None:
        for file in self._files():
            try:
                state = self._read(file)
            except SafetensorError, ValueError:
                note(f"{file} is damaged. The steps that it held will be done again.")
                file.unlink()
            else:
                note(f"Resuming {self._folder.name} at step {state.step:,}")
                return state
        return None

    def _read(self, file: Path) -> State:
        with safe_open(file, "pt") as stored:
            about = stored.metadata() or {}
            # Copies, since the file will be removed while they are in use.
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
        if about.get("checksum") != self._checksum(about.get("radpair", ""), tensors):
            raise ValueError
        header = json.loads(about["radpair"])
        return State(header["step"], tensors, header["notes"])

    def _files(self) -> list[Path]:
        """The newest comes first."""
        steps = steps_by_file(self._folder, self._identity)
        return sorted(steps, key=steps.__getitem__, reverse=True)

    def _checksum(self, header: str, tensors: Mapping[str, Tensor]) -> str:
        digest = xxh3_64(f"{self._identity}{header}".encode())
        for name, tensor in sorted(tensors.items()):
            digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()
