"""Claims, by which one process at a time works on something.

A claim is a file whose holder keeps touching it. The system's own locks would be simpler, but several
cluster file systems honour them only within a node.
"""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import psutil
from filelock import SoftFileLease, Timeout

from radpair.core.errors import Fatal, RadpairError
from radpair.core.progress import note

# Of silence, after which another machine's claim is taken over. A dead process here loses it at once.
LEASE_SECONDS = 30.0

_TOUCHES_PER_LEASE = 15
_SECONDS_PER_TRY = 0.25


class Taken(RadpairError):
    pass


class Lost(Fatal):
    pass


class Claim:
    def __init__(self, path: Path) -> None:
        self._path, self._confirmed, self._looking = path, 0.0, Lock()
        self._lease = SoftFileLease(
            path,
            lease_duration=LEASE_SECONDS,
            heartbeat_interval=LEASE_SECONDS / _TOUCHES_PER_LEASE,
            thread_local=False,
        )

    def __reduce__(self) -> tuple[type[Claim], tuple[Path]]:
        """Another process does not hold it."""
        return Claim, (self._path,)

    @contextmanager
    def when_free(self, purpose: str, check: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Wait for any other holder. `purpose` completes "another radpair process that is"."""
        if not self._take():
            note(f"Waiting for another radpair process that is {purpose}")
            while not self._take():
                check()
        with self._holding():
            yield

    @contextmanager
    def or_refuse(self, refusal: str) -> Iterator[None]:
        """Wait only until any other holder shows that it lives. That needs no agreement of clocks."""
        first = self._touched()
        while not self._take():
            if (now := self._touched()) and first and now != first:
                raise Taken(refusal)
            first = first or now
        with self._holding():
            yield

    def keep(self) -> None:
        """Call it before each change. A suspended process, or a file system that hung, can lose a claim."""
        with self._looking:
            if (
                not self._lease.token
                or abs(time.time() - self._confirmed) < LEASE_SECONDS / _TOUCHES_PER_LEASE
            ):
                return
            is_ours = bool((owner := self._lease.owner) and owner.token == self._lease.token)
            if is_ours and self._lease.compromise:  # nobody came, but the touching has ended
                self._lease.release()
                is_ours = self._take()
            if not is_ours:
                raise Lost(
                    f"Another radpair process took over {self._path} while this one did not answer.\n"
                    "This one has stopped. Finished work is kept."
                )
            self._confirmed = time.time()

    def is_held(self) -> bool:
        """By anyone. It only looks."""
        if not (owner := self._lease.owner):
            return False
        if owner.hostname.partition("?")[0] == socket.gethostname() and not psutil.pid_exists(owner.pid):
            return False
        return time.time() - self._touched() < 2 * LEASE_SECONDS

    def _take(self) -> bool:
        with suppress(Timeout):
            self._lease.acquire(timeout=_SECONDS_PER_TRY)
            return True
        return False

    @contextmanager
    def _holding(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._lease.release()

    def _touched(self) -> float:
        try:
            with self._path.open("rb"):  # opening it makes NFS ask the server
                return self._path.stat().st_mtime
        except FileNotFoundError:
            return 0
