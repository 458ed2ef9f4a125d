"""Decodes compressed DICOM files in other processes.

GDCM aborts its whole process on some damaged files, writes to standard error, and holds Python's lock while
it works. In a process of its own, none of that matters.
"""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
from numpy.typing import NDArray

from radpair.images.dicom import decode_dicom
from radpair.images.limits import UnreadableImage


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        if self._answer() is not True:
            raise RuntimeError(f"{sys.executable} -m {__name__} did not start")

    def decode(self, path: Path) -> object:
        assert self._process.stdin
        pickle.dump(path.absolute(), self._process.stdin)
        self._process.stdin.flush()
        return self._answer()

    def close(self) -> None:
        self._process.communicate()

    def _answer(self) -> object:
        """None if the process has died."""
        assert self._process.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._process.stdout)
        self.close()
        return None


_idle: SimpleQueue[_Worker] = SimpleQueue()


def decode_apart(path: Path) -> NDArray[np.uint8]:
    try:
        worker = _idle.get_nowait()
    except Empty:
        worker = _Worker()
    if (answer := worker.decode(path)) is not None:
        _idle.put(worker)
    if not isinstance(answer, np.ndarray):
        raise UnreadableImage(answer or "its compressed DICOM data is damaged")
    return answer


@atexit.register
def _close_all() -> None:
    while not _idle.empty():
        _idle.get().close()


def _serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing a decoder prints joins the answers
    answer: object = True
    with suppress(EOFError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            try:
                answer = decode_dicom(pickle.load(sys.stdin.buffer))
            except UnreadableImage as problem:
                answer = str(problem)


if __name__ == "__main__":
    _serve()
