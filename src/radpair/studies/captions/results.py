"""The scores and tables of caption prediction, all computed from its stored predictions."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.core.device import Compute
from radpair.core.progress import note
from radpair.labelling.data import ImageData
from radpair.labelling.result import PREDICTIONS_FILE, ImageResult, read_chosen
from radpair.metrics.bootstrap import estimate
from radpair.metrics.captions.rouge import rouge1
from radpair.metrics.captions.suite import Measured
from radpair.runs.folder import OutputFolder, read_run_file
from radpair.studies.captions.measuring import measured
from radpair.studies.captions.settings import CaptionSettings
from radpair.studies.captions.systems import (
    GENERATED,
    MAIN,
    NEAREST_CAPTION,
    RETRIEVED,
    format_caption_reference,
)

NOT_READ = "The image could not be read."

_COLUMNS = [
    "system",
    "metric",
    "score",
    "score_ci_low",
    "score_ci_high",
    "lead",
    "lead_ci_low",
    "lead_ci_high",
]


@dataclass(frozen=True)
class CaptionsResult(ImageResult):
    """`images` also has a column for each metric, with the method's score."""

    captions: pd.DataFrame  # by id, with a column for each system
    systems: pd.DataFrame  # as systems.csv

    @property
    def main_systems(self) -> list[str]:
        return [name for name in MAIN if name in self.captions]


def predicted_captions(run: Path, data: ImageData) -> pd.DataFrame:
    """By id, with the test images last and in a submission's order."""
    stored = read_run_file(run / PREDICTIONS_FILE, pd.read_parquet).drop(columns="split").set_index("id")
    held_out = data.by_id.query("split != 'train'")
    if failed := (held_out["image"] == "").sum():
        note(f'Test images that are missing or unreadable get the caption "{NOT_READ}": {failed:,}.')
    return stored.reindex(held_out.index, fill_value=NOT_READ)


def compute_results(
    folder: OutputFolder,
    run: Path,
    data: ImageData,
    captions: pd.DataFrame,
    settings: CaptionSettings,
    compute: Compute,
) -> CaptionsResult:
    method, rows = settings.method, data.by_id
    rows["digest"] = data.pairs.table.set_index("id")["digest"]
    test, valid = rows.query("split == 'test'"), rows.query("split == 'valid'")
    has_caption = test["text"] != ""
    scored, prefix = (test[has_caption], "") if has_caption.any() else (valid, "valid_")
    if has_caption.any() and not has_caption.all():
        note(f"Test images that have no true caption, and are not scored: {(~has_caption).sum():,}.")

    compared = captions.loc[scored.index].drop(columns=[GENERATED, RETRIEVED], errors="ignore")
    references = dict(zip(map(format_caption_reference, rows.index), rows["text"], strict=True))
    compared[NEAREST_CAPTION] = [references.get(cell, cell) for cell in compared[NEAREST_CAPTION]]
    found = measured(
        folder.path, {str(n): c.tolist() for n, c in compared.items()}, scored, settings, compute
    )
    patients = scored["patient"].str.casefold().tolist()
    systems = _systems(found, method, patients)

    own = found.summary(method, patients) | _beside_others(systems, method)
    own |= {"images": len(scored), "distinct": compared[method].nunique() / len(scored)}
    if method == "best":
        generated = captions.loc[scored.index, GENERATED]
        is_replaced, is_bag = compared[method] != generated, compared[method] == compared["words"]
        own["retrieved"] = float((is_replaced & ~is_bag).mean())
        own["bag_fallback"] = float((is_replaced & is_bag).mean())
        own["unfinished"] = float((generated == "").mean())
    on_valid = rouge1(captions.loc[valid.index, method].tolist(), valid["text"].tolist())
    scores = {
        "method": method,
        **{prefix + key: value for key, value in own.items()},
        **estimate("valid_rouge1", on_valid, valid["patient"].str.casefold().tolist()),
        "valid_images": len(valid),
        "test_images_not_read": int((test["image"] == "").sum()),
        "test_images_without_caption": int((~has_caption).sum()),
    }
    images = rows[["split", "patient", "image"]].assign(
        true=rows["text"].where(rows["text"] != "", None),
        predicted=captions[method],
        **{metric: pd.Series(values[method], scored.index) for metric, values in found.by_image.items()},
    )
    return CaptionsResult(folder.path, folder.manifest, scores, images, read_chosen(run), captions, systems)


def _systems(found: Measured, method: str, patients: list[str]) -> pd.DataFrame:
    """A lead is the method's over the system, on the same images."""
    rows = [
        {"system": system, "metric": metric}
        | estimate("score", scores, patients)
        | estimate("lead", by_system[method] - scores, patients)
        for metric, by_system in found.by_image.items()
        for system, scores in by_system.items()
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    models = table["metric"].map(lambda metric: found.models.get(metric, ""))
    return table.assign(model=models, as_in_contest=~table["metric"].isin(list(found.substitutes)))


def _beside_others(systems: pd.DataFrame, method: str) -> dict[str, Any]:
    flat = {}
    for row in systems[systems["system"].isin(MAIN) & (systems["system"] != method)].to_dict("records"):
        metric, other = row["metric"], re.sub(r"\W", "_", row["system"].removeprefix("control:"))
        flat[f"{metric}_{other}"] = row["score"]
        flat |= {f"{metric}_lead_over_{other}{end}": row[f"lead{end}"] for end in ("", "_ci_low", "_ci_high")}
    return flat
