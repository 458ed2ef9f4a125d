"""All of a study's numbers, from whichever of its runs are finished."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.settings import flatten
from radpair.runs.folder import OutputFolder, read_json, read_run_file
from radpair.runs.states import Status, read_status
from radpair.studies.pretext.analysis import comparisons, spreads, summary
from radpair.studies.pretext.analysis.answer import Answer, build_answer
from radpair.studies.pretext.analysis.effects import task_effects
from radpair.studies.pretext.analysis.flags import find_flags
from radpair.studies.pretext.analysis.measure import Places, has_several_pretrainings
from radpair.studies.pretext.analysis.retrieval import RetrievalResult, analyse_retrieval
from radpair.studies.pretext.analysis.scores import score_runs
from radpair.studies.pretext.analysis.settings import StatisticsSettings
from radpair.studies.pretext.analysis.variants import (
    Variants,
    compare_with_default,
    compare_within,
    effects_within,
    get_image_only_runs,
    locate_runs,
)
from radpair.studies.pretext.names import (
    AVERAGE,
    AVERAGES,
    CASES_FILE,
    CHOSEN_FILE,
    DEFAULT,
    INTERNAL,
    LOG_FILE,
    REPORT_FILE,
)
from radpair.studies.pretext.outputs import predictions_of
from radpair.studies.pretext.recipe import get_directory_recipes
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, CONTROLS, LINEAR_PROBE, UNSEEDED, as_file_name

# Each is an attribute of the result, and the CSV file of that name.
_FRAMES = (
    "answer", "results", "summary", "comparisons", "controls", "delong", "effects", "seed_spread",
    "label_spread", "label_spread_mlm", "external_drop", "flags", "losses",
)  # fmt: skip
_VARIANT_FRAMES = ("variant_comparisons", "variant_changes", "variant_effects")
_RETRIEVAL_FRAMES = ("results", "summary", "comparisons", "changes", "validation")
_RUN_COLUMNS = ["run", "stage", "scenario", "variant"]
_LOG_COLUMNS = ["step", "task", "split", "loss", "accuracy", "constant_loss"]


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    manifest: dict[str, Any]
    status: Status
    statistics: StatisticsSettings
    variants: Variants
    retrieval: RetrievalResult | None
    primary: Answer
    bag_of_words: dict[str, Any]  # the model that validation chose
    linear_probe: dict[str, Any]  # likewise
    averages: pd.DataFrame  # like `results`, with each run's two averages in place of its labels
    curves: pd.DataFrame
    results: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    controls: pd.DataFrame
    delong: pd.DataFrame
    effects: pd.DataFrame
    seed_spread: pd.DataFrame
    label_spread: pd.DataFrame
    label_spread_mlm: pd.DataFrame
    external_drop: pd.DataFrame
    flags: pd.DataFrame
    losses: pd.DataFrame
    variant_comparisons: pd.DataFrame
    variant_changes: pd.DataFrame
    variant_effects: pd.DataFrame

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """By the names of their files. Those of variants and retrieval are there only if they have rows."""
        optional = {name: getattr(self, name) for name in _VARIANT_FRAMES}
        if self.retrieval:
            optional |= {f"retrieval_{name}": getattr(self.retrieval, name) for name in _RETRIEVAL_FRAMES}
        always = {name: getattr(self, name) for name in _FRAMES}
        return always | {name: frame for name, frame in optional.items() if len(frame)}

    @property
    def answer(self) -> pd.DataFrame:
        return self.primary.table

    @property
    def places(self) -> Places:
        return self.variants[DEFAULT]

    @cached_property
    def default_summary(self) -> pd.DataFrame:
        return self.summary[self.summary["variant"] == DEFAULT]

    @property
    def has_repeated_pretraining(self) -> bool:
        """In every variant, since an unfinished one may have only the first pretraining's runs."""
        return all(map(has_several_pretrainings, self.variants.values()))

    def get_macro_aurocs(self, test_set: str, variant: str) -> pd.Series[float]:
        """By scenario or control."""
        table = self.summary
        rows = (table["variant"] == variant) & (table["test_set"] == test_set) & (table["label"] == AVERAGE)
        return table[rows].set_index("scenario")["mean"]

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE

    @property
    def scenarios(self) -> list[str]:
        """Those with a finished run."""
        return [name for name in self.places if name not in CONTROLS]

    @property
    def reference(self) -> str | None:
        return self.statistics.reference(self.manifest["settings"]["scenarios"])

    @property
    def test_sets(self) -> dict[str, dict[str, Any]]:
        """What the manifest says of each."""
        internal = self.manifest["data"]["internal"]
        return {INTERNAL: internal | internal["splits"]["test"], **self.manifest["data"]["external"]}

    @property
    def is_quick(self) -> bool:
        """A manifest of format version 2 does not name its recipe, so there the settings identify it."""
        quick, settings = get_directory_recipes(self.manifest)["quick"], flatten(self.manifest["settings"])
        is_short = [settings[key] <= quick[key] for key in ("pretrain.steps", "finetune.epochs")]
        return (
            self.manifest["recipe"] == "quick" and any(is_short)
            if "recipe" in self.manifest
            else all(is_short)
        )

    @property
    def is_synthetic(self) -> bool:
        return any(about["synthetic"] for about in self.test_sets.values())


