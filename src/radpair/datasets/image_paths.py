"""Finds the file that an image cell means."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from radpair.core.errors import RadpairError
from radpair.datasets.folders import files_under, image_name
from radpair.datasets.labels import Held
from radpair.datasets.pairs import Pairs


class ImageFinder:
    """A cell is a path relative to the first folder, or the end of a path under any of them.

    Letter case makes no difference, and the extension may be left off.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [folder.absolute() for folder in folders]

    def candidates(self, cell: str) -> list[str]:
        """The files that the cell could mean: none, one, or several that share its name."""
        path = cell.replace("\\", "/")
        direct = os.path.join(self.folders[0], path)  # noqa: PTH118 (pathlib is slow over 100,000 rows)
        if os.path.isfile(direct):  # noqa: PTH113
            return [os.path.normpath(direct)]
        ending = "/" + path.removeprefix("./").casefold()
        return [
            file
            for file in self._namesakes(path)
            if (known := file.replace(os.sep, "/").casefold()).endswith(ending)
            or f"{known.rpartition('/')[0]}/{image_name(known)}".endswith(ending)
        ]

    def locate(self, pairs: Pairs, spared: Held | bool = False) -> Pairs:
        """Turn the image cells into paths. A row with no file is left out or, if `spared`, gets ""."""
        cells = pairs.table["image"]
        found = cells.map(self.candidates)
        matches = found.map(len)
        if len(ambiguous := pairs.table[matches > 1]):
            cell = ambiguous["image"].iloc[0]
            first, second, *_ = map(self._relative, self.candidates(cell))
            remedy = "Give its whole path" if pairs.layout == "table" else "Move one of them away"
            problem = f'the image "{cell}" could be "{first}" or "{second}"\n{remedy}.'
            raise RadpairError(pairs.describe(ambiguous, problem))
        pairs = pairs.with_columns(image=[paths[0] if paths else "" for paths in found])
        if (missing := (matches == 0) & ~np.asarray(spared)).any():
            return pairs.exclude(missing, "missing image", self._explain_missing(cells[missing].iloc[0]))
        return pairs

    def _explain_missing(self, cell: str) -> str:
        namesakes = self._namesakes(cell)
        hint = f' Did you mean "{self._relative(namesakes[0])}"?' if namesakes else ""
        return f'the image "{cell}" does not exist\nImages are looked for in {self.folders[0]}.{hint}'

    def _relative(self, path: str) -> str:
        return Path(path).as_posix().removeprefix(f"{self.folders[0].as_posix()}/")

    def _namesakes(self, cell: str) -> list[str]:
        return self._by_name.get(image_name(cell).casefold(), [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted({path for folder in self.folders for path in files_under(folder)}):
            found[image_name(path).casefold()].append(path)
        return dict(found)
