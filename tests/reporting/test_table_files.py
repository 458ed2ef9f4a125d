import csv
import io

import pytest
from markdown_it import MarkdownIt
from markupsafe import Markup

from radpair.reporting.table_files import as_csv, as_latex, as_markdown
from radpair.reporting.tables import Cell, Row, Table


def named(name):
    return Table("label", [name], [Row(name, [Cell("-0.5", "lowest")])])


@pytest.mark.parametrize(
    "name", ["<script>", "=1+1", "a_b & c%", "a|b", "*x* [a](b) `c` \\", "&lt;", "![a](b)"]
)
def test_a_name_is_text_in_markdown(name):
    page = MarkdownIt().enable("table").render(as_markdown(named(name)))
    assert Markup(page).striptags() == f"label {name} {name} -0.5"


def test_a_formula_is_text_in_csv_and_a_number_is_not():
    assert list(csv.reader(io.StringIO(as_csv(named("=1+1"))))) == [["label", "'=1+1"], ["'=1+1", "-0.5"]]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("<script>", r"\textless{}script\textgreater{}"),
        ("=1+1", "=1+1"),
        ("a_b & c%", r"a\_b \& c\%"),
        (r"\input{x} $#", r"\textbackslash{}input\{x\} \$\#"),
        ("[1]\n\n*", "{[}1{]} {*}"),
    ],
)
def test_a_name_is_text_in_latex(name, written):
    assert as_latex(named(name)).splitlines()[4] == written + r" & \textit{$-$0.5} \\"
