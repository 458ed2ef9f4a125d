"""Classification and retrieval in one shape, so that the variants of both are shown alike."""

from dataclasses import dataclass

import pandas as pd

from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.retrieval import RetrievalResult
from radpair.studies.pretext.analysis.scores import AUC
from radpair.studies.pretext.analysis.variants import Variants
from radpair.studies.pretext.names import AVERAGE, DEFAULT, HEADLINE_RANK


@dataclass(frozen=True)
class Outcome:
    """The headline measure on one test set."""

    quantity: str
    variants: Variants
    means: pd.DataFrame  # by scenario and variant
    comparisons: pd.DataFrame  # within each variant
    changes: pd.DataFrame  # from the default one


def classification(result: StudyResult, test_set: str) -> Outcome:
    default = result.comparisons.assign(variant=DEFAULT)
    tests = pd.concat([default, result.variant_comparisons]), result.variant_changes
    return Outcome(
        "macro AUROC",
        result.variants,
        _only(result.summary, test_set=test_set, label=AVERAGE).query(
            "not scenario.str.startswith('control:')"
        ),
        *(_only(table, test_set=test_set, metric=AUC) for table in tests),
    )


def retrieval(result: RetrievalResult, test_set: str) -> Outcome:
    tables = result.summary, result.comparisons, result.changes
    return Outcome(
        f"recall at {HEADLINE_RANK}",
        result.variants,
        *(_only(table, test_set=test_set, direction=AVERAGE, k=HEADLINE_RANK) for table in tables),
    )


def outcomes(result: StudyResult, test_set: str) -> dict[str, Outcome]:
    """Those with several variants, by the start of their files' names."""
    both = {"variants": classification(result, test_set)}
    if result.retrieval:
        both["retrieval-variants"] = retrieval(result.retrieval, test_set)
    return {
        name: own for name, own in both.items() if len(own.variants) > 1 and own.means["mean"].notna().any()
    }


def _only(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    return table[table[list(wanted)].eq(list(wanted.values())).all(axis=1)]
