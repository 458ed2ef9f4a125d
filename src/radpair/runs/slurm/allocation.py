"""Fits a study into a limited number of Slurm jobs. Each task of an array counts as a job."""

from collections.abc import Mapping

from radpair.runs.slurm.queue import STAGES

_MAX_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize
# The order in which further jobs are assigned: the stages that take longest get the most.
_ASSIGNMENT_ORDER = ("pretrain", "finetune", "pretrain", "features", "finetune", "pretrain")


def allocate_jobs(task_counts: Mapping[str, int], max_jobs: int) -> dict[str, int]:
    """Return each stage's job count: at least one if it has tasks, at most one a task, `max_jobs` in all."""
    job_counts = {stage: min(1, task_counts[stage]) for stage in STAGES}
    for stage in _ASSIGNMENT_ORDER * min(max_jobs, _MAX_ARRAY_SIZE):
        if sum(job_counts.values()) < max_jobs:
            job_counts[stage] = min(job_counts[stage] + 1, task_counts[stage], _MAX_ARRAY_SIZE)
    return job_counts


def partition_runs(costs: Mapping[str, int], job_count: int) -> list[list[str]]:
    """Return the run names of each job. Each run, costliest first, goes to the job with the least load."""
    partitions: list[list[str]] = [[] for _ in range(job_count)]
    loads = [0] * job_count
    for name in sorted(costs, key=costs.__getitem__, reverse=True):
        index = min(range(job_count), key=lambda job: (loads[job], len(partitions[job])))
        partitions[index].append(name)
        loads[index] += costs[name]
    return partitions
