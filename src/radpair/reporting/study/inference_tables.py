"""The tables of differences, with their intervals and p-values."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from radpair.reporting.study.numbers import interval, number, p_value
from radpair.reporting.tables import INTERVAL, Cell, Row, Table
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.scores import AUC, AUPRC
from radpair.studies.pretext.analysis.verdict import is_significant

_METRICS = {AUC: "macro AUROC", "weighted_auc": "weighted AUROC", AUPRC: "macro AUPRC"}


def inference_tables(result: StudyResult, test_set: str) -> dict[str, Table]:
    """By the name of the file of each."""
    own = partial(own_rows, test_set=test_set)
    return {
        "comparisons": tests_table(own(result.comparisons), ["metric", "a", "b"]),
        "effects": tests_table(own(result.effects), ["metric", "effect"]),
        "controls": tests_table(own(result.controls), ["control", "scenario", "label"]),
        "delong": tests_table(own(result.delong), ["a", "b", "label"]),
        "seed-spread": tests_table(own(result.seed_spread), ["a", "b", "seeds"], "ratio"),
        "label-spread": _label_spread(own(result.label_spread)),
        "label-spread-mlm": tests_table(own(result.label_spread_mlm).assign(effect="mlm"), ["effect"]),
        "drop": tests_table(
            own(result.external_drop), ["scenario", "labels", "internal", "external"], "drop"
        ),
    }


def own_rows(table: pd.DataFrame, test_set: str) -> pd.DataFrame:
    table = table[table["test_set"] == test_set]
    return table.replace({"metric": _METRICS}) if "metric" in table else table


def tests_table(tests: pd.DataFrame, about: Sequence[str], value: str = "difference") -> Table:
    rows = []
    for test in tests.to_dict("records"):
        first, *others = (number(x, 3) if isinstance(x, float) else str(x) for x in map(test.get, about))
        mark = ("highest" if test[value] > (value == "ratio") else "lowest") if is_significant(test) else ""
        figures = interval(test["ci_low"], test["ci_high"]), p_value(test["p"]), p_value(test["p_holm"])
        rows.append(Row(first, [*map(Cell, others), Cell(number(test[value]), mark), *map(Cell, figures)]))
    return Table(about[0], [*about[1:], value, INTERVAL, "p", "p (Holm)"], rows)


def _label_spread(spread: pd.DataFrame) -> Table:
    rows = [
        Row(scenario, [Cell(number(figure, 3)) for figure in figures])
        for _, scenario, *figures in spread.itertuples(index=False)
    ]
    return Table(
        "scenario", ["deviation across labels", "lowest", "highest", "correlation with prevalence"], rows
    )
