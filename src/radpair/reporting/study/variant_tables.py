"""The tables of variants and of retrieval."""

from radpair.reporting.study.inference_tables import own_rows, tests_table
from radpair.reporting.study.numbers import interval, number
from radpair.reporting.study.outcomes import Outcome, outcomes
from radpair.reporting.study.verdicts import where
from radpair.reporting.tables import INTERVAL, Cell, Row, Table, mean_and_deviation
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.retrieval import RetrievalResult
from radpair.studies.pretext.analysis.verdict import is_significant
from radpair.studies.pretext.names import AVERAGE, DIRECTIONS, HEADLINE_RANK, RANKS, titled
from radpair.studies.pretext.scenarios import LINEAR


def variant_tables(result: StudyResult, test_set: str) -> dict[str, Table]:
    """By the name of the file of each."""
    tables = {name: means_table(own, result.reference) for name, own in outcomes(result, test_set).items()}
    tests = {
        "variant-comparisons": (result.variant_comparisons, ["variant", "metric", "a", "b"]),
        "variant-changes": (result.variant_changes, ["variant", "metric", "scenario"]),
        "variant-effects": (result.variant_effects, ["variant", "metric", "effect"]),
    }
    if retrieval := result.retrieval:
        tables["retrieval"] = recall_table(retrieval, test_set)
        tests["retrieval-comparisons"] = retrieval.comparisons, ["variant", "direction", "k", "a", "b"]
        tests["retrieval-changes"] = retrieval.changes, ["variant", "direction", "k", "scenario"]
    return tables | {
        name: tests_table(own_rows(table, test_set), about) for name, (table, about) in tests.items()
    }


def means_table(outcome: Outcome, reference: str | None) -> Table:
    """A mark is a detectable difference from the reference in the same variant."""
    marks = {
        (test["variant"], test["a"]): "highest" if test["difference"] > 0 else "lowest"
        for test in where(outcome.comparisons, b=reference)
        if is_significant(test)
    }
    cells = {
        (key := (row["variant"], row["scenario"])): Cell(
            mean_and_deviation(row["mean"], row["std"]), marks.get(key, "")
        )
        for row in outcome.means.to_dict("records")
    }
    scenarios = outcome.means["scenario"].unique().tolist()
    rows = [
        Row(variant, [cells.get((variant, name), Cell("")) for name in scenarios])
        for variant in outcome.variants
    ]
    return Table("variant", scenarios, rows)


def recall_table(result: RetrievalResult, test_set: str) -> Table:
    figures = {
        (row["scenario"], row["variant"], row["direction"], row["k"]): row
        for row in where(result.summary, test_set=test_set)
    }
    rows = []
    for scenario, variant, valid in result.validation.to_numpy():
        both = figures[scenario, variant, AVERAGE, HEADLINE_RANK]
        texts = [
            number(valid, 3),
            mean_and_deviation(both["mean"], both["std"]),
            interval(both["ci_low"], both["ci_high"], 3),
            *(number(figures[scenario, variant, way, k]["mean"], 3) for way in DIRECTIONS for k in RANKS),
        ]
        rows.append(Row(titled(scenario, variant), [*map(Cell, texts)], is_total=scenario == LINEAR))
    each = [f"{way}, at {k}" if k == RANKS[0] else f"at {k}" for way in DIRECTIONS for k in RANKS]
    return Table("scenario", ["validation", f"recall at {HEADLINE_RANK}", INTERVAL, *each], rows)
