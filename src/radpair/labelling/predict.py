"""Applies a trained model to image files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.core.device import Compute
from radpair.core.errors import RadpairError, counted
from radpair.core.progress import note, progress
from radpair.core.settings import build
from radpair.datasets.contest_files import check_prediction_path
from radpair.datasets.loose_images import loose_images
from radpair.datasets.submissions import Format, check_target, write_submission
from radpair.images.limits import UnreadableImage
from radpair.labelling.model import Model, find_model


@dataclass(frozen=True)
class Predictions:
    table: pd.DataFrame  # ID, and CUIs or Caption, as in the file
    unreadable: dict[str, str]  # why, by file
    caution: str  # for whoever reads them


def predict_images(
    kinds: Sequence[type[Model]],
    model: Path,
    source: Path,
    out: Path | None,
    form: Format,
    settings: Mapping[str, Any],
) -> Predictions:
    kind, folder = find_model(model, kinds)
    chosen = build(kind.settings_type, settings)
    compute = Compute.choose(chosen)
    if out:
        check_target(out)
        check_prediction_path(out)
    found, unreadable = {}, {}
    with (
        loose_images(source) as images,
        compute.fixed_threads(),
        progress("Predicting", len(images)) as advance,
    ):
        note(f"Loading the model, to predict {counted(len(images), 'image')}")
        loaded = kind.load(folder, compute).apply_settings(chosen)
        outcomes = loaded.predict_files([image.path for image in images], advance)
        for image, outcome in zip(images, outcomes, strict=True):
            if isinstance(outcome, UnreadableImage):
                note(f"{image.shown} cannot be read: {outcome}.")
                unreadable[image.shown] = str(outcome)
            else:
                found[image.id] = outcome
    if not found:
        raise RadpairError(f"No image of {source} can be read.\nGive whole JPEG, PNG, TIFF or DICOM files.")
    table = pd.DataFrame(found.items(), columns=["ID", kind.column])
    if out:
        write_submission(out, table, form)
    return Predictions(table, unreadable, kind.caution)
