"""Labels new pairs or images with a study's classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from radpair.components.catalogue import Catalogue
from radpair.core.blame import blaming
from radpair.core.device import Compute, ComputeSettings
from radpair.core.errors import RadpairError
from radpair.core.files import write_csv
from radpair.core.heap import reusing_memory
from radpair.core.progress import note, progress
from radpair.core.seeds import torch_stream
from radpair.core.settings import build, flatten
from radpair.datasets.applicability import check_data_settings
from radpair.datasets.contest_files import check_prediction_path
from radpair.datasets.pairs import Pairs
from radpair.datasets.request import DataSettings
from radpair.datasets.submissions import check_target, mark_as_own
from radpair.extraction.settings import FeatureSettings
from radpair.extraction.source import RegionSource
from radpair.images.frontal import choose_frontal
from radpair.models.encoder import JointEncoder
from radpair.models.examples import examples_of
from radpair.runs.changes import differences
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.classification import Classification
from radpair.studies.pretext.controls import without_text
from radpair.studies.pretext.kept import Kept, find_classifier
from radpair.studies.pretext.prediction_input import open_prediction_input
from radpair.studies.pretext.unlearnable_labels import find_unlearnable_labels

_IMAGE_VARIANT = "finetune.input=image"


@dataclass(frozen=True)
class ClassifierChoice:
    scenario: str | None
    variant: str | None
    allow_flagged: bool  # whether a collapsed or diverged run may be used
    all_labels: bool  # whether labels that the run could not learn are predicted too


@dataclass(frozen=True)
class Labelled:
    table: pd.DataFrame  # id, and each label's probability
    run: str  # whose classifier it was
    excluded: dict[str, int]
    omitted_labels: list[str]  # those with one class in the run's fine-tuning


class _Settings(ComputeSettings):
    data: DataSettings = DataSettings()
    features: FeatureSettings


def label_pairs(
    folder: OutputFolder,
    data: Path,
    out: Path | None,
    choice: ClassifierChoice,
    columns: Mapping[str, str],
    changes: Mapping[str, Any],
    catalogue: Catalogue,
) -> Labelled:
    """Predict each label's probability for the pairs or images in `data`, and write them to `out`."""
    stored = {section: folder.manifest["settings"][section] for section in ("data", "features")}
    settings = build(_Settings, flatten(stored) | flatten(changes))
    if out:
        _check_target(out)
    compute, needs_images = Compute.choose(settings), settings.features.needs_images
    study_columns = folder.manifest["data"]["internal"]["columns"]
    with open_prediction_input(data, columns, study_columns, settings.data, needs_images) as pairs:
        check_data_settings(settings.data, [pairs], stored)
        kept = _choose_classifier(folder, choice, pairs)
        omitted_labels = [] if choice.all_labels else _find_omitted_labels(folder, kept)
        encoder, task = _classifier(kept, catalogue)
        source = _open_region_source(kept, changes, compute, catalogue)
        if kept.header["input"] != "image":
            pairs = pairs.exclude(pairs.table["text"] == "", "empty text", "the image has no text")
        pairs = source.with_features(choose_frontal(pairs) if needs_images else pairs)
    examples = examples_of(pairs, kept.tokenizer, kept.header["max_tokens"], source.store)
    plugins = [kept.header["encoder"]["name"]] if kept.header["encoder"]["source"] else []
    with (
        compute.fixed_threads(),
        reusing_memory(),
        progress("Predicting", len(pairs)) as advance,
        blaming(plugins),
    ):
        seen = without_text(examples) if kept.header["input"] == "image" else examples
        scores = task.to(compute.device).predict(encoder.to(compute.device), seen, compute, advance)
    table = pd.DataFrame(scores, columns=kept.header["labels"]).drop(columns=omitted_labels)
    table.insert(0, "id", pairs.table["id"], allow_duplicates=True)
    table = table.loc[pairs.in_source_order().index].reset_index(drop=True)
    if out:
        write_csv(out, table)
        mark_as_own(out)
    return Labelled(table, kept.run, pairs.excluded, omitted_labels)


def _choose_classifier(folder: OutputFolder, choice: ClassifierChoice, pairs: Pairs) -> Kept:
    """Without a text in `pairs`, the default variant is the image-only one."""
    has_text, variant = (pairs.table["text"] != "").any(), choice.variant
    problem = f"{pairs.source} has no text"
    if not has_text and variant is None and folder.manifest["settings"]["finetune"]["input"] != "image":
        if _IMAGE_VARIANT not in folder.manifest["variants"]:
            raise RadpairError(
                f"{problem}, and {folder.path} has no image-only classifier.\n"
                "Give a table with texts (--column text=NAME names their column), or repeat the study's "
                "command with --set evaluations=image-only."
            )
        variant = _IMAGE_VARIANT
        hint = " To name a text column, add --column text=NAME." if pairs.layout == "table" else ""
        note(f"{problem}, so the image-only variant {variant} is used.{hint}")
    kept = find_classifier(folder, choice.scenario, variant, choice.allow_flagged)
    if not has_text and kept.header["input"] != "image":
        raise RadpairError(
            f"{problem}, and the classifier of {kept.run} needs one.\n"
            "Give a table with texts (--column text=NAME names their column), or a --variant that includes "
            f"{_IMAGE_VARIANT}."
        )
    return kept


def _find_omitted_labels(folder: OutputFolder, kept: Kept) -> list[str]:
    labels = find_unlearnable_labels(folder, kept)
    if len(labels) == len(kept.header["labels"]):
        raise RadpairError(
            f"Every label had one class in the pairs that {kept.run} was fine-tuned on.\n"
            "Choose a --variant with a larger finetune.label_share, or add --all-labels."
        )
    if labels:
        note(
            f"These labels had one class in the pairs that {kept.run} was fine-tuned on, so they are "
            f"omitted: {', '.join(labels)}. To predict them regardless, add --all-labels."
        )
    return labels


def _open_region_source(
    kept: Kept, changes: Mapping[str, Any], compute: Compute, catalogue: Catalogue
) -> RegionSource:
    """The classifier's header, unlike the manifest, has the absolute path of a local backbone."""
    stored = {"features": kept.header["features"]}
    source = catalogue.regions(build(_Settings, flatten(stored) | flatten(changes)).features, compute, stored)
    any_precision = {"precision": None}
    if other := differences(kept.header["store"] | any_precision, source.store.identity | any_precision):
        raise RadpairError(
            f"The classifier of {kept.run} learnt from other features: {'; '.join(other)}.\n"
            "Use the study's own extractor and backbone."
        )
    return source


def _check_target(out: Path) -> None:
    if out.suffix.lower() != ".csv":
        raise RadpairError(
            f"A study's predictions are a CSV file, and {out} is not named like one.\nEnd --out in .csv."
        )
    check_target(out)
    check_prediction_path(out)


def _classifier(kept: Kept, catalogue: Catalogue) -> tuple[JointEncoder, Classification]:
    header = kept.header
    kind = catalogue.encoder(header["encoder"]["name"])
    if kind.source != header["encoder"]["source"]:
        raise RadpairError(
            f"The plug-in {kind.name} has changed since {kept.run} was trained.\n"
            "Give the same code, or run the study again."
        )
    with torch_stream(0):
        encoder, task = (
            kind.kind(header["sizes"], 0.0),
            Classification(header["sizes"], len(header["labels"]), header.get("readout", "pooler")),
        )
    nn.ModuleDict({"encoder": encoder, "head": task.head}).load_state_dict(kept.weights())
    return encoder, task
