"""The demo's study: on synthetic data, and trained just long enough to find its truths."""

from pathlib import Path
from typing import Any

from radpair.datasets.synthetic.generate import generate
from radpair.runs.folder import OutputFolder

# The planted finding: in so short a fine-tuning, random weights cannot learn to read the negation.
SETTINGS = {
    "scenarios": ["mlm+mfr+itm", "itc", "general", "random"],
    "statistics.against": "random",
    "features.pixels": 96,
    "model.region_width": 64,
    "split.pretrain": 0.5,
    "split.finetune": 0.3,
    "split.valid": 0.1,
    "pretrain.seeds": 3,
    "pretrain.steps": 30,
    "pretrain.learning_rate": 4e-4,
    "finetune.epochs": 2,
    "finetune.learning_rate": 5e-4,
}


def choose_demo_settings(study_directory: Path) -> dict[str, Any]:
    """An existing `study_directory` continues with the settings that it was started with."""
    return OutputFolder(study_directory, "study").manifest.get("settings", SETTINGS)


def demo_data(folder: Path) -> tuple[Path, Path]:
    """The study's pairs, and an external set."""
    return generate(folder / "synthetic", 1000, seed=0), generate(folder / "synthetic-external", 200, seed=1)
