"""The table of pairs that every reader produces."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from radpair.core.errors import RadpairError, counted
from radpair.core.progress import note


@dataclass(frozen=True)
class Pairs:
    """Images with their texts and labels.

    `table` has the columns id, patient, image (a full path), text and split (as given, or ""). For messages
    it has row, file, or both; the file is `source` unless it says otherwise. Later steps add thumbnail,
    digest (the file's content hash), picture (one number for all copies of an image) and group (of rows
    that stay together). Where the frontal image is still to be chosen, views lists the candidates.
    `labels` has the same rows, and a column of 0 and 1 per label.
    """

    source: Path
    table: pd.DataFrame
    labels: pd.DataFrame
    layout: str = "table"
    excluded: dict[str, int] = field(default_factory=dict)  # rows, by reason, in the order of the checks
    remarks: dict[str, int] = field(default_factory=dict)  # how often each assumption was made
    label_file: Path | None = None  # where it is not the source
    synthetic: bool = False
    columns: dict[str, str] = field(default_factory=dict)  # the source's column for each role that has one
    given_splits: frozenset[str] = frozenset()  # all that the source names, also on rows left out
    label_names: dict[str, str] = field(default_factory=dict)  # what a coded label means
    used_settings: frozenset[str] = frozenset()  # the fields of DataSettings that apply to this source
    tables: dict[str, Path] = field(default_factory=dict)  # of ROCOv2 or ImageCLEF, by TableRole.key

    def __len__(self) -> int:
        return len(self.table)

    @property
    def patients(self) -> int:
        return self.table["patient"].str.casefold().nunique()

    @property
    def names_patients(self) -> bool:
        """If not, each row stands for a patient."""
        return "patient" in self.columns

    @property
    def positives(self) -> dict[str, int]:
        return {str(name): int(count) for name, count in self.labels.sum().items()}

    def select(self, chosen: ArrayLike) -> Pairs:
        return self._take(np.flatnonzero(np.asarray(chosen, dtype=bool)))

    def sorted_by_id(self) -> Pairs:
        return self._take(self.table["id"].argsort().to_numpy())

    def in_source_order(self) -> pd.DataFrame:
        return self.table.sort_values([name for name in ("file", "row") if name in self.table])

    def _take(self, positions: np.ndarray) -> Pairs:
        table, labels = (frame.iloc[positions].reset_index(drop=True) for frame in (self.table, self.labels))
        return replace(self, table=table, labels=labels)

    def with_columns(self, **columns: Any) -> Pairs:
        return replace(self, table=self.table.assign(**columns))

    def exclude(self, unusable: ArrayLike, reason: str, cause: str) -> Pairs:
        """Leave rows out, count them under `reason`, and tell the user the `cause` for the first."""
        mask = np.asarray(unusable, dtype=bool)
        count = int(mask.sum())
        if not count:
            return self
        problem = self.describe(self.table[mask], cause)
        if count == len(self):
            raise RadpairError(f"{problem}\nThat leaves no usable row.")
        note(f"{problem}\nLeft out {counted(count, 'row')}: {reason}.")
        excluded = {**self.excluded, reason: self.excluded.get(reason, 0) + count}
        return replace(self.select(~mask), excluded=excluded)

    def remark(self, assumption: str, count: int, file: Path | None = None) -> Pairs:
        """Record something that was decided for the user."""
        if not count:
            return self
        note(f"{file or self.source}: {assumption}: {count:,}.")
        return replace(self, remarks={**self.remarks, assumption: int(count)})

    def describe(self, rows: pd.DataFrame, problem: str) -> str:
        """Like `describe_rows`, for rows of `table`."""
        first = rows.iloc[0]
        place = str(first.get("file", self.source)) + (f", row {first['row']}" if first.get("row") else "")
        return _describe(place, len(rows), problem)


def describe_rows(source: Path, rows: list[int], problem: str) -> str:
    """Name the first of the rows that share a problem. Any advice follows on the problem's next lines."""
    return _describe(f"{source}, row {rows[0]}", len(rows), problem)


def _describe(place: str, count: int, problem: str) -> str:
    cause, newline, advice = problem.partition("\n")
    more = f" ({counted(count - 1, 'more row')} like it)" if count > 1 else ""
    return f"{place}: {cause}{more}.{newline}{advice}"
