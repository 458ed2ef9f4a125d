"""Hands a stage's jobs to submitit."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError
from submitit.helpers import clean_env

from radpair.core.errors import RadpairError
from radpair.runs.slurm.cluster import Cluster
from radpair.runs.slurm.job import Job, send
from radpair.runs.slurm.queue import Submission

# sbatch names QOSMaxSubmitJobPerUserLimit, AssocMaxSubmitJobLimit, AssocGrpSubmitJobsLimit and the like.
_SUBMIT_LIMIT = re.compile(r"Submit\w*Limit")


class SubmitLimitError(RadpairError):
    """Slurm rejected an array because too many jobs would be in the queue."""


class Submitter:
    """Each stage waits for the one before it, so the cap on an array is the cap on all."""

    def __init__(self, submission: Submission, cluster: Cluster) -> None:
        self._submission, self._cluster = submission, cluster
        self._needed: list[str] = []  # jobs that must have succeeded
        self._last: list[str] = []
        submission.parcels.mkdir(mode=0o700, parents=True)  # they hold the texts

    def submit(
        self,
        stage: str,
        work: Callable[[Any], None],
        arguments: Sequence[Any],
        cores: int,
        shared: bool = False,
    ) -> list[str]:
        """One array, whose tasks each call `work` with one of the arguments. Returns their ids."""
        if not arguments:
            return []
        submission, parcel = self._submission, self._submission.parcels / f"{stage}.pickle"
        send(work, parcel)
        request = self._cluster.request(cores, shared)
        options = {"requeue": True, **request.pop("additional_parameters", {})}
        after = [f"afterok:{job}" for job in self._needed] + [f"afterany:{job}" for job in self._last]
        if after:
            options |= {"dependency": ",".join(after), "kill-on-invalid-dep": "yes"}
        executor = SlurmExecutor(submission.logs)
        executor.update_parameters(
            job_name=submission.job_name(stage),
            stderr_to_stdout=True,
            wckey=None,
            additional_parameters=options,
            **request,
        )
        warning = self._cluster.warning_seconds
        requires_gpu = bool(self._cluster.gpus) and stage != "report"
        jobs = [Job(parcel, argument, submission.logs, warning, requires_gpu) for argument in arguments]
        try:
            with _without_slurms_variables():
                ids = [job.job_id for job in executor.submit_array(jobs)]
        except (FailedJobError, FailedSubmissionError) as error:
            if _SUBMIT_LIMIT.search(str(error)):
                raise SubmitLimitError(
                    f"Slurm rejected the {stage} jobs, which exceed your limit of submitted jobs:\n"
                    f"{str(error).strip()}\nWait for your other jobs to end, and run the same command again."
                ) from error
            raise RadpairError(
                f"Slurm refused the {stage} jobs:\n{str(error).strip()}\nCorrect the slurm.* settings."
            ) from error
        self._last = [ids[0].partition("_")[0]]
        return ids

    def require_last(self) -> None:
        """If it fails, Slurm cancels all later stages."""
        self._needed, self._last = self._needed + self._last, []


@contextmanager
def _without_slurms_variables() -> Iterator[None]:
    """Slurm's variables would outrank the settings, and the command may itself run in a job."""
    kept = {
        name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SLURM_CLUSTERS"))
    }
    with clean_env():
        os.environ.update(kept)
        yield
