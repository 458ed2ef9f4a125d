"""Work on threads, a bounded distance ahead of its use, so that memory does not grow with its amount."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

_AHEAD_PER_THREAD = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
    """The results, in order."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _AHEAD_PER_THREAD * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
