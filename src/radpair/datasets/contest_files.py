"""Selects the ground-truth tables of a ROCOv2 or ImageCLEF directory.

Predictions have the same content format as ground truth, so only an exact file name in an expected directory
identifies a table. Any other file is ignored, however similar its name.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from radpair.core.errors import RadpairError
from radpair.core.progress import note
from radpair.datasets.split_names import split_named
from radpair.datasets.submissions import is_own_submission
from radpair.datasets.table_formats import SUFFIXES, format_of
from radpair.datasets.table_layout import is_pairs_table

SPLITS = ("train", "valid", "test")
MANUAL = "manual_concept"

# The downloads of 2022 start with a UUID.
_IMAGECLEF_PREFIX = re.compile(r"^([0-9a-f-]{36}_)?imageclefmed(ical)?_?caption_\d{4}_")
_IMAGECLEF_TASK = re.compile(r"(?<=concept)_detection|(?<=caption)_prediction|_labels")
_GROUND_TRUTH_WORDS = frozenset({"gold", "gt"})
_KINDS = {("caption",): "caption", ("concept",): "concept", ("concept", "manual"): MANUAL}


class TableRole(NamedTuple):
    split: str
    kind: str  # caption, concept or MANUAL

    @property
    def key(self) -> str:
        """As in ROCOv2's file names, such as test_concepts."""
        return f"{self.split}_concepts_manual" if self.kind == MANUAL else f"{self.split}_{self.kind}s"


def is_contest_table(path: Path) -> bool:
    return (role := _parse_role(path)) is not None and role.kind != MANUAL


def resembles_contest_table(path: Path) -> bool:
    """Whether the name has a split and a task. Such a file identifies the layout, but may not be read."""
    name = path.name.lower()
    has_task = bool(re.search("concept|caption", name)) and not re.search("licen[sc]e|submission", name)
    return has_task and format_of(path) in SUFFIXES and split_of(path) is not None


def split_of(path: Path) -> str | None:
    named = set(map(split_named, re.findall("[A-Za-z]+", path.name))) & set(SPLITS)
    return named.pop() if len(named) == 1 else None


def find_tables(paths: Sequence[Path]) -> dict[TableRole, Path]:
    """Select among `paths`, which are ordered by depth, and report each similar file that is ignored."""
    roles = {path: role for path in paths if (role := _parse_role(path)) and not is_own_submission(path)}
    tables: dict[TableRole, Path] = {}
    for path, role in roles.items():
        if _get_base_directory(path) == _find_training_directory(roles, role.kind):
            first = tables.setdefault(role, path)
            if first != path and len(first.parts) == len(path.parts):
                raise RadpairError(
                    f"Both {first} and {path} could be the table {role.key}.\nMove one of them away."
                )
    ignored = [path for path in paths if resembles_contest_table(path) and path not in tables.values()]
    if all(role.kind == MANUAL for role in tables):
        raise RadpairError(
            f"{ignored[0] if ignored else paths[0].parent} is not a ground-truth table, and the directory "
            "has none.\nName the tables SPLIT_concepts.csv and SPLIT_captions.csv, as in train_concepts.csv."
        )
    for path in ignored:
        note(
            f"{path} is ignored, because it may hold predictions. Ground truth is named "
            "SPLIT_concepts.csv or SPLIT_captions.csv, and is in the training table's directory."
        )
    return tables


def check_prediction_path(path: Path) -> None:
    """Raise if a file written to `path` could later be read as a data set's ground truth."""
    base = _get_base_directory(path.resolve())
    if not (_parse_role(path) and base.is_dir()):
        return
    directories = [
        base,
        *(child for child in base.iterdir() if child.is_dir() and _is_split_directory(child)),
    ]
    files = (file for directory in directories for file in directory.iterdir() if file != path.resolve())
    tables = (file for file in files if is_pairs_table(file) or is_contest_table(file))
    if not all(map(is_own_submission, tables)):
        raise RadpairError(
            f"{path} has the name of a ground-truth table of the data set in {base}.\n"
            f"Give --out another name, such as {path.name.partition('.')[0]}_predicted.csv."
        )


def _parse_role(path: Path) -> TableRole | None:
    if (suffix := format_of(path)) not in SUFFIXES:
        return None
    stem = path.name.lower().removesuffix(".gz").removesuffix(suffix)
    stem, is_imageclef = _IMAGECLEF_PREFIX.subn("", stem)
    words = re.split("[-_ .]", _IMAGECLEF_TASK.sub("", stem) if is_imageclef else stem)
    split_words = [word for word in words if split_named(word) in SPLITS and word.isalpha()]
    others = sorted(
        word.removesuffix("s") for word in words if word not in {*split_words, *_GROUND_TRUTH_WORDS}
    )
    if len(split_words) != 1 or (kind := _KINDS.get(tuple(others))) is None:
        return None
    return TableRole(str(split_named(split_words[0])), kind)


def _find_training_directory(roles: Mapping[Path, TableRole], kind: str) -> Path | None:
    """The base directory of this task's training tables, or of all its tables if it has none for training.

    Raises `RadpairError` if there are several such directories.
    """
    task = "concept" if kind == MANUAL else kind
    paths = [path for path, role in roles.items() if role.kind == task]
    training_paths = [path for path in paths if roles[path].split == "train"]
    path_by_directory = {_get_base_directory(path): path for path in training_paths or paths}
    if len(path_by_directory) > 1:
        first, second, *_ = path_by_directory.values()
        raise RadpairError(
            f"Both {first} and {second} could be ground truth, and one may hold predictions.\n"
            "Rename or move the one that is not ground truth."
        )
    return next(iter(path_by_directory), None)


def _get_base_directory(path: Path) -> Path:
    """The file's directory. DATA/train and DATA/test both count as DATA."""
    directory = path.parent
    while _is_split_directory(directory):
        directory = directory.parent
    return directory


def _is_split_directory(path: Path) -> bool:
    name = re.sub("[-_ ]?(images|set|data)$", "", _IMAGECLEF_PREFIX.sub("", path.name.lower()))
    return name.isalpha() and split_named(name) in SPLITS
