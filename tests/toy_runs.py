"""Runs that only leave marks. Workers import them, so they cannot live in a test's module."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from radpair import RadpairError
from radpair.core.device import Compute, ComputeSettings
from radpair.core.stopping import Stopped
from radpair.runs import local
from radpair.runs.folder import OutputFolder
from radpair.runs.run import Run, RunDiverged
from radpair.runs.workplace import Workplace


@dataclass(frozen=True)
class Toy(Run):
    stage, steps, batch = "toy", 1, 1

    label: str
    marks: Path
    meets: str = ""  # the run that must be under way before this one ends
    fate: str = ""
    needs: tuple = ()

    @property
    def title(self):
        return self.label

    @property
    def spec(self):
        return {"label": self.label}

    def execute(self, attempt):
        print("Stray output must do no harm.", flush=True)
        finished = attempt.folder.parents[3].glob("runs/toy/*")
        (attempt.folder / "seen").write_text(" ".join(path.name for path in finished))
        with FileLock(self.marks / f"{self.label}.lock"):
            (self.marks / self.label).touch()
            if self.meets:
                wait_for(self.marks / self.meets)
            if self.fate == "error":
                raise RadpairError("It went wrong")
            if self.fate == "diverged":
                raise RunDiverged("It turned NaN")
            if self.fate == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fate == "bug":
                raise KeyError("a bug")
            try:
                while self.fate == "endless":
                    attempt.advance(0)
                    time.sleep(0.05)
            except Stopped:
                (self.marks / f"{self.label} stopped").touch()
                raise


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.05)


def execute(runs, folder, workers=2):
    local.execute(
        runs, Workplace(OutputFolder(folder, "toy"), Compute.choose(ComputeSettings(threads=1)), 10), workers
    )
