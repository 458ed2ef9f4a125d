"""The plots of inspect, concepts and captions, as a page holds them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from radpair.reporting.drawing import BLUE, COLOURS, INK, MARKERS, as_address, make_plain

_MOST_BARS = 40


def histogram(pairs: Mapping[int, int], quantity: str, limit: int | None) -> str:
    """Takes how many pairs have each value. The last bar gathers a long tail."""
    values, counts = np.array(list(pairs)), np.array(list(pairs.values()))
    usual = values[np.searchsorted(counts.cumsum(), 0.995 * counts.sum())]
    top = max(int(usual), min(limit or 0, max(pairs)))
    width = top // _MOST_BARS + 1
    figure = Figure(figsize=(4, 2.4), layout="constrained")
    axes = figure.subplots()
    edges = np.arange(0, top + width + 1, width) - 0.5
    axes.hist(np.minimum(values, top), edges.tolist(), weights=counts, color=BLUE, rwidth=0.9)
    if limit and limit < values.max():
        axes.axvline(limit + 0.5, color=INK, linewidth=1, label=f"cut at {limit}")
        axes.legend(frameon=False)
    tail = f" (the last bar: up to {values.max():,})" if values.max() > top else ""
    axes.set(xlabel=quantity + tail, ylabel="pairs")
    axes.locator_params(integer=True, nbins=6, min_n_ticks=1)
    axes.spines[["top", "right"]].set_visible(False)
    return as_address(figure)


def frequency_plot(counts: ArrayLike, f1: ArrayLike) -> str:
    """A dot per concept, and a line through the mean of each doubling of the count."""
    concepts = pd.DataFrame({"count": counts, "f1": f1})
    figure, axes = _plain_axes()
    axes.plot(concepts["count"], concepts["f1"], "o", color=BLUE, alpha=0.35, markersize=5, markeredgewidth=0)
    means = concepts.groupby(concepts["count"].map(int.bit_length)).mean()
    axes.plot(means["count"], means["f1"], color=INK, linewidth=1.4, label="mean")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_xlim(-0.4, 1.5 * concepts["count"].to_numpy().max(initial=1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="training images with the concept", ylabel="the concept's F1", ylim=(-0.04, 1.04))
    axes.legend(frameon=False)
    return as_address(figure)


def threshold_plot(thresholds: ArrayLike, f1: ArrayLike, levels: Mapping[str, float]) -> str:
    """`levels` are two scores to compare the curve with, by name."""
    figure, axes = _plain_axes()
    axes.plot(thresholds, f1, color=BLUE, linewidth=2, label="one threshold for all concepts")
    for (name, level), style in zip(levels.items(), ("--", ":"), strict=True):
        axes.axhline(level, color=INK, linestyle=style, linewidth=1.2, label=name)
    axes.set(xlabel="threshold", ylabel="F1 on the validation images", xlim=(0, None), ylim=(0, None))
    figure.legend(frameon=False, loc="outside lower center", ncols=3, fontsize=8)
    return as_address(figure)


def rank_plot(ranks: pd.DataFrame) -> str:
    """A line for each row, through its place under each column's metric."""
    figure, axes = _plain_axes()
    for number, (name, places) in enumerate(ranks.iterrows()):
        shift = 0.05 * (number - (len(ranks) - 1) / 2)  # so that ties stay apart
        style = ":" if str(name).startswith("control") else "-"
        colour, marker = COLOURS[number], MARKERS[number]
        axes.plot(ranks.columns, places + shift, style, marker=marker, color=colour, linewidth=2, label=name)
    axes.set(ylabel="place", yticks=range(1, len(ranks) + 1), ylim=(len(ranks) + 0.4, 0.6))
    axes.tick_params(axis="x", labelsize=8)
    figure.legend(frameon=False, loc="outside lower center", ncols=3, fontsize=8)
    return as_address(figure)


def _plain_axes() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 3.6), layout="constrained")
    return figure, make_plain(figure.subplots())
