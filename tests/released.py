"""Output directories written by commit 291a656. compatibility/make_artifacts.py creates the archive."""

import json
import tarfile
from pathlib import Path

import radpair

ARCHIVE = Path(__file__).parent / "compatibility" / "release-291a656.tar.xz"
# A study's weight files hold the absolute path that the backbone had when they were written.
PREDICT_SETTINGS = {"device": "cpu", "precision": "fp32", "threads": 1}
STUDY_PREDICT_SETTINGS = PREDICT_SETTINGS | {"features.backbone": "models/resnet"}


def extract_release(directory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory)


def repeat_command(output_directory, **changes):
    """Run the command that wrote `output_directory` again. Its paths are relative to the archive's root."""
    function, arguments = json.loads(Path("commands.json").read_text())[output_directory]
    return getattr(radpair, function)(out=output_directory, **arguments | changes)
