"""Decides which row of the region files belongs to which pair."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.folders import IMAGE_SUFFIX
from radpair.datasets.pairs import Pairs

_LONGER_NAMES = "Name the rows of features.files by enough of each image's path to tell them apart."


def region_name(name: str) -> str:
    """A path or an id, without its image extension."""
    return IMAGE_SUFFIX.sub("", name.replace("\\", "/")).removeprefix("./")


class RegionNames:
    """Remembers what it has matched, so that an external set's image cannot take a namesake's regions."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            for ending in _endings(name):
                self._by_ending[ending].append(name)
        self._owners: dict[str, str] = {}

    def match(self, pairs: Pairs) -> Pairs:
        """Adds `region_name`, or None. All of a set's pairs go by their images, or all by their ids."""
        folder, table = pairs.source.resolve().parent, pairs.table
        views = table["views"] if "views" in table else [[cell] for cell in table["image"]]
        present = [[n for cell in cells if (n := self._by_path(pairs, folder, cell))] for cells in views]
        by_image = pd.Series([names[0] if names else None for names in present], dtype=object)
        ids = map(region_name, table["id"])
        by_id = pd.Series([n if n in self._names else None for n in ids], dtype=object)
        if len(torn := table[by_image.notna() & by_id.notna() & (by_image != by_id)]):
            problem = (
                "its image and its id name different rows of features.files\nIf those are named by image, "
                "give --column ignore=id. If by id, give --column image=id."
            )
            raise RadpairError(pairs.describe(torn, problem))
        names = by_id if by_id.count() > by_image.count() else by_image
        for row, name, cell in zip(table.index, names, table["image"], strict=True):
            if name and self._owners.setdefault(name, image := str(folder / cell)) != image:
                problem = f'both {image} and {self._owners[name]} fit the regions "{name}"\n{_LONGER_NAMES}'
                raise RadpairError(pairs.describe(table.loc[[row]], problem))
        guessed = sum(len(found) > 1 for found in present)
        pairs = pairs.remark("frontal images taken as the first file, with no picture to judge by", guessed)
        return pairs.with_columns(region_name=names)

    def _by_path(self, pairs: Pairs, folder: Path, cell: str) -> str | None:
        """One of the two must be the end of the other. The longest agreement wins."""
        cell = region_name(cell)
        endings = _endings(f"{folder.as_posix()}/{cell}")
        fitting = [*self._by_ending.get(cell, ()), *self._names.intersection(_endings(cell))]
        agreement = {name: len(endings & _endings(name)) for name in fitting}
        best = [name for name, common in agreement.items() if common == max(agreement.values())]
        if len(best) > 1:
            raise RadpairError(
                f'{pairs.source}: the image "{cell}" could have the regions "{best[0]}" or "{best[1]}".\n'
                "Give more of its path in the table."
            )
        return best[0] if best else None


def _endings(path: str) -> set[str]:
    parts = path.split("/")
    return {"/".join(parts[start:]) for start in range(len(parts))}
