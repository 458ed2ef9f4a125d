"""The PreRadE paper's Table 3, beside a study's figures on the same data sets."""

from importlib.resources import files

import pandas as pd

from radpair.reporting.tables import Cell, Row, Table, mean_and_deviation
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.names import AVERAGES


def beside_the_paper(result: StudyResult, test_set: str) -> Table:
    """It has no rows unless the test set is MIMIC-CXR or OpenI."""
    with (files(__package__) / "paper_table3.csv").open() as file:
        paper = pd.read_csv(file, dtype=str, keep_default_na=False)
    about = result.test_sets[test_set]
    ours = result.default_summary[result.default_summary["test_set"] == test_set].set_index(
        ["label", "scenario"]
    )
    scenarios, rows = result.scenarios, []
    for theirs in paper[paper["data"].map(about["layout"].startswith)].to_dict("records"):
        label, is_total = theirs["label"], theirs["label"] in AVERAGES
        if label in about["labels"] or is_total:
            own = [mean_and_deviation(*ours.loc[label].loc[name, ["mean", "std"]]) for name in scenarios]
            lines = {
                label: ["this study", "" if is_total else f"{about['labels'][label]}", *own],
                "": ["the paper", theirs["cases"], *(theirs.get(name, "") for name in scenarios)],
            }
            rows += [Row(name, [*map(Cell, texts)], is_total) for name, texts in lines.items()]
    return Table("label", ["source", "cases", *scenarios], rows)
