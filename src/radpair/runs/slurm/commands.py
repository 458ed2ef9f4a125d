"""Slurm's own commands. submitit would ask sacct, which many clusters lack."""

import os
import shutil
import subprocess

from radpair.core.errors import RadpairError

_PATIENCE = 120  # seconds
_FILTERS = ("SQUEUE_", "SINFO_", "SCANCEL_")  # a user's defaults, which would hide jobs


class SlurmFailed(RadpairError):
    pass


def ask(command: str, *arguments: str) -> list[str]:
    """The lines of its answer."""
    if not shutil.which(command):
        raise SlurmFailed(f"This machine has no {command}.\nRun this on a login node of the Slurm cluster.")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
    try:
        done = subprocess.run(
            [command, *arguments], capture_output=True, text=True, timeout=_PATIENCE, env=plain
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmFailed(f"{command} gave no answer in {_PATIENCE} s.\nTry again later.") from error
    if done.returncode:
        cause = (done.stderr.strip() or f"status {done.returncode}").splitlines()[-1].rstrip(".")
        raise SlurmFailed(f"{command} failed: {cause}.\nCheck that Slurm answers, and try again.")
    return done.stdout.splitlines()
