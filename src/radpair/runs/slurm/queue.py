"""The jobs that a folder has in Slurm's queue. They are found by name, so none can be missed."""

import shutil
import time
import uuid
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from radpair.core.errors import RadpairError, counted
from radpair.core.files import write_json
from radpair.core.progress import note
from radpair.runs.folder import OutputFolder, read_json
from radpair.runs.slurm.commands import SlurmFailed, ask
from radpair.runs.states import QueuedJob, Status

FORMAT_VERSION = 1
STAGES = ("features", "plan", "pretrain", "finetune", "report")

_SECONDS_TO_END = 120
_RECORD = "jobs.json"
_FORMAT = "%i|%j|%T|%M|%R"  # a job's id, name, state, time, and node or reason


@dataclass
class Submission:
    """It is stored before the first job is submitted, and again after the last."""

    folder: str  # a copy of the folder has no jobs
    request: str  # the hash of the data and the settings
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    is_whole: bool = False
    jobs: dict[str, str] = field(default_factory=dict)  # by run, and that of the plan
    work: dict[str, tuple[int, int]] = field(default_factory=dict)  # by run: steps, and examples a step
    needs: dict[str, list[str]] = field(default_factory=dict)  # by run
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, folder: OutputFolder) -> Submission | None:
        """The last, unless it is known to have ended."""
        try:
            found = cls(**read_json(folder.slurm / _RECORD, *cls.__dataclass_fields__))
            return found if folder.path.samefile(found.folder) else None
        except FileNotFoundError:
            return None

    def save(self) -> None:
        write_json(self.logs.parent / _RECORD, asdict(self))

    @property
    def logs(self) -> Path:
        return Path(self.folder) / "slurm" / self.token

    @property
    def parcels(self) -> Path:
        """For what the jobs are handed."""
        return self.logs / "parcels"

    @property
    def plan(self) -> Path:
        """The parcel of the runs."""
        return self.parcels / "runs.pickle"

    @property
    def planned(self) -> Path:
        """A mark that the data and the finished runs have passed every check."""
        return self.logs / "planned"

    @property
    def cancelled(self) -> Path:
        return self.logs / "cancelled"

    def job_name(self, stage: str) -> str:
        return f"radpair-{stage}-{self.token}"

    def queued(self) -> list[QueuedJob]:
        """In the order of the stages. Each task of an array counts as a job."""
        stages = {self.job_name(stage): stage for stage in STAGES}
        names = ",".join(stages)
        lines = ask("squeue", "--noheader", "--all", "--array", f"--name={names}", f"--format={_FORMAT}")
        runs = defaultdict(list)
        for run in self.work:
            runs[self.jobs.get(run)].append(run)
        jobs = [
            QueuedJob(job, stages[name], state, elapsed, where, _summarize_runs(runs[job]))
            for job, name, state, elapsed, where in (line.split("|", 4) for line in lines)
        ]
        return sorted(jobs, key=lambda job: STAGES.index(job.stage))

    def cancel(self) -> int:
        """Returns once they have gone, so that the next command does not take them for its own."""
        if jobs := [queued.job for queued in self.queued()]:
            self.cancelled.touch()
        # The last stage goes first, or it would start when the one before it goes.
        for array in dict.fromkeys(job.partition("_")[0] for job in reversed(jobs)):
            ask("scancel", "--quiet", array)
        deadline = time.monotonic() + _SECONDS_TO_END
        while self.queued() and time.monotonic() < deadline:
            time.sleep(1)
        return len(jobs)

    def close(self) -> None:
        """Once no job is left. The logs stay."""
        record = self.logs.parent / _RECORD
        if record.exists() and read_json(record, "token")["token"] == self.token:
            record.unlink()
        shutil.rmtree(self.parcels, ignore_errors=True)


def _summarize_runs(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else "".join(names)


def jobs_of(folder: OutputFolder) -> list[QueuedJob]:
    if not (submission := Submission.of(folder)):
        return []
    try:
        return submission.queued()
    except SlurmFailed as error:
        raise SlurmFailed(
            f"{folder.path} may have jobs in Slurm's queue. {error} "
            f"If they have all ended, you can instead remove {folder.slurm}."
        ) from error


def with_queue(status: Status, folder: OutputFolder) -> Status:
    try:
        return replace(status, queue=jobs_of(folder))
    except SlurmFailed as error:
        note(str(error))
        return status


def refuse_if_queued(folder: OutputFolder, remedy: str) -> None:
    if count := len(jobs_of(folder)):
        raise RadpairError(
            f"{folder.path} has {counted(count, 'job')} in Slurm's queue.\n"
            f"{remedy}, or end them with radpair cancel {folder.path}."
        )
