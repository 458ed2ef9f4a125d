"""Tables that are slow to make, kept in the cache until what they were made from changes."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from radpair.core.files import DiskFull, atomic, cache_folder
from radpair.core.hashing import hash_value

FORMAT_VERSION = 1


def stamp(path: str | Path) -> str:
    """Text that changes with the file. The modification time is not enough: copying tools keep it."""
    status = os.stat(path)  # noqa: PTH116 (pathlib is slow over 100,000 files)
    return f"{path}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}"


class Memo:
    """One table of a kind per source, so that an outdated one is replaced and not left behind."""

    def __init__(self, kind: str, source: Path) -> None:
        name = f"{kind}-{hash_value(str(source.resolve()))[:16]}.parquet"
        self._path = cache_folder() / f"memo-{FORMAT_VERSION}" / name

    def load(self, inputs: object) -> pd.DataFrame | None:
        with suppress(OSError, ValueError):  # absent or damaged
            table = pd.read_parquet(self._path)
            if table.attrs.pop("inputs", None) == hash_value(inputs):
                return table
        return None

    def save(self, inputs: object, table: pd.DataFrame) -> None:
        marked = table.copy(deep=False)
        marked.attrs = {"inputs": hash_value(inputs)}
        with suppress(OSError, DiskFull):  # a full or read-only cache only costs time
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # some hold patients' text
            with atomic(self._path) as partial:
                marked.to_parquet(partial)

    def get(self, inputs: object, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """`inputs` is all that the table depends on, with the version of the code that makes it."""
        table = self.load(inputs)
        if table is None:
            self.save(inputs, table := make())
        return table
