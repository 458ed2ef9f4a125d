"""Which tables and figures a study has, by the names of their files."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from radpair.reporting.study import figures, outcomes, score_tables
from radpair.reporting.study.inference_tables import inference_tables
from radpair.reporting.study.methods import departures_table
from radpair.reporting.study.opening import build_answer_table
from radpair.reporting.study.paper import beside_the_paper
from radpair.reporting.study.variant_figures import sweep_plots
from radpair.reporting.study.variant_tables import variant_tables
from radpair.reporting.tables import Table
from radpair.studies.pretext.analysis.flags import FEW_CASES
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.analysis.scores import AUC, AUPRC
from radpair.studies.pretext.names import AVERAGE, AVERAGES, DEFAULT, IMAGE_VARIANT
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, IMAGE_ONLY, SHUFFLED_IMAGE

MOST_ROWS, MOST_PANELS, _MOST_CURVES = 40, 20, 6


def tables_of(result: StudyResult) -> dict[str, Table]:
    tables = {
        "answer": build_answer_table(result),
        "prevalence": score_tables.prevalence_table(result),
        "pretraining": score_tables.pretraining_table(result),
        "flags": score_tables.flags_table(result),
        "departures": departures_table(result),
    }
    for test_set in result.test_sets:
        own = (
            inference_tables(result, test_set)
            | variant_tables(result, test_set)
            | {
                "averages": score_tables.headline_table(result, test_set),
                "auc": score_tables.by_label_table(result, test_set),
                "auc-image-only": score_tables.by_label_table(result, test_set, variant=IMAGE_VARIANT),
                "auprc": score_tables.by_label_table(result, test_set, f"{AUPRC}_"),
                "paper": beside_the_paper(result, test_set),
                "funnel": score_tables.data_funnel(result, test_set),
            }
        )
        tables |= {f"{name}_{test_set}": table for name, table in own.items()}
    return {name: table for name, table in tables.items() if table.rows}


def figures_of(result: StudyResult) -> Iterator[tuple[str, Figure]]:
    for test_set in result.test_sets:
        for name, figure in (
            *_forests(result, test_set),
            *_scores(result, test_set),
            *_variants(result, test_set),
        ):
            yield f"{name}_{test_set}", figure
    shown = result.losses[(result.losses["variant"] == DEFAULT) & (result.losses["stage"] != "retrieval")]
    for stage, losses in shown.groupby("stage"):
        draw = figures.pretraining_plot if stage == "pretrain" else figures.fine_tuning_plot
        yield f"{stage}-losses", draw(losses)


def _forests(result: StudyResult, test_set: str) -> Iterator[tuple[str, Figure]]:
    """The comparisons and the effects are those of the variant that opens the report."""
    variant = result.primary.variant
    tables = [result.comparisons, result.effects]
    if variant != DEFAULT:
        tables = [
            table[table["variant"] == variant]
            for table in (result.variant_comparisons, result.variant_effects)
        ]
    comparisons, effects, controls = (
        table[table["test_set"] == test_set].dropna(subset="difference")
        for table in (*tables, result.controls)
    )
    if len(tests := comparisons[comparisons["metric"] == AUC]):
        names = tests["a"] if result.reference else tests["a"] + " \N{MINUS SIGN} " + tests["b"]
        quantity = "difference in macro AUROC" + (f" from {result.reference}" if result.reference else "")
        yield "forest", figures.forest_plot(names.tolist(), tests, quantity)
    if len(tests := effects[effects["metric"] == AUC]):
        yield "effects", figures.forest_plot(tests["effect"].tolist(), tests, "effect on the macro AUROC")
    shown = controls["label"].isin([AVERAGE, *_commonest(result, test_set, MOST_ROWS)])
    if len(tests := controls[(controls["control"] == SHUFFLED_IMAGE) & shown]):
        yield "image", figures.forest_plot(tests["label"].tolist(), tests, "AUROC lost with shuffled images")


def _scores(result: StudyResult, test_set: str) -> Iterator[tuple[str, Figure]]:
    if not (labels := _commonest(result, test_set, MOST_ROWS)):
        return
    runs = result.averages[(result.averages["test_set"] == test_set) & (result.averages["label"] == AVERAGE)]
    runs = runs[runs["variant"] == result.primary.variant]
    yield (
        "seeds",
        figures.seed_plot(runs, set(result.flags.loc[result.flags["flag"] != FEW_CASES, "subject"])),
    )
    summary = result.default_summary[result.default_summary["test_set"] == test_set]
    means = summary.pivot(index="label", columns="scenario", values="mean")[list(result.places)]
    yield "heat-map", figures.heat_map(means.loc[[*labels, AVERAGE]])
    first = result.manifest["control_scenario"], result.reference, BAG_OF_WORDS, IMAGE_ONLY, SHUFFLED_IMAGE
    by_mean = means.T[AVERAGE].sort_values(ascending=False, kind="stable").index
    few = [str(name) for name in dict.fromkeys([*first, *by_mean]) if name in result.places][:_MOST_CURVES]
    yield (
        "roc",
        figures.roc_plot(
            result.curves.loc[[test_set]].droplevel(0), _commonest(result, test_set, MOST_PANELS), few
        ),
    )
    split = result.manifest["data"]["internal"]["splits"]["finetune"]
    every = means.drop(list(AVERAGES))[few]
    yield (
        "prevalence",
        figures.prevalence_plot(every, [split["labels"][y] / split["samples"] for y in every.index]),
    )


def _variants(result: StudyResult, test_set: str) -> Iterator[tuple[str, Figure]]:
    for name, outcome in outcomes.outcomes(result, test_set).items():
        yield from ((f"{name}_{key}", figure) for key, figure in sweep_plots(outcome, result.manifest))
    if result.retrieval:
        outcome = outcomes.retrieval(result.retrieval, test_set)
        if len(
            tests := outcome.comparisons[outcome.comparisons["variant"] == DEFAULT].dropna(
                subset="difference"
            )
        ):
            names = (tests["a"] + " \N{MINUS SIGN} " + tests["b"].str.removeprefix("control:")).tolist()
            yield "retrieval", figures.forest_plot(names, tests, f"difference in {outcome.quantity}")


def _commonest(result: StudyResult, test_set: str, most: int) -> list[str]:
    """Of the labels that have an AUC, in the study's order."""
    about = result.test_sets[test_set]
    defined = {label: count for label, count in about["labels"].items() if 0 < count < about["samples"]}
    chosen = sorted(defined, key=lambda label: -defined[label])[:most]
    return [label for label in defined if label in chosen]
