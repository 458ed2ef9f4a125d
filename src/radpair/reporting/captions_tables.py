"""The tables of caption prediction, for the page and the terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from radpair.metrics.captions.settings import TITLES
from radpair.reporting.tables import INTERVAL, Cell, Row, Table, estimate_cells

if TYPE_CHECKING:
    import pandas as pd

    from radpair.studies.captions.results import CaptionsResult


def title(metric: str, scores: Mapping[str, Any], prefix: str = "") -> str:
    """A score from another model than the contest's always has that model beside its name."""
    if scores.get(f"{prefix}{metric}_is_contest_model", True):
        return TITLES[metric]
    return f"{TITLES[metric]} ({scores[f'{prefix}{metric}_model']})"


def metric_notes(scores: Mapping[str, Any], prefix: str = "") -> list[str]:
    """What is missing, and what is not the contest's."""
    notes = []
    for metric, name in TITLES.items():
        key = prefix + metric
        if f"{key}_missing" in scores:
            notes.append(f"{name} is missing. {scores[f'{key}_missing']}")
        elif not scores.get(f"{key}_is_contest_model", True):
            notes.append(
                f"{name} is not the contest's, and cannot be compared with it: {scores[f'{key}_how']}."
            )
    return notes


def score_table(scores: Mapping[str, Any]) -> Table:
    rows = [
        Row(title(metric, scores), [*estimate_cells(scores, metric), Cell(f"{_images(scores, metric):,}")])
        for metric in TITLES
        if f"{metric}_how" in scores
    ]
    return Table("", ["score", INTERVAL, "images"], rows)


def by_metric(result: CaptionsResult, systems: Sequence[str], column: str = "score") -> pd.DataFrame:
    """A row for each system, and a column with each metric's title."""
    table = result.systems.pivot(index="system", columns="metric", values=column)
    table = table.loc[list(systems), result.systems["metric"].unique()]
    return table.rename(columns=lambda metric: title(metric, result.scores, result.prefix))


def places(result: CaptionsResult) -> pd.DataFrame:
    return by_metric(result, result.main_systems).round(10).rank(ascending=False, method="min")


def winners(result: CaptionsResult) -> dict[str, list[str]]:
    """The metrics under which each system comes first."""
    first = places(result) == 1
    return {str(system): list(row.index[row]) for system, row in first.iterrows() if row.any()}


def systems_table(result: CaptionsResult, systems: Sequence[str], intervals: bool = True) -> Table:
    score, low, high = (by_metric(result, systems, f"score{end}") for end in ("", "_ci_low", "_ci_high"))

    def cell(system: str, metric: str) -> Cell:
        interval = _interval(low[metric][system], high[metric][system], ".3f") if intervals else ""
        mark = "highest" if score[metric][system] == score[metric].max() else ""
        return Cell(f"{score[metric][system]:.4f}{interval}", mark)

    return Table("", list(score.columns), [Row(s, [cell(s, m) for m in score.columns]) for s in systems])


def leads_table(result: CaptionsResult) -> Table:
    others = [name for name in result.main_systems if name != result.scores["method"]]
    lead, low, high = (by_metric(result, others, f"lead{end}") for end in ("", "_ci_low", "_ci_high"))

    def cell(system: str, metric: str) -> Cell:
        value, least, most = (table[metric][system] for table in (lead, low, high))
        mark = "highest" if least > 0 else "lowest" if most < 0 else ""
        return Cell(f"{value:+.4f}{_interval(least, most, '+.4f')}", mark)

    return Table(
        "lead over", list(lead.columns), [Row(s, [cell(s, m) for m in lead.columns]) for s in others]
    )


def _interval(low: float, high: float, form: str) -> str:
    return f" ({low:{form}}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{high:{form}})"


def _images(scores: Mapping[str, Any], metric: str) -> int:
    return scores.get(f"images_{metric}", scores["images"])
