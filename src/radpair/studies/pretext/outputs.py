"""predictions/ and ranks/ hold a copy of each run's file. Every score is computed from them."""

import filecmp
import shutil
from collections.abc import Sequence
from pathlib import Path

from radpair.core.files import atomic
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.names import PREDICTIONS_FILE, RANKS_FILE


def gather_predictions(folder: OutputFolder, runs: Sequence[str]) -> None:
    """Make them hold those of the finished runs with these names, and no others."""
    wanted = [name for name in runs if _original(folder, name).is_file()]
    # A user may keep files here too, so only the copies of this and the last command's runs are removed.
    for name in {*folder.manifest.get("runs", []), *runs}:
        copy = _copy(folder, name)
        if copy.exists() and not (name in wanted and filecmp.cmp(_original(folder, name), copy)):
            copy.unlink()
    for name in wanted:
        predictions_of(folder, name)


def predictions_of(folder: OutputFolder, run: str) -> Path:
    """Of a finished run. A study that is running, or was killed, has not copied them yet."""
    if not (copy := _copy(folder, run)).exists():
        with atomic(copy) as partial:
            shutil.copy2(_original(folder, run), partial)
    return copy


def _original(folder: OutputFolder, run: str) -> Path:
    return folder.path / "runs" / run / _file_of(run)


def _copy(folder: OutputFolder, run: str) -> Path:
    return folder.path / Path(_file_of(run)).stem / f"{Path(run).name}.parquet"


def _file_of(run: str) -> str:
    return RANKS_FILE if run.startswith("retrieval/") else PREDICTIONS_FILE
