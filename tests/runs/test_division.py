import pytest
import torch

from radpair.core.device import Compute
from radpair.runs.division import LARGE, SMALL, divide, gpus_for, runs_at_once


@pytest.mark.parametrize(
    ("gpus", "cores", "gigabytes", "appetite", "workers", "threads"),
    [
        (0, 2, 16, SMALL, 2, 1),
        (0, 64, 256, SMALL, 64, 1),
        (0, 16, 8, SMALL, 4, 4),
        (0, 64, 256, LARGE, 8, 8),
        (0, 28, 256, LARGE, 3, 9),
        (0, 64, 125, SMALL, 62, 1),
        (0, 2, 8, LARGE, 1, 2),
        (4, 32, 256, LARGE, 4, 8),
        (2, 16, 128, SMALL, 8, 2),
        (4, 2, 8, SMALL, 4, 1),
    ],
)
def test_the_whole_machine_is_used(monkeypatch, gpus, cores, gigabytes, appetite, workers, threads):
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setattr("radpair.runs.division._memory", lambda: gigabytes * 2**30)
    machine = Compute(torch.device("cuda" if gpus else "cpu"), "fp32", cores)
    each, at_once = divide(machine, runs_at_once(machine, appetite), None)
    assert (at_once, each.threads) == (workers, threads)


def test_workers_take_turns_among_the_visible_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, 3")
    assert gpus_for(Compute(torch.device("cuda"), "bf16", 1), 3) == ["5", "3", "5"]


def test_an_allocation_limits_the_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    assert runs_at_once(Compute(torch.device("cpu"), "fp32", 16), SMALL) == 2
