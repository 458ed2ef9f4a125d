"""The pretraining study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from radpair.api.arguments import (
    DEFAULT_EXECUTOR,
    DEFAULT_RECIPE,
    PathLike,
    Plugins,
    as_path,
    as_paths,
    as_recipe,
    catalogue_of,
)
from radpair.core.errors import RadpairError

if TYPE_CHECKING:
    from radpair.studies.pretext.analysis.results import StudyResult
    from radpair.studies.pretext.estimate import Estimate


@overload
def study(
    data: PathLike,
    out: PathLike,
    *,
    external: PathLike | Sequence[PathLike] = ...,
    recipe: PathLike = ...,
    settings: Mapping[str, Any] | None = ...,
    columns: Mapping[str, str] | None = ...,
    plugins: Plugins = ...,
    executor: str = ...,
    dry_run: Literal[False] = ...,
) -> StudyResult: ...
@overload
def study(
    data: PathLike,
    out: PathLike,
    *,
    external: PathLike | Sequence[PathLike] = ...,
    recipe: PathLike = ...,
    settings: Mapping[str, Any] | None = ...,
    columns: Mapping[str, str] | None = ...,
    plugins: Plugins = ...,
    executor: str = ...,
    dry_run: bool,
) -> StudyResult | Estimate: ...
def study(
    data: PathLike,
    out: PathLike,
    *,
    external: PathLike | Sequence[PathLike] = (),
    recipe: PathLike = DEFAULT_RECIPE,
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    plugins: Plugins = (),
    executor: str = DEFAULT_EXECUTOR,
    dry_run: bool = False,
) -> StudyResult | Estimate:
    """Pretrain, fine-tune and test every scenario, and write the tables and the report into `out`.

    `recipe` is quick, laptop, paper or a TOML file, and `settings` changes it: {"pretrain.steps": 500}.
    A list of values is a sweep. `plugins` are your own tasks, encoders and extractors, as files or classes.
    `executor` is local or slurm. Finished runs are skipped, and others go on from their checkpoints.
    With `dry_run`, nothing is written to `out`, and the result is an estimate for this machine.
    """
    from radpair.reporting.study.writing import withdraw_report, write_report
    from radpair.studies.pretext.applicability import check_local_settings
    from radpair.studies.pretext.study import Reporter, Study

    if executor not in {"local", "slurm"}:
        raise RadpairError(f'There is no executor "{executor}". Use local or slurm.')
    checked = Study(
        as_path(data),
        as_paths(external),
        columns or {},
        as_path(out),
        as_recipe(recipe),
        settings or {},
        catalogue_of(plugins),
        Reporter(write_report, withdraw_report),
        executor == "slurm" and not dry_run,
    )
    if dry_run:
        from radpair.studies.pretext.estimate import estimate

        return estimate(checked)
    if cluster := checked.cluster:
        from radpair.studies.pretext.on_slurm import run_on_slurm

        return checked.reported(lambda: run_on_slurm(checked, cluster))
    check_local_settings(settings or {})
    return checked.run()


def report(folder: PathLike, *, settings: Mapping[str, Any] | None = None) -> StudyResult:
    """Rebuild a study's tables, figures and page from its stored predictions, also while it runs.

    The `settings` are statistics.against and statistics.resamples.
    """
    from radpair.reporting.study.writing import write_report
    from radpair.runs.folder import OutputFolder
    from radpair.studies.pretext.analysis.settings import statistics_of

    found = OutputFolder.existing(as_path(folder))
    if found.job != "study":
        raise RadpairError(
            f"{found.path} holds the results of radpair {found.job}, whose pages need the data.\n"
            "Run that command again: it trains nothing that is finished."
            if found.job
            else f"{found.path} has no runs yet, so there is nothing to report."
        )
    return write_report(found, statistics_of(found.manifest["settings"], settings or {}), rebuild=True)


def check_plugin(plugin: PathLike | type) -> None:
    """Raise a RadpairError unless a class, or each one in a file, has sound shapes and gradients, and gives
    the same result for the same seed. It needs no data and no download."""
    from radpair.components.check import check

    for found in catalogue_of(plugin).plugins.values():
        check(found)
