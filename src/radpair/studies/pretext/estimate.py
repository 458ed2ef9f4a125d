"""A dry run: the runs that a study needs, with time and disk from a few timed steps."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import pandas as pd

from radpair.core.blame import blaming
from radpair.core.device import Compute
from radpair.core.heap import reusing_memory
from radpair.core.progress import note
from radpair.core.seeds import stream
from radpair.datasets.pairs import Pairs
from radpair.extraction.extract import Extractor
from radpair.images.file_facts import digests_of
from radpair.models.examples import PairExamples
from radpair.studies.pretext.bag_of_words import BagOfWords
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.downstream import Downstream
from radpair.studies.pretext.finetuning import FineTuning
from radpair.studies.pretext.finished import outdated_runs
from radpair.studies.pretext.linear_probe import LinearProbe
from radpair.studies.pretext.linear_retrieval import LinearRetrieval
from radpair.studies.pretext.plan import StudyRun
from radpair.studies.pretext.pretraining import Pretraining
from radpair.studies.pretext.setup import Setup
from radpair.studies.pretext.study import Study
from radpair.training.loop import Trainer

_SAMPLE = 128
_TIMED_BATCHES = 2  # a thread
_SECONDS_PER_TIMING = 1.5
_LINEAR_SECONDS_PER_PAIR = 0.001
_BYTES_PER_PREDICTION = 20  # about 10 in Parquet, and each file is kept twice


@dataclass(frozen=True)
class Estimate:
    runs: pd.DataFrame  # run, steps, finished, and the seconds and bytes that it still needs
    workers: int  # runs at a time
    images_to_extract: int
    feature_seconds: float
    feature_bytes: int  # in the cache, not the study's folder

    @property
    def seconds(self) -> float:
        seconds = self.runs["seconds"]
        return self.feature_seconds + float(max(seconds.sum() / self.workers, seconds.max()))

    @property
    def folder_bytes(self) -> int:
        return int(self.runs["bytes"].sum())


class _Timing(NamedTuple):
    step: float
    evaluated_example: float
    weight_bytes: int


def estimate(study: Study) -> Estimate:
    """Extracts only a sample, unless the folder has results, which only the whole data can vouch for.
    Region files are imported whole, since only that shows which pairs they cover."""
    extractor = study.regions if isinstance(study.regions, Extractor) else None
    whole = study.folder.finished_specs() or not extractor
    plan = study.plan(study.with_features) if whole else study.outline()
    setup, outdated = plan.setup, {run.name for run in outdated_runs(plan, study.folder)}
    pairs = setup.data.internal
    size = max(_SAMPLE, *(run.batch for run in plan.runs if isinstance(run, Pretraining | Downstream)))
    sample = study.with_features(pairs.select(stream(0, "dry run").permutation(len(pairs)) < size))
    waiting = sum(_waiting(table, study) for table in (pairs, *setup.data.external.values()) if extractor)
    note("Timing a few steps")
    costs, rows = _Costs(sample), []
    with study.compute.fixed_threads(), reusing_memory():
        for run in plan.runs:
            finished = study.folder.is_finished(run) and run.name not in outdated
            with blaming(run.plugins):
                rows.append((run.name, run.steps, finished, *((0.0, 0) if finished else costs.of(run))))
    feature_seconds = waiting * _seconds_per_image(extractor, sample) if extractor and waiting else 0.0
    image_bytes = sum(part.nbytes for part in study.store.read(sample.table["digest"].tolist()[:1]))
    table = pd.DataFrame(rows, columns=["run", "steps", "finished", "seconds", "bytes"])
    return Estimate(table, study.workers, waiting, feature_seconds, waiting * image_bytes)


class _Costs:
    """Times each kind of step once."""

    def __init__(self, sample: Pairs) -> None:
        self._sample = StudyData(sample.with_columns(split="pretrain"), {})
        self._timings: dict[object, _Timing] = {}

    def of(self, run: StudyRun) -> tuple[float, int]:
        """Seconds and bytes."""
        data, settings = run.setup.data, run.setup.settings
        valid, tests = data.split_sizes["valid"], data.test_sets.values()
        if isinstance(run, Pretraining):
            timings = {task: self._task(run, task) for task in run.scenario.tasks}
            training = run.steps * sum(
                timings[task].step * n for task, n in run.mixture.shares(run.scenario.tasks).items()
            )
            validation = (
                (settings.pretrain.validations + 1)
                * valid
                * sum(own.evaluated_example for own in timings.values())
            )
            return training + validation, timings[run.scenario.tasks[0]].weight_bytes
        answers = sum(2 * len(pairs) if run.stage == "retrieval" else pairs.labels.size for pairs in tests)
        predictions = answers * _BYTES_PER_PREDICTION
        if isinstance(run, LinearRetrieval | LinearProbe):
            return len(data.internal) * _LINEAR_SECONDS_PER_PAIR, predictions
        if isinstance(run, BagOfWords):
            started = time.perf_counter()
            next(run.candidates(lambda _: None))
            return run.steps * (time.perf_counter() - started) / 2, predictions  # the first is the slowest
        own = run.optimiser
        if (key := (settings.model, own, run.spec.get("control"))) not in self._timings:
            setup, sample = self._on_sample(run.setup)
            encoder = setup.starting_encoder(run.pretraining.scenario, run.pretraining.seed)
            self._timings[key] = _time(run.trainer(encoder, sample)[0])
        step, per_example, weights = self._timings[key]
        evaluated = (own.epochs + 1) * valid + sum(map(len, tests))
        kept = weights if isinstance(run, FineTuning) and run.keeps_weights else 0
        return run.steps * step + evaluated * per_example, predictions + kept

    def _task(self, run: Pretraining, task: str) -> _Timing:
        alone, settings = replace(run.scenario, name=task, tasks=(task,)), run.setup.settings
        if (
            key := (settings.model, settings.pretrain.batch, settings.pretrain.batch_parts, alone)
        ) not in self._timings:
            setup, sample = self._on_sample(run.setup)
            self._timings[key] = _time(Pretraining(setup, alone, run.seed).trainer(sample)[0])
        return self._timings[key]

    def _on_sample(self, setup: Setup) -> tuple[Setup, PairExamples]:
        corpus = replace(setup.corpus, data=self._sample)
        return replace(setup, corpus=corpus), corpus.examples(self._sample.internal)


def _time(trainer: Trainer) -> _Timing:
    steps = cycle(range(trainer.steps))
    step = _typical_seconds(lambda: trainer.step(next(steps)), trainer.compute)
    started = time.perf_counter()
    trainer.validate(trainer.examples, step=0)
    per_example = (time.perf_counter() - started) / len(trainer.examples)
    return _Timing(step, per_example, sum(weight.nbytes for weight in trainer.model.parameters()))


def _waiting(pairs: Pairs, study: Study) -> int:
    known = digests_of(pairs).remembered()
    return sum(known.get(path, b"").hex() not in study.store for path in pairs.table["image"].unique())


def _seconds_per_image(extractor: Extractor, sample: Pairs) -> float:
    count = extractor.batch_size * extractor.compute.threads * _TIMED_BATCHES
    paths = list(islice(cycle(sample.table["image"]), count))
    return _typical_seconds(lambda: list(extractor.extract(paths)), extractor.compute) / count


def _typical_seconds(work: Callable[[], object], compute: Compute) -> float:
    """The first half of the calls only warms up."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < _SECONDS_PER_TIMING:
        started = time.perf_counter()
        work()
        compute.wait()
        times.append(time.perf_counter() - started)
    return statistics.median(times[len(times) // 2 :])
