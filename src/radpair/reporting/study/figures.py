"""A study's figures."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radpair.metrics.inference import ALPHA
from radpair.reporting.drawing import BLUE, COLOURS, DASHES, INK, MARKERS, RED, RULE, make_plain, series_style
from radpair.studies.pretext.scenarios import CONTROLS

_LONGEST_NAME = 28


def forest_plot(names: Sequence[str], tests: pd.DataFrame, quantity: str) -> Figure:
    """A line per test, with its interval. The dot is filled where Holm's correction leaves it standing."""
    figure, axes = _lines(names, quantity)
    lines, found = np.arange(len(tests)), (tests["p_holm"] < ALPHA).to_numpy()
    axes.axvline(0, color=INK, linewidth=1)
    axes.hlines(lines, tests["ci_low"], tests["ci_high"], color=BLUE, linewidth=2)
    for chosen, face in ((found, BLUE), (~found, "white")):
        axes.plot(tests["difference"][chosen], lines[chosen], "o", color=BLUE, markerfacecolor=face, zorder=3)
    return figure


def seed_plot(runs: pd.DataFrame, flagged: Collection[str]) -> Figure:
    """A line per scenario, with a dot per run and a bar at their mean. A flagged run is a cross."""
    figure, axes = _lines(runs["scenario"].unique().tolist(), "macro AUROC")
    for line, (name, own) in enumerate(runs.groupby("scenario", sort=False)):
        heights = line + np.linspace(-0.3, 0.3, len(own) + 2)[1:-1]  # so that equal values stay apart
        crossed, colour = own["run"].isin(flagged).to_numpy(), "#777777" if name in CONTROLS else BLUE
        axes.plot(own["auc"][~crossed], heights[~crossed], "o", color=colour, alpha=0.7, markersize=5, mew=0)
        axes.plot(own["auc"][crossed], heights[crossed], "x", color=RED, markersize=6, mew=1.6)
        mean = own.groupby("pretrain_seed")["auc"].mean().mean()
        axes.vlines(mean, line - 0.35, line + 0.35, color=INK, linewidth=1.2, zorder=3)
    return figure


def heat_map(means: pd.DataFrame) -> Figure:
    """Takes labels x scenarios."""
    rows, columns = means.shape
    figure = Figure(figsize=(3 + 0.52 * columns, 1.6 + 0.3 * rows), layout="constrained")
    axes, lowest = figure.subplots(), min(math.floor(10 * means.min().min()) / 10, 0.9)
    cells = axes.pcolormesh(
        means.to_numpy(), cmap="cividis", vmin=lowest, vmax=1, edgecolors="white", linewidth=0.5
    )
    for (row, column), mean in np.ndenumerate(means.to_numpy()):
        ink = "white" if mean < (1 + lowest) / 2 else "black"
        text = axes.text(column + 0.5, row + 0.5, f"{mean:.3f}", ha="center", va="center", color=ink, size=7)
        text.set_in_layout(False)
    axes.set_xticks(
        np.arange(columns) + 0.5, means.columns, rotation=40, ha="right", rotation_mode="anchor", size=9
    )
    axes.set_yticks(np.arange(rows) + 0.5, [*map(shortened, means.index)], size=9)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(cells, label="mean AUROC")
    return figure


def roc_plot(curves: pd.DataFrame, labels: Sequence[str], scenarios: Sequence[str]) -> Figure:
    figure, panels = panels_of(labels, "false positive rate", "true positive rate")
    for label, axes in zip(labels, panels, strict=True):
        axes.plot([0, 1], [0, 1], color=RULE)
        for number, name in enumerate(scenarios):
            rates = curves.xs((label, name)).to_numpy()
            style = DASHES[number % len(DASHES)]
            axes.plot(
                [0, *curves.columns], [0, *rates], style, color=COLOURS[number], linewidth=1.4, label=name
            )
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return with_legend(figure, panels)


def prevalence_plot(means: pd.DataFrame, prevalence: Sequence[float]) -> Figure:
    """Takes labels x scenarios, and each label's share of the fine-tuning split."""
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    axes = make_plain(figure.subplots())
    for number, name in enumerate(means):
        axes.plot(
            prevalence, means[name], MARKERS[number], color=COLOURS[number], alpha=0.8, ms=5, label=name
        )
    axes.set(xlabel="the label's prevalence in fine-tuning", ylabel="mean AUROC", xlim=(0, None))
    axes.xaxis.set_major_formatter("{x:.0%}")
    return with_legend(figure, [axes])


def pretraining_plot(losses: pd.DataFrame) -> Figure:
    """A panel per task, with a line per run."""
    valid = losses[losses["split"] == "valid"]
    tasks, scenarios = valid["task"].unique().tolist(), valid["scenario"].unique().tolist()
    figure, panels = panels_of(tasks, "step", "validation loss", size=3)
    for (task, scenario, _), log in valid.groupby(["task", "scenario", "run"], sort=False):
        style = series_style(scenarios.index(scenario))
        panels[tasks.index(task)].plot(log["step"], log["loss"], label=scenario, **style)
    return with_legend(figure, panels)


def fine_tuning_plot(losses: pd.DataFrame) -> Figure:
    """A panel per scenario, with two lines per run."""
    scenarios = losses["scenario"].unique().tolist()
    figure, panels = panels_of(scenarios, "step", "loss")
    for (scenario, split), logs in losses.groupby(["scenario", "split"], sort=False):
        by_run = logs.pivot(index="step", columns="run", values="loss")
        style, colour, name = ("--", RED, "training") if split == "train" else ("-", BLUE, "validation")
        lines = panels[scenarios.index(scenario)].plot(by_run, style, color=colour, linewidth=0.9, alpha=0.7)
        lines[0].set_label(name)
    for axes in panels:
        axes.set_ylim(0, 1.05 * losses["loss"].max())
    return with_legend(figure, panels)


def _lines(names: Sequence[str], quantity: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 0.8 + 0.3 * len(names)), layout="constrained")
    axes = make_plain(figure.subplots())
    axes.set_yticks(range(len(names)), [*map(shortened, names)])
    axes.set(xlabel=quantity, ylim=(len(names) - 0.5, -0.5))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure, axes


def panels_of(
    titles: Sequence[str], across: str, up: str, size: float = 2, most_columns: int = 5
) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), most_columns)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(max(size * columns + 0.4, 5.6), 0.95 * size * rows + 0.6), layout="constrained")
    panels = [make_plain(figure.add_subplot(rows, columns, place + 1)) for place in range(len(titles))]
    for place, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        axes.set_title(shortened(title), size=9)
        axes.set_xlabel(across if place >= len(titles) - columns else "", size=8)
        axes.set_ylabel("" if place % columns else up, size=8)
        axes.locator_params(nbins=4)
        axes.tick_params(labelsize=8)
    return figure, panels


def with_legend(figure: Figure, panels: Sequence[Axes]) -> Figure:
    lines = {
        name: line for axes in panels for line, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = int(figure.get_figwidth() / 1.7)
    figure.legend(lines.values(), lines, frameon=False, loc="outside lower center", ncols=columns, fontsize=8)
    return figure


def shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"
