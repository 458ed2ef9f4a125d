"""The phrases in which the report gives a family of tests."""

from collections.abc import Mapping

import pandas as pd

from radpair.reporting.study.numbers import format_magnitude, format_upper_bound, listed
from radpair.studies.pretext.analysis.verdict import Test, Verdict, compute_excluded_effect, judge_test


def describe_tests(tests: Mapping[str, Test], negligible: float) -> str:
    """The names in `tests`, grouped by verdict. A null result states the effects that it excludes."""
    clauses = []
    for verdict in Verdict:
        if not (group := select_by_verdict(tests, verdict, negligible)):
            continue
        if verdict in (Verdict.NOT_DETECTED, Verdict.NEGLIGIBLE):
            bound = format_upper_bound(max(map(compute_excluded_effect, group.values())))
            clauses.append(f"{verdict} for {listed(list(group))} (effects beyond ±{bound} are excluded)")
        elif verdict == Verdict.UNTESTED:
            clauses.append(f"{verdict} for {listed(list(group))}")
        else:
            names = [f"{name} (by {format_magnitude(test['difference'])})" for name, test in group.items()]
            clauses.append(f"{verdict} for {listed(names)}")
    return "; ".join(clauses)


def select_by_verdict(tests: Mapping[str, Test], verdict: Verdict, negligible: float) -> dict[str, Test]:
    return {name: test for name, test in tests.items() if judge_test(test, negligible) == verdict}


def index_tests(table: pd.DataFrame, key: str, **conditions: object) -> dict[str, Test]:
    """The rows of `table` that meet `conditions`, by their value in the column `key`."""
    return {row[key]: row for row in where(table, **conditions)}


def where(table: pd.DataFrame, **wanted: object) -> list[Test]:
    return [row for row in table.to_dict("records") if all(row[key] == wanted[key] for key in wanted)]
