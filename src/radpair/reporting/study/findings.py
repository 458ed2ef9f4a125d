"""The findings that follow the opening answer. Each topic is a family of tests with its own correction.

Further tests of the same scenarios are described only if the opening comparison found a difference. Otherwise
each family would add its own 5% to the probability that a study without any effect reports one.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from radpair.core.errors import counted
from radpair.reporting.study import outcomes
from radpair.reporting.study.numbers import format_magnitude, interval, listed, number
from radpair.reporting.study.variant_findings import describe_against_reference, variant_findings
from radpair.reporting.study.verdicts import describe_tests, index_tests, select_by_verdict, where
from radpair.studies.pretext.analysis.effects import DESIGN
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.scores import AUC
from radpair.studies.pretext.analysis.verdict import (
    Test,
    Verdict,
    is_significant,
    judge_test,
    reverse_test,
)
from radpair.studies.pretext.names import AVERAGE, DEFAULT, INTERNAL
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, IMAGE_ONLY, SHUFFLED_IMAGE, TEXT_ONLY

_MAX_LISTED_LABELS = 5
_CONTROLS_WITHOUT_IMAGE = {SHUFFLED_IMAGE: "shuffled images", TEXT_ONLY: "no image"}


def findings(result: StudyResult) -> dict[str, str]:
    """By topic. They are about the macro AUROC, and about the internal test set unless they say otherwise."""
    parts = {
        "Other pairs": _describe_other_pairs(result),
        "Objectives": _describe_objectives(result),
        "Seeds and labels": _describe_spreads(result),
        "The image": _describe_image_gain(result),
        "A bag of words": _describe_labels_beyond_words(result),
        "External data": _describe_external_sets(result),
    }
    for topic, text in variant_findings(result):
        parts[topic] = chain(parts.get(topic, ()), [text])
    return {topic: text for topic, sentences in parts.items() if (text := " ".join(sentences))}


def _describe_other_pairs(result: StudyResult) -> Iterator[str]:
    """Those of a family of all pairs that the opening table lacks."""
    family = where(outcomes.classification(result, INTERNAL).comparisons, variant=result.primary.variant)
    others = [test for test in family if result.primary.reference not in (test["a"], test["b"])]
    found = [
        f"{test['a']} {'above' if test['difference'] > 0 else 'below'} {test['b']}"
        for test in others
        if judge_test(test, result.statistics.negligible) in (Verdict.HIGHER, Verdict.LOWER)
    ]
    if found:
        yield f"A difference is detected in {len(found)} of {len(others)}: {listed(found, 4)}."


def _describe_objectives(result: StudyResult) -> Iterator[str]:
    effects = pd.concat([result.effects.assign(variant=DEFAULT), result.variant_effects])
    tests = index_tests(effects, "effect", test_set=INTERNAL, metric=AUC, variant=result.primary.variant)
    if not (tests and result.has_repeated_pretraining and result.primary.has_difference):
        return
    negligible = result.statistics.negligible
    main_effects = {name: test for name, test in tests.items() if " x " not in name}
    inputs = "From the image alone, with" if result.primary.is_image_only else "With"
    verdicts = describe_tests(main_effects, negligible)
    yield f"{inputs} an objective added, over the {len(DESIGN)} scenarios of the design: {verdicts}."
    interactions = [
        f"{name} ({test['difference']:+.3f})"
        for name, test in tests.items()
        if name not in main_effects and judge_test(test, negligible) in (Verdict.HIGHER, Verdict.LOWER)
    ]
    if interactions:
        yield f"These averages hide interactions: {listed(interactions)}."


def _describe_spreads(result: StudyResult) -> Iterator[str]:
    """Both are claims about objectives in the default variant."""
    primary = result.primary
    if not (result.has_repeated_pretraining and primary.has_difference and primary.variant == DEFAULT):
        return
    for test in where(result.seed_spread, test_set=INTERNAL)[:1]:
        if not pd.isna(test["ratio"]):
            direction = "smaller" if test["ratio"] < 1 else "larger"
            yield (
                "Composite objectives against single ones, in their standard deviation across seeds: "
                f"{direction if is_significant(test) else Verdict.NOT_DETECTED}, at a ratio of "
                f"{number(test['ratio'], 2)} {interval(test['ci_low'], test['ci_high'], 2)}."
            )
    for test in where(result.label_spread_mlm, test_set=INTERNAL):
        verdict = describe_tests({"mlm": test}, result.statistics.negligible)
        yield f"The standard deviation of AUROC across labels: {verdict}."


def _describe_image_gain(result: StudyResult) -> Iterator[str]:
    scenario, negligible = result.manifest["control_scenario"], result.statistics.negligible
    for control, inputs in _CONTROLS_WITHOUT_IMAGE.items():
        if tests := _get_control_tests(result, control):
            average = tests.pop(AVERAGE)
            by_label = "".join(
                f"; {side} {text}"
                for side in (Verdict.HIGHER, Verdict.LOWER)
                if (text := _list_labels(tests, side, negligible))
            )
            verdict = describe_tests({"the macro AUROC": average}, negligible)
            yield f"Given the text, {scenario} with the image against {inputs}: {verdict}{by_label}."
    if not result.primary.is_image_only and (tests := _get_control_tests(result, IMAGE_ONLY)):
        gains = _list_labels(tests, Verdict.HIGHER, negligible)
        score = result.get_macro_aurocs(INTERNAL, DEFAULT)[IMAGE_ONLY]
        yield f"From the image alone, {scenario} reaches {score:.3f}{gains and f'; the text helps {gains}'}."


def _describe_labels_beyond_words(result: StudyResult) -> Iterator[str]:
    tests = _get_control_tests(result, BAG_OF_WORDS)
    if gains := _list_labels(tests, Verdict.HIGHER, result.statistics.negligible):
        yield f"{result.manifest['control_scenario']} beats it {gains}."


def _describe_external_sets(result: StudyResult) -> Iterator[str]:
    drops = result.external_drop[result.external_drop["scenario"].isin(result.scenarios)]
    variant = result.primary.variant
    for name, table in drops.groupby("test_set", sort=False):
        changes = [reverse_test({**test, "difference": test["drop"]}) for test in table.to_dict("records")]
        verdicts = Counter(judge_test(test, result.statistics.negligible) for test in changes)
        span = " to ".join(
            dict.fromkeys(number(-drop, 3, sign="+") for drop in table["drop"].agg(["max", "min"]))
        )
        counts = "; ".join(f"{verdict} for {counted(n, 'scenario')}" for verdict, n in verdicts.most_common())
        shared = counted(table["labels"].iloc[0], "shared label")
        inputs = "" if variant == DEFAULT else " with the text"
        yield f"On {name}, the macro AUROC{inputs} over {shared} changes by {span}: {counts}."
        if len(table) > 1:
            outcome = outcomes.classification(result, str(name))
            opening = "Against" if variant == DEFAULT else "From the image alone, against"
            yield from describe_against_reference(result, outcome, variant, opening)


def _list_labels(tests: dict[str, Test], verdict: Verdict, negligible: float) -> str:
    selected = select_by_verdict(tests, verdict, negligible)
    phrases = [f"on {label} (by {format_magnitude(test['difference'])})" for label, test in selected.items()]
    return listed(phrases, _MAX_LISTED_LABELS)


def _get_control_tests(result: StudyResult, control: str) -> dict[str, Test]:
    """By label: the controls' scenario minus `control`."""
    scenario = result.manifest["control_scenario"]
    return index_tests(result.controls, "label", test_set=INTERNAL, control=control, scenario=scenario)
