"""The short answer that opens the report, and its table."""

from collections.abc import Iterator

import pandas as pd

from radpair.core.errors import counted
from radpair.reporting.study.numbers import format_upper_bound, interval, listed, number
from radpair.reporting.study.verdicts import index_tests, select_by_verdict, where
from radpair.reporting.tables import INTERVAL, Cell, Row, Table
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.verdict import Test, Verdict, compute_excluded_effect
from radpair.studies.pretext.names import AVERAGE, DEFAULT, IMAGE_VARIANT, INTERNAL
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, LINEAR_PROBE

_MAX_LISTED_SCENARIOS = 4
_MARKS = {Verdict.HIGHER: "highest", Verdict.LOWER: "lowest"}
_REFERENCES = {"general": "no radiology pretraining", "random": "random weights"}


def build_opening(result: StudyResult) -> list[str]:
    """Paragraphs about the internal test set. The first is the answer."""
    if result.answer.empty:
        return []
    paragraphs = _describe_comparison(result), _describe_bag_of_words(result), _describe_linear_probe(result)
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def build_answer_table(result: StudyResult) -> Table:
    """A row per scenario, then the control that had the same input."""
    answer, rows = result.primary, []
    for test in answer.table.to_dict("records"):
        cells = [Cell(_format_score(test["auc"], test["auc_ci_low"], test["auc_ci_high"]))]
        if pd.isna(test["verdict"]):
            cells += [Cell(""), Cell("reference" if test["scenario"] == answer.reference else ""), Cell("")]
        else:
            verdict = Cell(_describe_verdict(test), _MARKS.get(test["verdict"], ""))
            cells += [Cell(_format_difference(test)), verdict, Cell(_describe_runs_to_halve(result, test))]
        rows.append(Row(test["scenario"], cells))
    control = LINEAR_PROBE if answer.is_image_only else BAG_OF_WORDS
    for row in where(result.default_summary, scenario=control, test_set=INTERNAL, label=AVERAGE):
        score = Cell(_format_score(row["mean"], row["ci_low"], row["ci_high"]))
        rows.append(Row(control, [score, Cell(""), Cell("control"), Cell("")], is_total=True))
    kind = "scenario" if result.has_repeated_pretraining else "encoder"
    columns = [
        f"macro AUROC ({INTERVAL})",
        f"{kind} \N{MINUS SIGN} {answer.reference} ({INTERVAL})",
        "verdict",
    ]
    if any(row.cells[-1].text for row in rows):
        return Table(kind, [*columns, "to halve the interval"], rows, is_prose=True)
    return Table(kind, columns, [Row(r.name, r.cells[:-1], r.is_total) for r in rows], is_prose=True)


def _describe_comparison(result: StudyResult) -> Iterator[str]:
    answer, negligible = result.primary, result.statistics.negligible
    rows = index_tests(answer.table, "scenario")
    reference_row = rows.pop(str(answer.reference))
    inputs = "From the image alone" if answer.is_image_only else "From the image and the text"
    about = [*filter(None, [_REFERENCES.get(str(answer.reference))]), number(reference_row["auc"], 3)]
    reference = f"{answer.reference} ({', '.join(about)})"
    tests = {name: row for name, row in rows.items() if not pd.isna(row["p_holm"])}
    if not tests:
        best = answer.table.iloc[0]
        yield f"{inputs}, {best['scenario']} has a macro AUROC of {number(best['auc'], 3)}."
        yield "No difference can be tested." if rows else "There is no other scenario to compare it with."
        return
    higher, lower = (select_by_verdict(tests, side, negligible) for side in (Verdict.HIGHER, Verdict.LOWER))
    if higher:
        name, best_test = next(iter(higher.items()))
        subject = name if result.has_repeated_pretraining else f"this {name} encoder"
        yield (
            f"{inputs}, {subject} beats {reference} by {number(best_test['difference'], 3)} in macro AUROC "
            f"{interval(best_test['ci_low'], best_test['ci_high'], 3)}, and reaches {best_test['auc']:.3f}."
        )
        if others := list(higher)[1:]:
            yield f"Also higher: {listed(others, _MAX_LISTED_SCENARIOS)}."
    elif answer.reference not in (result.reference, "general"):  # then the best scenario is the reference
        yield f"{inputs}, the highest macro AUROC is that of {reference}."
        if not lower:
            yield "It is not shown to beat any other."
    else:
        subject = "no scenario" if result.has_repeated_pretraining else "none of these encoders"
        is_slight = select_by_verdict(tests, Verdict.SLIGHTLY_HIGHER, negligible)
        margin = f" by {negligible:g} or more" if is_slight or _are_all_negligible(tests, negligible) else ""
        yield f"{inputs}, {subject} is shown to beat {reference}{margin} in macro AUROC."
        if (max_gain := max(test["ci_high"] for test in tests.values())) > 0:
            yield f"The intervals exclude gains above {format_upper_bound(max_gain)}."
    if lower:
        yield f"Lower: {listed(list(lower), _MAX_LISTED_SCENARIOS)}."


