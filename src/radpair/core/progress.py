"""Notes and progress, on standard error: a bar in a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

Advance = Callable[[int], None]

_SECONDS_BETWEEN_LINES = 10


def note(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # in one piece, since threads write too


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(title: str, total: int, shown: bool = True) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    if not shown:
        yield lambda _: None
        return
    with (_bar if sys.stderr.isatty() else _plain_lines)(title, total) as advance:
        yield advance


@contextmanager
def _bar(title: str, total: int) -> Iterator[Advance]:
    name = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn("line"), name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def _plain_lines(title: str, total: int) -> Iterator[Advance]:
    """A thread writes them, so that a long piece of work is no silence."""
    pace, ended = Pace(total), Event()

    def write() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LINES):
            if news := pace.news():
                note(f"{title}: {news}")

    (writer := Thread(target=write, daemon=True)).start()
    try:
        yield pace.advance
    finally:
        ended.set()
        writer.join()


class Pace:
    def __init__(self, total: int) -> None:
        self._total, self._started = total, time.monotonic()
        self._first = self._last = (0, self._started)  # the amount done, and when
        self._told, self._idle_turns, self._patience = 0, 0, 1

    def advance(self, amount: int) -> None:
        if amount:
            last = min(self._last[0] + amount, self._total), time.monotonic()
            if not self._first[0]:  # what comes before, such as a worker's start, says nothing of the pace
                self._first = last
            self._last = last

    def news(self) -> str:
        """With no progress it speaks ever more rarely, since a job can wait in a queue for days."""
        if (done := self._last[0]) != self._told:
            self._told, self._idle_turns, self._patience = done, 0, max(self._idle_turns // 4, 1)
            return self._state()
        self._idle_turns += 1
        if self._idle_turns < self._patience:
            return ""
        self._patience *= 2
        return self._state()

    def _state(self) -> str:
        (done, last), (first_done, first) = self._last, self._first
        so_far = duration(time.monotonic() - self._started)
        if not self._total:  # as for a download of unknown size
            return f"{so_far} so far"
        if not first_done < done < self._total:
            return f"{done / self._total:.0%} after {so_far}"
        left = (last - first) * (self._total - done) / (done - first_done)
        return f"{done / self._total:.0%}, about {duration(left)} left"
