"""A study as Slurm jobs: features, the plan, pretrainings, fine-tunings, and the report."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from radpair.core import stopping
from radpair.core.errors import RadpairError, counted
from radpair.core.hashing import hash_value
from radpair.core.memo import stamp
from radpair.core.progress import note, progress
from radpair.core.team import Team
from radpair.extraction.importer import Importer
from radpair.extraction.share import Share
from radpair.runs import states
from radpair.runs.run import Run, RunFailed
from radpair.runs.slurm.allocation import allocate_jobs, partition_runs
from radpair.runs.slurm.cluster import Cluster
from radpair.runs.slurm.job import receive, send
from radpair.runs.slurm.queue import Submission, jobs_of, refuse_if_queued
from radpair.runs.slurm.submitting import SubmitLimitError, Submitter
from radpair.runs.slurm.waiting import raise_failures, wait_for
from radpair.runs.workplace import RunCrashed
from radpair.studies.pretext.analysis.results import NothingToReport
from radpair.studies.pretext.shares import count_shares, extract_share, has_features
from radpair.studies.pretext.study import Study


def run_on_slurm(study: Study, cluster: Cluster) -> None:
    """Submit what is missing, or find the jobs that already do it, and wait for them."""
    folder, request = study.folder, _request_of(study)
    if "%" in str(folder.path.absolute()):
        raise RadpairError(f"Slurm would change the % in {folder.path.absolute()}.\nChoose another --out.")
    submission = Submission.of(folder)
    if submission and submission.is_whole and (count := len(jobs_of(folder))):
        if submission.request != request:
            refuse_if_queued(folder, "They have other data or settings. Wait for them")
        note(f"Found {counted(count, 'job')} in Slurm's queue, so nothing is submitted.")
    else:
        with folder.locked():
            submission = _submit(study, cluster, request)
    if submission:
        wait_for(submission, folder)
        with folder.locked(patient=True):
            try:
                if submission.planned.exists():
                    study.conclude()
                raise_failures(submission, folder)
            finally:
                submission.close()


def _request_of(study: Study) -> str:
    """A hash of all that the results depend on, for which no image is opened."""
    settings = [
        variant.settings.model_dump(mode="json", exclude={"threads", "workers"})
        for variant in study.design.variants
    ]
    parts = [getattr(study.settings, stage).batch_parts for stage in ("pretrain", "finetune", "retrieval")]
    models = [start.identity for start in study.starts.values()]
    plugins = {name: plugin.source for name, plugin in study.catalogue.plugins.items()}
    files = study.regions.files if isinstance(study.regions, Importer) else []
    tables = {}
    for name, pairs in {"": study.data.internal, **study.data.external}.items():
        tables[name] = [pairs.table[["id", "patient", "text", "split"]].to_csv(), pairs.labels.to_csv()]
        files = [*files, *(pairs.table["image"] if study.settings.features.needs_images else ())]
    stamps = [stamp(file).partition("|")[2] for file in files]  # without the path, which has many spellings
    return hash_value([settings, parts, models, plugins, study.store.identity, tables, stamps])


def _submit(study: Study, cluster: Cluster, request: str) -> Submission | None:
    folder = study.folder
    if last := Submission.of(folder):
        if last.is_whole:
            refuse_if_queued(folder, "Run this command again to wait for them")
        last.cancel()  # those of a command that was killed while it submitted
        last.close()
    is_ready = has_features(study)
    runs: Sequence[Run] = study.prepare() if is_ready else study.outline().runs
    # Until the images are read, no finished run is sure. The plan's job refuses it, or sets it aside.
    waiting = [
        run for run in runs if not folder.is_finished(run) or (not is_ready and study.catalogue.plugins)
    ]
    if is_ready and not waiting:
        study.conclude()
        return None
    pretraining_count = sum(run.is_shareable for run in waiting)
    task_counts = {
        "features": 0 if is_ready else min(count_shares(study), cluster.settings.parallel),
        "plan": 0 if is_ready else 1,
        "pretrain": pretraining_count,
        "finetune": len(waiting) - pretraining_count,
        "report": 1,
    }
    job_counts = allocate_jobs(task_counts, cluster.settings.max_jobs)
    while True:
        try:
            return _submit_jobs(study, cluster, request, waiting, job_counts)
        except SubmitLimitError:  # the limit is lower than slurm.max_jobs, or other jobs count towards it
            if max(job_counts.values()) == 1:
                raise
            job_counts = allocate_jobs(task_counts, sum(job_counts.values()) * 3 // 4)
            note(f"Slurm's submit limit was exceeded. Retrying with {sum(job_counts.values())} jobs.")


def _submit_jobs(
    study: Study, cluster: Cluster, request: str, waiting: Sequence[Run], job_counts: Mapping[str, int]
) -> Submission:
    """Submit every stage, or leave no job in the queue."""
    folder = study.folder
    submission = Submission(str(folder.path.resolve()), request)
    for run in waiting:
        states.forget_failure(folder, run.name)
        submission.work[run.name], submission.needs[run.name] = (run.steps, run.batch), list(run.needs)
    submitter = Submitter(submission, cluster)
    submission.save()
    try:
        with stopping.deferred():
            _submit_stages(study, cluster, submitter, submission, waiting, job_counts)
            submission.is_whole = True
            submission.save()
    except Exception:
        submission.cancel()
        submission.close()
        raise
    note(f"Submitted the jobs, with {counted(len(waiting), 'run')} to do. The logs are in {submission.logs}.")
    return submission


def _submit_stages(
    study: Study,
    cluster: Cluster,
    submitter: Submitter,
    submission: Submission,
    runs: Sequence[Run],
    job_counts: Mapping[str, int],
) -> None:
    if not job_counts["plan"]:
        _hand_over(study, runs, submission)
    else:
        count, cores = job_counts["features"], cluster.image_cores
        shares = [Share(number, count) for number in range(count)]
        submitter.submit("features", partial(extract_share, study, cores), shares, cores)
        [submission.jobs["plan"]] = submitter.submit("plan", partial(_plan, study), [submission], cores)
        submitter.require_last()
    for stage, shared in (("pretrain", True), ("finetune", False)):
        costs = {run.name: run.steps * run.batch for run in runs if run.is_shareable == shared}
        lots = partition_runs(costs, job_counts[stage])
        jobs = submitter.submit(
            stage, partial(_perform, submission.plan), lots, study.compute.threads, shared
        )
        submission.jobs |= {name: job for job, lot in zip(jobs, lots, strict=True) for name in lot}
    submitter.submit("report", partial(_report, study), [submission], study.compute.threads)


def _plan(study: Study, submission: Submission) -> None:
    with study.folder.locked(patient=True):
        _hand_over(study, study.prepare(), submission)


def _hand_over(study: Study, runs: Sequence[Run], submission: Submission) -> None:
    """The jobs get the data, the weights and the plug-ins as they are now, whatever becomes of the files."""
    send((study.workplace, [run for run in runs if run.name in submission.work]), submission.plan)
    submission.planned.touch()


def _perform(parcel: Path, names: Sequence[str]) -> None:
    place, runs = receive(parcel)
    if int(os.environ.get("SLURM_NTASKS", 1)) > 1:
        from submitit.helpers import TorchDistributedEnvironment

        TorchDistributedEnvironment().export(set_cuda_visible_devices=False, overwrite=True)
    failures = []
    with Team.joined(place.compute.device) as team, stopping.deferred():
        for run in (run for run in runs if run.name in names):
            if not all(place.folder.record(name) for name in run.needs if name in {r.name for r in runs}):
                note(f"{run.name} is left out, since the run that it needs has not finished.")
                continue
            left = run.steps - states.checkpointed(place.folder, run.name, run.identity)
            try:
                with progress(run.name, left, shown=team.leads) as advance:
                    place.perform(run, advance, team)
            except RunFailed as failure:
                if team.size > 1 and isinstance(failure, RunCrashed):
                    raise
                failures.append(failure)
    if failures:
        raise failures[0]


def _report(study: Study, submission: Submission) -> None:
    with study.folder.locked(patient=True), suppress(NothingToReport):
        study.conclude()
        study.write_report()
    shutil.rmtree(submission.parcels)
