"""Finds a model that a study kept, for use outside it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors.torch import load_file
from torch import Tensor

from radpair.core.errors import RadpairError
from radpair.core.progress import note
from radpair.models.storage import read_header
from radpair.models.tokenizer import Tokenizer
from radpair.runs.folder import OutputFolder, read_run_file
from radpair.studies.pretext.names import (
    CLASSIFIER_FILE,
    DEFAULT,
    ENCODER_FILE,
    LOG_FILE,
    TOKENIZER_FOLDER,
)
from radpair.studies.pretext.run_flags import read_classifier_flags, read_divergence_flags
from radpair.studies.pretext.scenarios import CONTROLS, scenario_named, usual_name


@dataclass(frozen=True)
class Kept:
    file: Path
    header: dict[str, Any]

    @property
    def run(self) -> str:
        return self.file.parent.name

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(str(self.file.with_name(TOKENIZER_FOLDER)))

    def weights(self) -> dict[str, Tensor]:
        return read_run_file(self.file, load_file)


def find_classifier(
    folder: OutputFolder, scenario: str | None, variant: str | None, allow_flagged: bool
) -> Kept:
    """Return the first classifier of `scenario` whose run is not flagged as collapsed or diverged.

    Without `scenario`, return the one with the lowest validation loss among the scenarios' first.
    """
    runs = _list_finished_runs(folder, "finetune", _get_variants_by_scenario(folder, variant))
    runs = runs.assign(file=[path / CLASSIFIER_FILE for path in runs["directory"]])
    candidates = runs.loc[list(map(Path.is_file, runs["file"]))]
    if candidates.empty:
        raise RadpairError(
            f"{folder.path} has no finished classifier yet.\nSee radpair status {folder.path}."
        )
    if scenario is not None:
        name = _chosen(folder, scenario, candidates["scenario"].unique().tolist())
        runs, candidates = runs[runs["scenario"] == name], candidates[candidates["scenario"] == name]
    flags = {} if allow_flagged else read_classifier_flags(runs, folder.manifest)
    first_runs = _select_first_unflagged(folder, candidates, flags)
    files = dict(zip(first_runs["scenario"], first_runs["file"], strict=True))
    best = min(files, key=lambda name: read_run_file(files[name].with_name(LOG_FILE), _last_valid_loss))
    if len(files) > 1:
        note(f"Using {best}, whose validation loss is the lowest. To choose another, add --scenario NAME.")
    return _kept(files[best])


def find_encoder(folder: OutputFolder, scenario: str, variant: str | None, allow_flagged: bool) -> Kept:
    """Return the encoder of the first pretraining of `scenario` that is not flagged as diverged."""
    variants = _get_variants_by_scenario(folder, variant)
    name = _chosen(folder, scenario, list(variants))
    if not scenario_named(name).tasks:
        raise RadpairError(f"The scenario {name} has no pretraining.\nChoose another, or add --fine-tuned.")
    changes = [change for change in variants[name].split(",") if not change.startswith("finetune.")]
    runs = _list_finished_runs(folder, "pretrain", {name: ",".join(changes) or DEFAULT})
    if runs.empty:
        raise RadpairError(
            f"{folder.path} has no finished pretraining of {name} yet.\nSee radpair status {folder.path}."
        )
    flags = {} if allow_flagged else read_divergence_flags(runs)
    return _kept(_select_first_unflagged(folder, runs, flags)["directory"].item() / ENCODER_FILE)


def _get_variants_by_scenario(folder: OutputFolder, variant: str | None) -> dict[str, str]:
    """Return the variant of the runs that serve `variant`, since variants can share a scenario's runs."""
    if folder.job != "study":
        raise RadpairError(f"{folder.path} holds no study.\nGive the folder that radpair study wrote.")
    served_by = folder.manifest["served_by"]["finetune"]
    asked = ",".join(sorted(part.strip() for part in (variant or DEFAULT).split(",")))
    if asked not in served_by:
        raise RadpairError(
            f'{folder.path} has no variant "{variant}".\nIts variants are: {"; ".join(served_by)}.'
        )
    return {name: served for name, served in served_by[asked].items() if name not in CONTROLS}


def _list_finished_runs(folder: OutputFolder, stage: str, variants: Mapping[str, str]) -> pd.DataFrame:
    """Return a row per finished run of these scenarios and variants, without controls, in seed order."""
    rows = []
    for name in folder.manifest["runs"]:
        directory = folder.path / "runs" / name
        spec = folder.record(name).get("spec") if directory.parent.name == stage else None
        if spec and not spec.get("control") and variants.get(spec["scenario"]) == spec["variant"]:
            seeds = spec["pretrain_seed"], spec.get("seed", 0)
            rows.append((directory.name, stage, directory, spec["scenario"], spec["variant"], seeds))
    columns = ["run", "stage", "directory", "scenario", "variant", "seeds"]
    return pd.DataFrame(rows, columns=columns).sort_values("seeds", kind="stable")


def _select_first_unflagged(
    folder: OutputFolder, runs: pd.DataFrame, flags: Mapping[str, str]
) -> pd.DataFrame:
    """Return each scenario's first run without a flag. Ranking by test score would bias the choice."""
    is_flagged = runs["run"].isin(list(flags))
    precedes_unflagged = is_flagged.groupby(runs["scenario"]).cummin()
    skipped = [f"{run} is flagged as {flags[run]}" for run in runs.loc[precedes_unflagged, "run"]]
    if is_flagged.all():
        raise RadpairError(
            f"{folder.path}: every matching run with stored weights is flagged. {skipped[0]}\n"
            "Choose another --scenario or --variant, or add --allow-flagged to use it regardless."
        )
    for message in skipped:
        note(f"{message} It is skipped, unless you add --allow-flagged.")
    return runs[~is_flagged].drop_duplicates("scenario")


def _chosen(folder: OutputFolder, scenario: str, finished: list[str]) -> str:
    with suppress(ValueError):
        if (name := usual_name(scenario)) in finished:
            return name
    raise RadpairError(
        f'{folder.path} has no finished scenario "{scenario}".\nChoose from {", ".join(finished)}.'
    )


def _kept(file: Path) -> Kept:
    return Kept(file, read_run_file(file, read_header))


def _last_valid_loss(log: Path) -> float:
    return float(pd.read_csv(log, usecols=["split", "loss"]).query("split == 'valid'")["loss"].tail(1).mean())
