"""The tables of counts and scores, laid out as in the PreRadE paper."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from radpair.reporting.study.numbers import interval, number
from radpair.reporting.tables import INTERVAL, Cell, Row, Table, funnel_table, mean_and_deviation
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.names import AVERAGE, AVERAGES, DEFAULT, INTERNAL


def headline_table(result: StudyResult, test_set: str) -> Table:
    summary = result.default_summary
    rows = [
        Row(
            row["scenario"],
            [
                Cell(f"{row['seeds']:,}"),
                Cell(mean_and_deviation(row["mean"], row["std"])),
                Cell(interval(row["ci_low"], row["ci_high"], 3)),
                Cell(mean_and_deviation(row["auprc_mean"], row["auprc_std"])),
                Cell(interval(row["auprc_ci_low"], row["auprc_ci_high"], 3)),
            ],
        )
        for row in summary[(summary["test_set"] == test_set) & (summary["label"] == AVERAGE)].to_dict(
            "records"
        )
    ]
    return Table("scenario", ["runs", "macro AUROC", INTERVAL, "macro AUPRC", INTERVAL], rows)


def by_label_table(result: StudyResult, test_set: str, prefix: str = "", variant: str = DEFAULT) -> Table:
    """The paper's Table 3. With the prefix of AUPRC's columns, the same for that."""
    summary = result.summary[
        (result.summary["test_set"] == test_set) & (result.summary["variant"] == variant)
    ]
    summary = summary.assign(mean=summary[f"{prefix}mean"], std=summary[f"{prefix}std"])
    counts, rows = result.test_sets[test_set], []
    for label, scores in summary.groupby("label", sort=False):
        means = scores["mean"].round(3).where(scores["scenario"].isin(result.scenarios))  # as shown
        marks = {means.max(): "highest", means.min(): "lowest"} if means.nunique() > 1 else {}
        texts = map(mean_and_deviation, scores["mean"], scores["std"], strict=True)
        cells = [Cell(text, marks.get(mean, "")) for text, mean in zip(texts, means, strict=True)]
        if label in AVERAGES:
            rows.append(Row(str(label), [Cell(""), Cell(""), *cells], is_total=True))
        else:
            cases = Cell(f"{counts['labels'][label]:,}")
            rows.append(Row(str(label), [cases, _prevalence(counts, str(label)), *cells]))
    return Table("label", ["cases", "prevalence", *summary["scenario"].unique()], rows)


def prevalence_table(result: StudyResult) -> Table:
    """The paper's Table 2."""
    data = result.manifest["data"]
    sets = [*data["internal"]["splits"].items(), *data["external"].items()]
    rows = [
        Row(label, [_prevalence(counts, label) for _, counts in sets]) for label in data["internal"]["labels"]
    ]
    for name, key in (("pairs", "samples"), ("patients", "patients")):
        rows.append(Row(name, [Cell(f"{counts[key]:,}") for _, counts in sets], is_total=True))
    return Table("label", [name for name, _ in sets], rows)


def data_funnel(result: StudyResult, test_set: str) -> Table:
    data = result.manifest["data"]
    about = data["internal"] if test_set == INTERNAL else data["external"][test_set]
    parts = {name: counts["samples"] for name, counts in about.get("splits", {}).items()}
    return funnel_table(about["samples"], about["excluded"], parts)


def pretraining_table(result: StudyResult) -> Table:
    """Each task's first and last figures."""
    rows = []
    losses = result.losses[result.losses["stage"] == "pretrain"]
    for (run, task), log in losses.groupby(["run", "task"], sort=False):
        train, valid = (log[log["split"] == split] for split in ("train", "valid"))
        figures = [
            train["loss"].tail(1).mean(),  # NaN if the task was never drawn
            *valid["loss"].iloc[[0, -1]],
            log["constant_loss"].iloc[0],
            *valid["accuracy"].iloc[[0, -1]],
        ]
        cells = [Cell("" if pd.isna(figure) else number(figure, 3)) for figure in figures]
        rows.append(Row(str(run), [Cell(str(task)), *cells]))
    losses_shown = ["last training loss", "validation loss, before", "after", "of a constant answer"]
    return Table("run", ["objective", *losses_shown, "validation accuracy, before", "after"], rows)


def flags_table(result: StudyResult) -> Table:
    rows = [Row(flag, [Cell(subject), Cell(why)]) for flag, subject, why in result.flags.to_numpy()]
    return Table("flag", ["run or label", "evidence"], rows, is_prose=True)


def _prevalence(counts: Mapping[str, Any], label: str) -> Cell:
    return Cell(
        f"{counts['labels'][label] / counts['samples']:.2%}" if label in counts["labels"] else "no label"
    )
