"""A table as it is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

UNDEFINED = "undefined"
INTERVAL = "95% interval"


@dataclass(frozen=True)
class Cell:
    text: str
    mark: str = ""  # "highest" or "lowest" in its row


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[Cell]
    is_total: bool = False
    share: float | None = None  # the length of its bar on a page, from 0 to 1


@dataclass(frozen=True)
class Table:
    corner: str
    columns: Sequence[str]
    rows: Sequence[Row]
    is_prose: bool = False  # its cells are words, not figures


def mean_and_deviation(mean: float, deviation: float) -> str:
    if math.isnan(mean):
        return UNDEFINED
    return f"{mean:.3f}" if math.isnan(deviation) else f"{mean:.3f} ({deviation:.4f})"


def funnel_table(kept: int, excluded: Mapping[str, int], splits: Mapping[str, int]) -> Table:
    left = found = kept + sum(excluded.values())
    rows = [Row("found", [Cell(""), Cell(f"{found:,}")], share=1)]
    for reason, count in excluded.items():
        left -= count
        rows.append(Row(reason, [Cell(f"{count:,}"), Cell(f"{left:,}")], share=left / found))
    rows.append(Row("pairs kept", [Cell(""), Cell(f"{kept:,}")], is_total=True, share=kept / found))
    rows += [Row(f"in {name}", [Cell(""), Cell(f"{n:,}")], share=n / found) for name, n in splits.items()]
    return Table("rows", ["left out", "remaining"], rows)


def estimate_cells(scores: Mapping[str, Any], key: str) -> list[Cell]:
    if scores[key] is None:
        return [Cell(UNDEFINED), Cell("")]
    return [
        Cell(f"{scores[key]:.4f}"),
        Cell(f"{scores[f'{key}_ci_low']:.4f} to {scores[f'{key}_ci_high']:.4f}"),
    ]
