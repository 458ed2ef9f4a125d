"""Finds the tables, reports and images in one or two downloads."""

import os
import re
from functools import cached_property
from pathlib import Path

from radpair.core.errors import RadpairError
from radpair.core.progress import note
from radpair.datasets.folders import landmarks

OTHER_ROOT = "If that is in another folder, name it with --set data.other_root=FOLDER."

_TABLE = re.compile(r"mimic-cxr-[\d.]+-(metadata|chexpert|negbio|split)\.csv(\.gz)?", re.IGNORECASE)
_REPORTS = "mimic-cxr-reports.zip"
_TOP_FOLDER = re.compile(r"p1\d")
_VERSION = re.compile(r"\d+(\.\d+)+")


def is_mimic_file(path: Path) -> bool:
    return bool(_TABLE.fullmatch(path.name)) or path.name.lower() == _REPORTS


def is_mimic_tree(path: Path) -> bool:
    return path.parent.name == "files" and bool(_TOP_FOLDER.fullmatch(path.name))


class DownloadTree:
    """What the folder holds comes first, then what the other root does."""

    def __init__(self, folder: Path, other_root: str) -> None:
        self.folder = folder.resolve()
        others = [Path(other_root).expanduser().resolve()] if other_root else self._siblings()
        self._found = landmarks(self.folder)
        for other in others:
            if not other.exists():
                raise RadpairError(f"data.other_root is {other}, which does not exist.\nCorrect the path.")
            self._found += [other, *landmarks(other)]
        for root in sorted({path.parent for path in self._found if is_mimic_file(path)}):
            self._found += landmarks(root / "files")  # however deep the download lies

    def _siblings(self) -> list[Path]:
        """PhysioNet's two downloads land side by side, each with a folder for its version."""
        top = self.folder.parent if _VERSION.fullmatch(self.folder.name) else self.folder
        if not top.name.lower().startswith("mimic-cxr"):
            return []
        siblings = sorted(
            p for p in top.parent.iterdir() if p.name.lower().startswith("mimic-cxr") and p != top
        )
        for sibling in siblings:
            note(f"Also looking in {sibling}")
        return siblings

    def table(self, kind: str) -> Path:
        for path in self._found:
            if (name := _TABLE.fullmatch(path.name)) and name[1].lower() == kind:
                return path
        raise RadpairError(
            f"{self.folder} has no mimic-cxr-2.0.0-{kind}.csv.gz, which comes with MIMIC-CXR-JPG.\n"
            f"{OTHER_ROOT}"
        )

    @property
    def report_archive(self) -> Path | None:
        return next((path for path in self._found if path.name.lower() == _REPORTS), None)

    def report(self, patient: str, study: str) -> str:
        """The unpacked report's path, or "" if there is none."""
        return self._first(patient, f"s{study}", (".txt",))

    def image(self, patient: str, study: str, name: str) -> str:
        """The JPEG's path, or else the DICOM file's, or "" if neither was downloaded."""
        return self._first(patient, f"s{study}{os.sep}{name}", (".jpg", ".dcm"))

    def _first(self, patient: str, name: str, suffixes: tuple[str, ...]) -> str:
        for suffix in suffixes:
            for folder in self._top_folders.get(f"p{patient[:2]}", ()):
                if os.path.isfile(path := f"{folder}{os.sep}p{patient}{os.sep}{name}{suffix}"):  # noqa: PTH113
                    return path
        return ""

    @cached_property
    def _top_folders(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for path in self._found:
            if _TOP_FOLDER.fullmatch(path.name):
                folders.setdefault(path.name, []).append(str(path))
        return folders
