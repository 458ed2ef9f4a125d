"""Reads any table as text cells. The only place that finds the separator, the sheet and the header."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.columns import plain
from radpair.datasets.table_formats import Sheet, sheets_of

KnownNames = Callable[[Sequence[str]], int]

_HEADER_WITHIN_ROWS = 50


def read_table(path: Path, known_names: KnownNames, may_be_empty: bool = False) -> pd.DataFrame:
    """Every cell as stripped text, indexed by its row number in a spreadsheet.

    The header is the first of the rows in which `known_names` counts the most column names.
    """
    sheet, header_row = find_header(path, known_names)
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for number, record in sheet.rows(header_row):
        cells = [cell.strip() for cell in record]
        if number == header_row:
            header = cells
        elif number > header_row and any(cells) and cells != header:
            if any(cells[len(header) :]):
                raise RadpairError(
                    f"{path}, row {number}: {len(cells)} cells, but the header has {len(header)}.\n"
                    "Put double quotes around text that contains the separator."
                )
            rows[number] = cells if len(cells) == len(header) else (cells + [""] * len(header))[: len(header)]
    if not (rows or may_be_empty):
        raise _empty(path)
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    # A column with no name is a saved index or a trailing separator.
    return table.loc[:, [bool(name) for name in header]]


def read_known_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), may_be_empty: bool = False
) -> pd.DataFrame:
    """A data set's own table: only the named columns, in the spelling given here."""
    wanted: Mapping[str, str] = {plain(name): name for name in (*required, *optional)}
    cells = read_table(path, lambda row: len(wanted.keys() & set(map(plain, row))), may_be_empty)
    found = {
        wanted[plain(name)]: cells.iloc[:, n] for n, name in enumerate(cells.columns) if plain(name) in wanted
    }
    for name in required:
        if name not in found:
            raise RadpairError(
                f'{path} has no column "{name}". Its columns are: {", ".join(cells.columns)}.\n'
                "Use the file as it was downloaded."
            )
    return pd.DataFrame(found)


def find_header(path: Path, known_names: KnownNames) -> tuple[Sheet, int]:
    candidates = [
        ((known_names(row), sum(map(bool, row)) > 1, -number, len(row)), sheet)
        for sheet in sheets_of(path)
        for number, row in islice(sheet.rows(None), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise _empty(path)
    (known, _, number, _), sheet = max(candidates, key=lambda candidate: candidate[0])
    for (also_known, *_), other in candidates:
        if other.name != sheet.name and also_known == known > 1:
            raise RadpairError(
                f'{path}: the sheets "{sheet.name}" and "{other.name}" could both be the table.\n'
                "Join them into one sheet, or save the right one as a file of its own."
            )
    return sheet, -number


def _empty(path: Path) -> RadpairError:
    return RadpairError(f"{path} has no rows of data.\nIt needs a header, then one row per pair or image.")
