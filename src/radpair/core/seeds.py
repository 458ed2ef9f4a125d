"""Named random streams. Drawing from one never moves another, which keeps scenarios paired."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from radpair.core.hashing import hash_value

if TYPE_CHECKING:
    import torch


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(_derive(seed, purpose))


@contextmanager
def torch_stream(seed: int, *purpose: str | int, device: torch.device | None = None) -> Iterator[None]:
    """Point torch's own generator at a stream, and give the caller's state back afterwards."""
    import torch  # slow to import, and splitting needs none of it

    gpus = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.default_generator.manual_seed(_derive(seed, purpose))
        if gpus:
            torch.cuda.manual_seed(_derive(seed, purpose))
        yield


def _derive(seed: int, purpose: tuple[str | int, ...]) -> int:
    return int(hash_value([seed, *purpose])[:15], 16)
