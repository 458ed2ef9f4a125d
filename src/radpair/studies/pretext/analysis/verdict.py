"""What a test of a difference concludes."""

import math
from collections.abc import Hashable, Mapping, Sequence
from enum import StrEnum
from typing import Any

from radpair.metrics.inference import ALPHA

Test = Mapping[Hashable, Any]  # a row of a table of tests


class Verdict(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    SLIGHTLY_HIGHER = "higher, but possibly negligible"
    SLIGHTLY_LOWER = "lower, but possibly negligible"
    NEGLIGIBLE = "negligible"
    NOT_DETECTED = "no difference detected"
    UNTESTED = "untested"


def is_significant(test: Test) -> bool:
    return bool(test["p_holm"] < ALPHA)


def compute_excluded_effect(test: Test) -> float:
    """The magnitude beyond which the interval excludes a difference of either sign."""
    return max(abs(test["ci_low"]), abs(test["ci_high"]))


def judge_test(test: Test, negligible: float) -> Verdict:
    """An interval within ±`negligible` is negligible, even if the test is significant."""
    if math.isnan(test["p_holm"]):
        return Verdict.UNTESTED
    if compute_excluded_effect(test) < negligible:
        return Verdict.NEGLIGIBLE
    if not is_significant(test):
        return Verdict.NOT_DETECTED
    if abs(test["difference"]) < negligible:
        return Verdict.SLIGHTLY_HIGHER if test["difference"] > 0 else Verdict.SLIGHTLY_LOWER
    return Verdict.HIGHER if test["difference"] > 0 else Verdict.LOWER


def reverse_test(test: Test) -> Test:
    """The test of b - a, from that of a - b."""
    return {**test, "difference": -test["difference"], "ci_low": -test["ci_high"], "ci_high": -test["ci_low"]}


def select_tests_against(reference: str, family: Sequence[Test]) -> dict[str, Test]:
    """By scenario: the test of that scenario minus `reference`, whichever is `a` in `family`."""
    return {
        test["a" if test["b"] == reference else "b"]: test if test["b"] == reference else reverse_test(test)
        for test in family
        if reference in (test["a"], test["b"])
    }
