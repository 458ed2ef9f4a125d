"""Turns a signal into a request to stop, so that training can first write a checkpoint."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Slurm warns with SIGUSR1 or SIGUSR2. Windows has neither.
_SIGNALS = [s for s in signal.Signals if s.name in {"SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2"}]

_received: list[int] = []


class Stopped(BaseException):
    """No failure, so `except Exception` lets it pass."""

    def __init__(self, number: int) -> None:
        self.number = number


def asked() -> int:
    """The signal that asked for a stop, or 0."""
    return _received[0] if _received else 0


def check() -> None:
    if number := asked():
        raise Stopped(number)


@contextmanager
def deferred() -> Iterator[None]:
    """In the block, a signal is only noted. It takes effect at a `check`, or at the block's end, as a
    KeyboardInterrupt or an exit. A second Ctrl-C does not wait."""

    def remember(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in _received:
            raise KeyboardInterrupt
        _received.append(number)

    try:
        with handling(remember):
            yield
        check()
    except Stopped as stop:
        raise KeyboardInterrupt if stop.number == signal.SIGINT else SystemExit(128 + stop.number) from None
    finally:
        _received.clear()


@contextmanager
def handling(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """A signal that is ignored stays so. Only the main thread can have handlers."""
    is_main = threading.current_thread() is threading.main_thread()
    heard = [s for s in _SIGNALS if is_main and signal.getsignal(s) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in heard}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)