class NothingToReport(RadpairError):
    pass


def analyse(folder: OutputFolder, statistics: StatisticsSettings) -> StudyResult:
    manifest, status = folder.manifest, read_status(folder)
    done = status.runs.query("state == 'done'")["run"].tolist()
    classifiers = [run for run in done if run.startswith("finetune/")]
    if not any(folder.record(run)["spec"]["variant"] == DEFAULT for run in classifiers):
        which = " of its default variant" if classifiers else ""
        raise NothingToReport(
            f"{folder.path} has no finished fine-tuning{which} yet, so there is nothing to report.\n"
            f"See radpair status {folder.path}."
        )
    predictions = [predictions_of(folder, run) for run in classifiers]
    runs, test_sets = score_runs(predictions, folder.path / CASES_FILE, statistics.resamples)
    variants, losses = locate_runs(runs, manifest), _losses(folder, done)
    test_sets = {name: replace(scores, places=variants[DEFAULT]) for name, scores in test_sets.items()}
    places, pairs = variants[DEFAULT], statistics.family(manifest["settings"]["scenarios"])
    family = [pair for pair in pairs if set(pair) <= set(places)]
    others = {name: own for name, own in variants.items() if name != DEFAULT}
    measures, about = comparisons.auc_measures(test_sets), ["test_set", "metric"]
    retrievals = [run for run in done if run.startswith("retrieval/")]
    by_run = summary.by_run(runs, test_sets)
    is_average = by_run["label"].isin(AVERAGES)
    image_only = get_image_only_runs(variants, manifest)
    controls = comparisons.compare_with_controls(test_sets, manifest["control_scenario"], image_only)
    return StudyResult(
        folder=folder.path,
        manifest=manifest,
        status=status,
        statistics=statistics,
        variants=variants,
        retrieval=analyse_retrieval(folder, retrievals, statistics) if retrievals else None,
        primary=build_answer(test_sets[INTERNAL].measure(), variants, controls, statistics, manifest),
        bag_of_words=_read_chosen_model(folder, BAG_OF_WORDS) if BAG_OF_WORDS in places else {},
        linear_probe=_read_chosen_model(folder, LINEAR_PROBE) if LINEAR_PROBE in places else {},
        averages=by_run[is_average].reset_index(drop=True),
        curves=summary.mean_curves(test_sets),
        results=by_run[~is_average].reset_index(drop=True),
        summary=summary.by_scenario(test_sets, variants),
        comparisons=comparisons.compare_scenarios(measures, about, family),
        controls=controls,
        delong=comparisons.compare_first_models(test_sets, family, predictions),
        effects=task_effects(test_sets),
        seed_spread=spreads.seed_spread(
            by_run[(by_run["label"] == AVERAGE) & (by_run["variant"] == DEFAULT)]
        ),
        label_spread=spreads.label_spread(
            test_sets, manifest["data"]["internal"]["splits"]["finetune"]["labels"]
        ),
        label_spread_mlm=spreads.mlm_and_label_spread(test_sets),
        external_drop=spreads.external_drop(test_sets),
        flags=find_flags(runs, status.runs, test_sets, losses, manifest),
        losses=losses,
        variant_comparisons=compare_within(measures, about, others, pairs),
        variant_changes=compare_with_default(measures, about, variants),
        variant_effects=effects_within(test_sets, variants),
    )


def _read_chosen_model(folder: OutputFolder, control: str) -> dict[str, Any]:
    return read_run_file(folder.path / "runs/finetune" / as_file_name(control) / CHOSEN_FILE, read_json)


def _losses(folder: OutputFolder, runs: Sequence[str]) -> pd.DataFrame:
    def read(path: Path) -> pd.DataFrame:
        if (log := pd.read_csv(path, usecols=_LOG_COLUMNS, converters={"task": str})).empty:
            raise ValueError("it has no rows")
        return log

    logs = []
    for run in runs:
        spec, (stage, title) = folder.record(run)["spec"], run.split("/")
        if spec["scenario"] not in UNSEEDED:
            log = read_run_file(folder.path / "runs" / run / LOG_FILE, read)
            scenario = spec.get("control") or spec["scenario"]
            logs.append(log.assign(run=title, stage=stage, scenario=scenario, variant=spec["variant"]))
    columns = [*_RUN_COLUMNS, *_LOG_COLUMNS]
    return pd.concat(logs, ignore_index=True)[columns] if logs else pd.DataFrame(columns=columns)
