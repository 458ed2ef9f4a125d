import pytest

from radpair.runs.slurm.allocation import allocate_jobs, partition_runs
from radpair.runs.slurm.queue import STAGES


@pytest.mark.parametrize(
    ("task_counts", "max_jobs", "expected"),
    [
        ((32, 1, 8, 260, 1), 20, (4, 1, 8, 6, 1)),
        ((0, 0, 45, 120, 1), 20, (0, 0, 11, 8, 1)),
        ((0, 0, 0, 260, 1), 20, (0, 0, 0, 19, 1)),
        ((2, 1, 3, 4, 1), 20, (2, 1, 3, 4, 1)),
        ((32, 1, 8, 260, 1), 5, (1, 1, 1, 1, 1)),
        ((0, 0, 8, 3000, 1), 5000, (0, 0, 8, 1000, 1)),
    ],
)
def test_job_counts_fill_but_never_exceed_the_limit(task_counts, max_jobs, expected):
    assert tuple(allocate_jobs(dict(zip(STAGES, task_counts, strict=True)), max_jobs).values()) == expected


def test_partitions_balance_cost_and_none_is_empty():
    assert partition_runs({"a": 1, "b": 1, "c": 3, "d": 1}, 2) == [["c"], ["a", "b", "d"]]
    assert partition_runs({"a": 0, "b": 0}, 2) == [["a"], ["b"]]
