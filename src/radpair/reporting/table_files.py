"""A table as CSV, Markdown and LaTeX. In each, users' names stay text."""

import csv
import io
import re

import pandas as pd

from radpair.core.files import without_formulas
from radpair.reporting.tables import Cell, Table

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#!@^]")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"\N{MINUS SIGN}": "$-$", "±": r"$\pm$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # at the start of a row, the line break would take them
)
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")


def as_csv(table: Table) -> str:
    cells = pd.DataFrame([[cell.text for cell in line] for line in _lines(table)]).rename(columns=str)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(without_formulas(cells).to_numpy())
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def shown(cell: Cell) -> str:
        text = _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(cell.text.split()))
        return {"highest": f"**{text}**", "lowest": f"*{text}*"}.get(cell.mark, text)

    header, *rows = (" | ".join(map(shown, line)) for line in _lines(table))
    rule = " | ".join([":--", *["--:"] * len(table.columns)])
    return "".join(f"| {line} |\n" for line in (header, rule, *rows))


def as_latex(table: Table) -> str:
    """A tabular that needs the package booktabs."""

    def shown(cell: Cell) -> str:
        text = _MINUS.sub("$-$", " ".join(cell.text.split()).translate(_LATEX_SIGNS))
        return {"highest": rf"\textbf{{{text}}}", "lowest": rf"\textit{{{text}}}"}.get(cell.mark, text)

    header, *rows = (" & ".join(map(shown, line)) + r" \\" for line in _lines(table))
    start = rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


FORMS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}


def _lines(table: Table) -> list[list[Cell]]:
    header = [Cell(name) for name in (table.corner, *table.columns)]
    return [header, *([Cell(row.name), *row.cells] for row in table.rows)]
