"""The findings of the harder evaluations and of sweeps, on the internal test set."""

from collections.abc import Iterator

from radpair.reporting.study import outcomes
from radpair.reporting.study.numbers import interval
from radpair.reporting.study.outcomes import Outcome
from radpair.reporting.study.verdicts import describe_tests, index_tests, where
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.verdict import select_tests_against
from radpair.studies.pretext.names import DEFAULT, HEADLINE_RANK, IMAGE_VARIANT, INTERNAL
from radpair.studies.pretext.scenarios import LINEAR

_MOST_VARIANTS = 6


def variant_findings(result: StudyResult) -> Iterator[tuple[str, str]]:
    """By topic. Of many variants, only the first that change one setting, and none that the opening shows."""
    primary = result.primary
    skipped = {primary.variant} if primary.has_difference else {primary.variant, IMAGE_VARIANT}
    if primary.variant != DEFAULT and primary.has_difference:
        outcome = outcomes.classification(result, INTERNAL)
        yield "With the text", " ".join(describe_against_reference(result, outcome, DEFAULT))
    for outcome in outcomes.outcomes(result, INTERNAL).values():
        single = [name for name in outcome.variants if len(result.manifest["variants"][name]) == 1]
        for name in [name for name in single if name not in skipped][:_MOST_VARIANTS]:
            sentences = list(describe_against_reference(result, outcome, name))
            if name != IMAGE_VARIANT:
                sentences += _against_default(result, outcome, name)
            yield _topic(name), " ".join(sentences)
    if result.retrieval:
        yield "Retrieval", " ".join(_retrieval(result))


def _topic(variant: str) -> str:
    key, _, value = variant.partition("=")
    if key == "finetune.label_share":
        return f"With {100 * float(value):g}% of the labels"
    return "From the image alone" if variant == IMAGE_VARIANT else variant


def describe_against_reference(
    result: StudyResult, outcome: Outcome, variant: str, opening: str = "Against"
) -> Iterator[str]:
    rows = where(outcome.means.dropna(subset="mean"), variant=variant)
    if not (means := {row["scenario"]: row["mean"] for row in rows if row["scenario"] != LINEAR}):
        return
    pivot = str(result.reference if result.reference in means else max(means, key=means.__getitem__))
    family = [test for test in where(outcome.comparisons, variant=variant) if test["b"] != LINEAR]
    if text := describe_tests(select_tests_against(pivot, family), result.statistics.negligible):
        yield f"{opening} {pivot} ({outcome.quantity} {means[pivot]:.3f}): {text}."
    else:
        yield f"For {pivot}, the {outcome.quantity} is {means[pivot]:.3f}."


def _against_default(result: StudyResult, outcome: Outcome, variant: str) -> Iterator[str]:
    if tests := index_tests(outcome.changes, "scenario", variant=variant):
        [key] = result.manifest["variants"][variant]
        usual = next(iter(result.manifest["levels"][key]))
        yield f"Against {key}={usual}: {describe_tests(tests, result.statistics.negligible)}."


def _retrieval(result: StudyResult) -> Iterator[str]:
    assert result.retrieval
    outcome, validation = outcomes.retrieval(result.retrieval, INTERNAL), result.retrieval.validation
    among = result.retrieval.candidates[INTERNAL]
    for name, variant, _ in validation[validation["scenario"] != LINEAR].head(1).to_numpy():
        # A shared run's own variant is always one of those that it serves.
        [row] = where(outcome.means, scenario=name, variant=variant)
        chosen = name if variant == DEFAULT else f"{name} with {variant}"
        figure = f"{row['mean']:.3f} {interval(row['ci_low'], row['ci_high'], 3)}".strip()
        yield (
            f"The validation split chooses {chosen}. Among {among} candidates, its {outcome.quantity} is "
            f"{figure} over both directions, where chance is {min(HEADLINE_RANK / among, 1):.2f}."
        )
        for control in where(outcome.means, scenario=LINEAR, variant=variant):
            tests = index_tests(outcome.comparisons, "a", variant=variant, a=name, b=LINEAR)
            text = describe_tests(tests, result.statistics.negligible)
            yield f"Against the linear control ({control['mean']:.3f}): {text}."
    yield from describe_against_reference(result, outcome, DEFAULT)
