"""Divides a machine among the runs that it does at a time."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import torch

from radpair.core.device import Compute


@dataclass(frozen=True)
class Appetite:
    """What one run makes good use of."""

    threads: int
    runs_per_gpu: int
    gigabytes: int  # of main memory


# A small model's operations are too short to share well among threads, or to keep a GPU busy.
SMALL = Appetite(threads=1, runs_per_gpu=4, gigabytes=2)
LARGE = Appetite(threads=8, runs_per_gpu=1, gigabytes=12)


def runs_at_once(machine: Compute, appetite: Appetite) -> int:
    fitting = max(1, _memory() // (appetite.gigabytes * 2**30))
    if machine.device.type == "cpu":
        return max(1, min(machine.threads // appetite.threads, fitting))
    gpus = torch.cuda.device_count()
    return gpus * max(1, min(appetite.runs_per_gpu, machine.threads // gpus, fitting // gpus))


def divide(machine: Compute, most: int, threads: int | None) -> tuple[Compute, int]:
    """What each run gets, and how many run at a time. `threads` are those of a folder's finished runs."""
    each = replace(machine, threads=threads or max(1, machine.threads // most))
    return each, most if machine.device.type == "cuda" else max(1, min(most, machine.threads // each.threads))


def gpus_for(compute: Compute, workers: int) -> list[str | None]:
    """Each worker's CUDA_VISIBLE_DEVICES, from among this process's own."""
    if compute.device.type != "cuda":
        return [None] * workers
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(count)))
    return [names[worker % count].strip() for worker in range(workers)]


def _memory() -> int:
    """In bytes. A Slurm job or a container may have less than its machine."""
    limits = [psutil.virtual_memory().total]
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        limits.append(megabytes * 2**20)
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
