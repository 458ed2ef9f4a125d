"""A process that does runs for its parent.

It is a fresh interpreter, since multiprocessing would either fork torch's threads or run the user's script
again. The two speak in pickles over their private pipes, and a worker ends when those close.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock
from typing import IO, TYPE_CHECKING, cast

from radpair.core import stopping
from radpair.core.errors import RadpairError
from radpair.core.garbage import spare_the_collector
from radpair.core.progress import Advance
from radpair.core.shipping import packed

if TYPE_CHECKING:
    from radpair.runs.run import Run
    from radpair.runs.workplace import Workplace


class Worker:
    """Its process starts with its first run, and again after one that killed it."""

    def __init__(self, runs: Sequence[Run], place: Workplace, gpu: str | None) -> None:
        self.gpu, self._runs, self._place = gpu, {run.name: run for run in runs}, place
        self._process: subprocess.Popen[bytes] | None = None
        self._dismissed, self._starting = False, Lock()

    def perform(self, run: Run, report: Advance) -> None:
        # All runs in one message, so that what they share is sent, and worked out, only once.
        orders = [run.name] if self._process else [(self._runs, self._place), run.name]
        process = self._started()
        try:
            for order in orders:
                _send(order, cast("IO[bytes]", process.stdin))
            while isinstance(reply := pickle.load(cast("IO[bytes]", process.stdout)), int):
                report(reply)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            self._process, status = None, process.wait()
            if self._dismissed or stopping.asked():
                raise stopping.Stopped(signal.SIGTERM) from error
            raise self._place.killed(run, status) from error
        if reply is not None:
            raise reply

    def ask_to_stop(self) -> None:
        with self._starting:
            self._dismissed = True
            if process := self._process:
                process.terminate()

    def kill(self) -> None:
        """A run that this cuts short has not failed."""
        with self._starting:
            self._dismissed = True
            if process := self._process:
                process.kill()
                process.wait()

    def _started(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._dismissed:
                raise stopping.Stopped(signal.SIGTERM)
            gpu = {} if self.gpu is None else {"CUDA_VISIBLE_DEVICES": self.gpu}
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | gpu | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            return self._process


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(packed(message))
    pipe.flush()


def _serve(orders: IO[bytes], replies: IO[bytes]) -> None:
    """Answer each order with its steps, and then with None or an error."""

    def report(steps: int) -> None:
        try:
            _send(steps, replies)
        except BrokenPipeError as error:
            raise stopping.Stopped(signal.SIGTERM) from error

    runs, place = pickle.load(orders)
    while True:
        run, reply = runs[pickle.load(orders)], None
        try:
            with stopping.deferred():
                place.perform(run, report)
        except (RadpairError, OSError) as error:
            reply = error
        _send(reply, replies)


if __name__ == "__main__":
    spare_the_collector()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent deals with Ctrl-C
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), os.fdopen(os.dup(1), "wb") as to_parent:
        os.dup2(2, 1)  # whatever a library prints must not land among the replies
        _serve(sys.stdin.buffer, to_parent)
