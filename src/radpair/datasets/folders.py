"""Looks through a user's folders."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|png|tiff?|bmp|gif|webp|jp2|j2k|p[bgpn]m|dcm|dicom|ima)$", re.IGNORECASE
)

_DEPTH = 6  # down to physionet.org/files/NAME/VERSION/files/p10
_MOST_FOLDERS = 50  # more than this side by side are patients or studies, not parts of a data set


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in {"__macosx", "thumbs.db", "desktop.ini"}


def image_name(path: str) -> str:
    """The file's name without a known image extension. A DICOM name such as 1.2.840.7 stays whole."""
    return IMAGE_SUFFIX.sub("", path.replace("\\", "/").rpartition("/")[2])


def counting_order(name: str) -> list[str | int]:
    """A sort key by which test_2 comes before test_10, as in the contests' lists."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]


def landmarks(folder: Path) -> list[Path]:
    """The files, other than images, and the folders near the top of a tree, the nearest first."""
    found: list[Path] = []
    level = [folder]
    for _ in range(_DEPTH):
        below = []
        for parent in level:
            entries = sorted(_entries(parent), key=lambda entry: entry.name)
            folders = [Path(entry) for entry in entries if entry.is_dir()]
            files = [Path(e) for e in entries if not IMAGE_SUFFIX.search(e.name) and not e.is_dir()]
            found += [*files, *folders]
            if len(folders) <= _MOST_FOLDERS:
                below += [path for path in folders if not re.fullmatch(r"p\d+", path.name)]
        level = below
    return found


def files_under(folder: str | Path, depth: int = _DEPTH) -> Iterator[str]:
    for entry in _entries(folder):
        if entry.is_file():
            yield entry.path
        elif depth > 1:
            yield from files_under(entry.path, depth - 1)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:  # someone else's folder is not the data
        return [entry for entry in entries if not is_litter(entry.name)]
    return []