def _are_all_negligible(tests: dict[str, Test], negligible: float) -> bool:
    return all(compute_excluded_effect(test) < negligible for test in tests.values())


def _describe_bag_of_words(result: StudyResult) -> Iterator[str]:
    tests = index_tests(result.controls, "scenario", test_set=INTERNAL, control=BAG_OF_WORDS, label=AVERAGE)
    if not tests:
        return
    means = result.get_macro_aurocs(INTERNAL, DEFAULT)
    best, control = str(means[list(tests)].idxmax()), f"a bag of words ({number(means[BAG_OF_WORDS], 3)})"
    reads_text = result.manifest["settings"]["finetune"]["input"] == "both"
    inputs = "With the text" if reads_text else "Without the text"
    if result.primary.text_reveals_labels:
        yield f"The text gives the labels away: no scenario is shown to beat {control}."
        if reads_text:
            yield f"With the text, the best scenario reaches {means[best]:.3f}."
        if reads_text and IMAGE_VARIANT not in result.manifest["variants"]:
            yield "To compare the scenarios without the text, add image-only to the setting evaluations."
    elif higher := select_by_verdict(tests, Verdict.HIGHER, result.statistics.negligible):
        yield f"{inputs}, {control} is beaten by {_list_scenarios(list(higher), len(tests))}."
    else:
        yield f"{inputs}, {best} has {number(means[best], 3)}, and no scenario is shown to beat {control}."


def _describe_linear_probe(result: StudyResult) -> Iterator[str]:
    tests = index_tests(result.controls, "scenario", test_set=INTERNAL, control=LINEAR_PROBE, label=AVERAGE)
    if not tests:
        return
    score = result.get_macro_aurocs(INTERNAL, DEFAULT)[LINEAR_PROBE]
    higher = select_by_verdict(tests, Verdict.HIGHER, result.statistics.negligible)
    yield f"A linear probe on the same image features and labels reaches {number(score, 3)}."
    if higher:
        yield f"From the image alone, it is beaten by {_list_scenarios(list(higher), len(tests))}."
    else:
        name, best = max(tests.items(), key=lambda item: item[1]["difference"])
        yield "No scenario is shown to beat it from the image alone:"
        yield f"{name} \N{MINUS SIGN} probe is {_format_difference(best)}."


def _list_scenarios(names: list[str], scenario_count: int) -> str:
    return "every scenario" if len(names) == scenario_count > 1 else listed(names, _MAX_LISTED_SCENARIOS)


def _describe_verdict(test: Test) -> str:
    if pd.isna(test["excluded_effect"]):
        return test["verdict"]
    return f"{test['verdict']}; excludes effects beyond ±{format_upper_bound(test['excluded_effect'])}"


def _describe_runs_to_halve(result: StudyResult, test: Test) -> str:
    """Four times both the seeds and the patients always halves an interval."""
    if pd.isna(test["excluded_effect"]):
        return ""
    noun = "pretraining" if result.has_repeated_pretraining else "fine-tuning"
    if pd.isna(test["seeds_to_halve"]):
        return f"{counted(4 * test['seeds'], noun)} each, 4\N{MULTIPLICATION SIGN} patients"
    return f"{counted(test['seeds_to_halve'], noun)} each"


def _format_score(mean: float, low: float, high: float) -> str:
    return f"{number(mean, 3)} {interval(low, high, 3)}".strip()


def _format_difference(test: Test) -> str:
    return f"{number(test['difference'], 3, sign='+')} {interval(test['ci_low'], test['ci_high'], 3)}".strip()
