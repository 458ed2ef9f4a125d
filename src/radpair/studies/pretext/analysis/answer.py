"""The comparison that opens the report: one variant's scenarios against a reference, on the internal set."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from radpair.studies.pretext.analysis.measure import Measure
from radpair.studies.pretext.analysis.settings import StatisticsSettings
from radpair.studies.pretext.analysis.variants import Variants, compare_within
from radpair.studies.pretext.analysis.verdict import (
    Test,
    Verdict,
    compute_excluded_effect,
    is_significant,
    judge_test,
    select_tests_against,
)
from radpair.studies.pretext.names import AVERAGE, DEFAULT, IMAGE_VARIANT, INTERNAL, MOST_SEEDS
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, CONTROLS

_MIN_REVEALING_AUROC = 0.7  # below it, an unbeaten bag of words only shows that no model learnt much
_MAX_UNDETECTED_GAIN = 0.05  # a larger estimate casts doubt on the bag of words, however wide its interval
_TEST_COLUMNS = ["difference", "ci_low", "ci_high", "p_holm"]
_COLUMNS = [
    "scenario", "variant", "auc", "auc_ci_low", "auc_ci_high", "reference", *_TEST_COLUMNS, "verdict",
    "seeds", "excluded_effect", "seeds_to_halve",
]  # fmt: skip


@dataclass(frozen=True)
class Answer:
    variant: str
    is_image_only: bool
    text_reveals_labels: bool
    reference: str | None  # None until a scenario has a finished run
    table: pd.DataFrame  # a row per scenario, by descending macro AUROC
    has_difference: bool  # whether any test of its family is significant


def build_answer(
    measure: Measure,
    variants: Variants,
    controls: pd.DataFrame,
    statistics: StatisticsSettings,
    manifest: Mapping[str, Any],
) -> Answer:
    """`measure` is the internal set's macro AUROC, and `controls` the table of tests against the controls."""
    settings = manifest["settings"]
    text_reveals_labels = _is_bag_of_words_unbeaten(measure, controls, statistics.negligible)
    variant = IMAGE_VARIANT if text_reveals_labels and IMAGE_VARIANT in variants else DEFAULT
    measure = replace(measure, places=variants[variant])
    scores = {name: measure.contrast({name: 1}) for name in measure.places if name not in CONTROLS}
    ranking = sorted(scores, key=lambda name: -scores[name].mean)
    candidates = statistics.reference(settings["scenarios"]), "general", *ranking
    reference = next((name for name in candidates if name in scores), None)
    pairs = statistics.family(settings["scenarios"])
    family = compare_within({(): measure}, [], {variant: measure.places}, pairs).to_dict("records")
    tests = select_tests_against(str(reference), family)
    rows = [
        dict(zip(_COLUMNS, (name, variant, *scores[name][:3], reference), strict=False))
        | (_describe_test(tests[name], measure, statistics.negligible) if name in tests else {})
        for name in ranking
    ]
    is_image_only = variant == IMAGE_VARIANT or settings["finetune"]["input"] == "image"
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"seeds": "Int64", "seeds_to_halve": "Int64"})
    return Answer(
        variant, is_image_only, text_reveals_labels, reference, table, any(map(is_significant, family))
    )


def _is_bag_of_words_unbeaten(measure: Measure, controls: pd.DataFrame, negligible: float) -> bool:
    """Without a test, as with one seed, the estimates decide."""
    tests = controls[
        (controls["test_set"] == INTERNAL)
        & (controls["control"] == BAG_OF_WORDS)
        & (controls["label"] == AVERAGE)
    ]
    if tests.empty or measure.observed(BAG_OF_WORDS)[0] < _MIN_REVEALING_AUROC:
        return False
    return bool(tests["difference"].max() < _MAX_UNDETECTED_GAIN) and not any(
        test["difference"] >= negligible
        and judge_test(test, negligible) in (Verdict.HIGHER, Verdict.UNTESTED)
        for test in tests.to_dict("records")
    )


def _describe_test(test: Test, measure: Measure, negligible: float) -> dict[str, Any]:
    verdict, estimate = judge_test(test, negligible), measure.estimate_contrast({test["a"]: 1, test["b"]: -1})
    row = {key: test[key] for key in _TEST_COLUMNS} | {"verdict": str(verdict), "seeds": estimate.seed_count}
    if verdict in (Verdict.NOT_DETECTED, Verdict.NEGLIGIBLE):
        row["excluded_effect"] = compute_excluded_effect(test)
        row["seeds_to_halve"] = estimate.count_seeds_to_halve(MOST_SEEDS)
    return row
