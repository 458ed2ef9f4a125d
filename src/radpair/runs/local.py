"""Does runs on this machine: one after another in this process, or side by side in workers."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial

from radpair.core import stopping
from radpair.core.progress import Advance, note, progress
from radpair.runs.division import gpus_for
from radpair.runs.outcome import Outcomes
from radpair.runs.run import Run, RunFailed
from radpair.runs.worker import Worker
from radpair.runs.workplace import Workplace

Perform = Callable[[Run, Advance], None]


_SECONDS_BETWEEN_LOOKS = 0.2  # for a signal


def execute(runs: Sequence[Run], place: Workplace, workers: int = 1, title: str = "Training") -> None:
    """Start those that are not finished, in the order given.

    A failure stops only the runs that need the failed one, and is raised at the end.
    """
    outcomes = Outcomes(runs, place.folder)
    waiting = outcomes.waiting

    def report(run: Run, steps: int) -> None:
        place.folder.claim.keep()
        advance(steps * run.batch)

    def attempt(run: Run, perform: Perform) -> None:
        stopping.check()
        if outcomes.failures.keys().isdisjoint(run.needs):
            try:
                perform(run, partial(report, run))
            except RunFailed as failure:
                outcomes.ended(run, failure)
            else:
                outcomes.ended(run, None)

    with stopping.deferred(), progress(title, outcomes.work_left) as advance:
        try:
            if (workers := min(workers, len(waiting))) > 1:
                _side_by_side(
                    waiting,
                    attempt,
                    [Worker(waiting, place, gpu) for gpu in gpus_for(place.compute, workers)],
                )
            else:
                for run in waiting:
                    attempt(run, place.perform)
        finally:
            if stopping.asked():
                note("Stopped. The same command goes on from here.")
    outcomes.raise_failures()


def _side_by_side(
    runs: Sequence[Run], attempt: Callable[[Run, Perform], None], workers: list[Worker]
) -> None:
    waiting, idle = {run.name: run for run in runs}, list(workers)
    busy: dict[Future[None], tuple[str, Worker]] = {}
    # On an error the workers stop first, which frees the threads that listen to them.
    with ThreadPoolExecutor(len(workers)) as listeners, ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.kill)
        while (waiting or busy) and not stopping.asked():
            unfinished = {*waiting, *(name for name, _ in busy.values())}
            ready = [name for name, run in waiting.items() if unfinished.isdisjoint(run.needs)]
            for name in ready[: len(idle)]:
                worker = min(idle, key=lambda w: sum(w.gpu == other.gpu for _, other in busy.values()))
                idle.remove(worker)
                busy[listeners.submit(attempt, waiting.pop(name), worker.perform)] = name, worker
            for future in wait(busy, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                if not stopping.asked():
                    future.result()
                idle.append(busy.pop(future)[1])
        if busy:
            note("Writing checkpoints")
            for worker in workers:
                worker.ask_to_stop()
            wait(busy)
