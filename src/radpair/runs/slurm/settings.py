"""What each job asks Slurm for."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from radpair.core.settings import Count, Section


def minutes_of(time: object) -> object:
    """Takes Slurm's spellings, and leaves any other for the caller to refuse."""
    if isinstance(time, datetime.time):  # as TOML reads 04:00:00
        time = time.isoformat()
    if not (isinstance(time, str) and (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time))):
        return time
    days, numbers = found[1], list(map(int, found[2].split(":")))
    hours, minutes, seconds = [*[0] * (not days and len(numbers) < 3), *numbers, 0, 0][:3]
    return (int(days or 0) * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)


def _checked_minutes(time: object) -> object:
    if isinstance(minutes := minutes_of(time), str):
        raise ValueError("Give minutes, or a time as Slurm writes it, such as 4:00:00 or 1-12:00:00")
    return minutes


def _megabytes(memory: object) -> object:
    if memory is None:
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])B?", str(memory).upper())):
        raise ValueError("Give it a unit, as in 32G or 500M")
    return math.ceil(float(found[1]) * 1024 ** "MGT".index(found[2]))


Name = Annotated[str, BeforeValidator(str), Field(pattern=r"^[\w.,@+-]*$")]  # an account may be a number
Option = Annotated[str, Field(pattern=r"^(--)?[a-z][a-z-]*(=[^\n\r]+)?$")]


class SlurmSettings(Section):
    """Those left out are chosen to suit the partition."""

    partition: Name = ""
    account: Name = ""
    time: Annotated[Count | None, BeforeValidator(_checked_minutes)] = None  # of a job, in minutes
    memory: Annotated[Count | None, BeforeValidator(_megabytes)] = None  # of a process, in megabytes
    gpus: Annotated[int, Field(ge=0)] | None = None  # on each node of a pretraining; other jobs get one
    gpu_type: Name = ""
    nodes: Count = 1  # of a pretraining
    processes: Count | None = None  # on each node of a pretraining; one for each GPU
    parallel: Count = 32  # the most jobs at a time
    max_jobs: Annotated[int, Field(ge=5)] = 20  # in the queue, pending ones too; five stages need one each
    options: Annotated[  # any others of sbatch's
        Sequence[Option], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = ()
