"""What the results of concepts and of captions have in common."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from radpair.core.errors import counted
from radpair.datasets.submissions import FILE_NAME
from radpair.runs.folder import read_run_file

PREDICTIONS_FILE, CHOSEN_FILE = "predictions.parquet", "chosen.json"
REPORT_FILE, GALLERY_FILE = "report.html", "gallery.html"


@dataclass(frozen=True)
class ImageResult:
    folder: Path
    manifest: dict[str, Any]  # as manifest.json
    scores: dict[str, Any]  # as scores.json
    images: pd.DataFrame  # by id: split, patient, image, true and predicted, and more by job
    chosen: dict[str, Any]  # on the validation images

    @property
    def scored_split(self) -> str:
        """Without test labels, the tables are of the validation images."""
        return "test" if "images" in self.scores else "valid"

    @property
    def prefix(self) -> str:
        """Of that split's keys in `scores`."""
        return "" if self.scored_split == "test" else "valid_"

    @property
    def scored_on(self) -> str:
        if self.scored_split == "test":
            return counted(self.scores["images"], "test image")
        images = counted(self.scores["valid_images"], "validation image")
        return f"{images}. They also chose the settings, so the score is too high"

    @property
    def ground_truth_files(self) -> str:
        return ", ".join(self.manifest["data"]["ground_truth"])

    @property
    def scored_images(self) -> pd.DataFrame:
        """Those of that split that could be read, and whose truth is known."""
        images = self.images
        return images[(images["split"] == self.scored_split) & (images["image"] != "")].dropna(subset="true")

    @property
    def predicted(self) -> pd.Series[Any]:
        """For the test images, by id."""
        return self.images["predicted"][self.images["split"] == "test"]

    @property
    def submission(self) -> Path | None:
        return self.folder / FILE_NAME if len(self.predicted) else None

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE

    @property
    def gallery(self) -> Path:
        return self.folder / GALLERY_FILE


def read_chosen(run: Path) -> dict[str, Any]:
    return read_run_file(run / CHOSEN_FILE, lambda path: json.loads(path.read_bytes()))
