"""Does runs with the processes that torchrun started, on one machine or several."""

from collections.abc import Sequence
from contextlib import suppress

from radpair.core import stopping
from radpair.core.progress import Advance, note, progress
from radpair.core.team import ALONE, Team
from radpair.runs.outcome import Outcomes, ending, summary
from radpair.runs.run import Run, RunFailed
from radpair.runs.workplace import RunCrashed, Workplace


def execute(runs: Sequence[Run], place: Workplace, team: Team) -> None:
    """All train each run that can be shared. The others are then dealt out, one to a process."""
    names = team.told(lambda: {run.name for run in Outcomes(runs, place.folder).waiting})
    shared = [run for run in runs if run.name in names and run.is_shareable]
    own = [run for run in runs if run.name in names and not run.is_shareable][team.rank :: team.size]
    failures: dict[str, RunFailed] = {}

    def attempt(run: Run, advance: Advance) -> None:
        def report(steps: int) -> None:
            place.folder.claim.keep()
            advance(steps * run.batch)

        try:
            place.perform(run, report, team if run.is_shareable else ALONE)
        except RunFailed as failure:
            if run.is_shareable and isinstance(failure, RunCrashed):
                raise  # the others may be waiting for this process, so torchrun must end them
            failures[run.name] = failure
        if team.leads or not run.is_shareable:
            note(ending(run, failures.get(run.name), place.folder))

    work = sum(run.steps * run.batch for run in (*shared, *own))
    with stopping.deferred(), progress("Training", work, shown=team.leads) as advance:
        for run in shared:
            attempt(run, advance)
        team.gathered(None)  # the leader has published
        with suppress(stopping.Stopped):  # an early end would have the others killed before their checkpoints
            for run in own:
                stopping.check()
                if failures.keys().isdisjoint(run.needs):
                    attempt(run, advance)
        messages = team.gathered({name: str(failure) for name, failure in failures.items()})
    if failed := {name: message for told in messages for name, message in told.items()}:
        raise summary(failed, blocked=sum(bool(failed.keys() & run.needs) for run in runs))
