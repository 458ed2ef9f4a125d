"""Finds the labels that had one class in the pairs that a classifier was fine-tuned on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.core.errors import RadpairError, first_line
from radpair.datasets.pairs import Pairs
from radpair.datasets.reading import read_pairs
from radpair.datasets.request import DataSettings
from radpair.datasets.splits import group_rows
from radpair.images.copies import with_pictures
from radpair.images.file_facts import with_digests
from radpair.images.frontal import choose_frontal
from radpair.images.thumbnails import with_thumbnails
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.data import compute_fingerprint
from radpair.studies.pretext.kept import Kept
from radpair.studies.pretext.label_share import labelled_rows
from radpair.studies.pretext.names import MOST_SEEDS


def find_unlearnable_labels(folder: OutputFolder, classifier: Kept) -> list[str]:
    """Return the labels with no positive or no negative pair in the classifier's fine-tuning."""
    counts = classifier.header.get("label_counts") or _recover_label_counts(folder, classifier)
    return [
        label for label in classifier.header["labels"] if counts["labels"][label] in (0, counts["samples"])
    ]


def _recover_label_counts(folder: OutputFolder, classifier: Kept) -> Mapping[str, Any]:
    """Return `samples` and the positives by label, for a classifier whose header lacks label_counts."""
    spec = folder.record(f"finetune/{classifier.run}")["spec"]
    if (fraction := spec["finetune"]["label_share"]) == 1:
        return folder.manifest["data"]["internal"]["splits"]["finetune"]
    try:
        pairs = _read_study_pairs(folder)
    except (RadpairError, OSError, KeyError) as error:
        raise RadpairError(
            f"{classifier.file} does not record which labels it could learn at finetune.label_share="
            f"{fraction:g}, and the study's data cannot be read again: {first_line(error)}.\n"
            "Restore that data, or add --all-labels to predict every label regardless."
        ) from error
    is_finetune = (pairs.table["split"] == "finetune").to_numpy()
    groups = pd.factorize(group_rows(pairs.table)[is_finetune])[0]
    rows = labelled_rows(groups, fraction, spec["pretrain_seed"] * MOST_SEEDS + spec["seed"])
    return {"samples": len(rows), "labels": pairs.labels[is_finetune].iloc[rows].sum().to_dict()}


def _read_study_pairs(folder: OutputFolder) -> Pairs:
    """Read the study's data from its source, since the output directory has only test labels."""
    description = folder.manifest["data"]["internal"]
    pairs = read_pairs(
        Path(description["source"]),
        {},
        DataSettings(**folder.manifest["settings"]["data"]),
        need_patients=False,
        external=True,  # splits.csv has the splits
        only_labels=list(description["labels"]),
        preferred=description["columns"],
    )
    splits = pd.read_csv(folder.path / "splits.csv", dtype=str, keep_default_na=False, index_col="id")
    pairs = choose_frontal(pairs)
    pairs = with_digests(with_thumbnails(pairs.select(pairs.table["id"].isin(splits.index))))
    pairs = pairs.with_columns(**{name: pairs.table["id"].map(splits[name]) for name in ("patient", "split")})
    pairs = replace(pairs, labels=pairs.labels[list(description["labels"])])
    if compute_fingerprint(pairs) != description["fingerprint"]:
        raise RadpairError(f"{pairs.source} has changed")
    return with_pictures(pairs)
