"""What surrounds the work of every job: signals, requeuing, and leaving word of an error."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from radpair.core import stopping
from radpair.core.errors import RadpairError, first_line
from radpair.core.files import DiskFull, atomic, write_text
from radpair.core.garbage import spare_the_collector
from radpair.core.progress import note
from radpair.core.shipping import packed
from radpair.runs.slurm.commands import SlurmFailed, ask

MOST_REQUEUES = 200


def send(value: object, parcel: Path) -> None:
    try:
        contents = packed(value)
    except (TypeError, pickle.PicklingError) as error:  # tasks and encoders are tried as they load
        raise RadpairError(
            f"The extractor cannot be sent to a job: {first_line(error)}.\n"
            "Make that object in __init__, and not in the class or at the top of the file."
        ) from error
    with atomic(parcel) as partial:
        partial.write_bytes(contents)


def receive(parcel: Path) -> Any:
    return pickle.loads(parcel.read_bytes())


def complaint_of(job: str, logs: Path) -> Path:
    """For the message of the error that ended it."""
    return logs / f"{job}_error.txt"


@dataclass(frozen=True)
class Job:
    """It is small, and its work comes in a parcel, so that it answers signals before torch has loaded."""

    parcel: Path  # holds a function
    argument: Any
    logs: Path
    warning_seconds: int
    requires_gpu: bool
    search_path: tuple[str, ...] = field(default_factory=lambda: tuple(sys.path))  # for plug-ins' imports

    def __call__(self) -> None:
        def leave(number: int, _: FrameType | None) -> None:
            if not leaving.is_set():
                leaving.set()
                raise SystemExit(128 + number)

        spare_the_collector()
        leaving = threading.Event()
        threading.Thread(target=self._requeue_in_time, daemon=True).start()
        with stopping.handling(leave):
            try:
                self._work()
            except SystemExit:
                leaving.set()
                if _leads():  # the others end in peace, or srun would kill the leader first
                    _requeue()
                    raise

    def checkpoint(self) -> Any:
        """For submitit, should a warning come before the work has begun."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def _work(self) -> None:
        try:
            if int(os.environ.get("SLURM_RESTART_COUNT", 0)) > MOST_REQUEUES:
                raise RadpairError(f"Its job was requeued {MOST_REQUEUES} times.\nRaise slurm.time.")
            if self.requires_gpu:  # the login node could not check this node's driver and GPUs
                from radpair.core.cuda import check_cuda

                check_cuda()
            sys.path += [folder for folder in self.search_path if folder not in sys.path]
            work: Callable[[Any], None] = receive(self.parcel)
            work(self.argument)
        except Exception as error:
            with suppress(DiskFull):
                write_text(
                    complaint_of(_job_id(), self.logs),
                    str(error) if isinstance(error, RadpairError) else first_line(error),
                )
            raise

    def _requeue_in_time(self) -> None:
        """Should the work find no place to stop. Slurm itself does not requeue a job that ran out of time."""
        while not stopping.asked():
            time.sleep(1)
        time.sleep(0.75 * self.warning_seconds)
        if _leads():
            _requeue()


def _leads() -> bool:
    return os.environ.get("SLURM_PROCID", "0") == "0"


def _job_id() -> str:
    """With the task's number, since the last task's own id stands for its whole array."""
    array, task = (os.environ.get(f"SLURM_ARRAY_{part}_ID") for part in ("JOB", "TASK"))
    return f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]


def _requeue() -> None:
    """A job that Slurm has cancelled or requeued gets a signal too, but no longer counts as running."""
    job = _job_id()
    try:
        if ask("squeue", "--noheader", f"--jobs={job}", "--format=%T") == ["RUNNING"]:
            note(f"Requeuing job {job}")
            ask("scontrol", "requeue", job)
    except SlurmFailed as error:
        note(str(error))
