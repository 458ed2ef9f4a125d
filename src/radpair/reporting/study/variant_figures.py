"""A figure for each varied setting: curves where its values are numbers, and else dots side by side."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radpair.reporting.drawing import series_style
from radpair.reporting.study.figures import panels_of, shortened, with_legend
from radpair.reporting.study.outcomes import Outcome

_MOST_PANELS = 12

_DECADE = 10


def sweep_plots(outcome: Outcome, manifest: Mapping[str, Any]) -> Iterator[tuple[str, Figure]]:
    """By setting. A panel holds the variants that differ in nothing else."""
    for key, levels in manifest["levels"].items():
        groups: dict[str, dict[str, str]] = {}
        for variant in outcome.variants:
            changes = dict(manifest["variants"][variant])
            level = changes.pop(key, next(iter(levels)))
            others = "\n".join(f"{name}={value}" for name, value in changes.items())
            groups.setdefault(others, {})[variant] = level
        if shown := [(others, own) for others, own in groups.items() if len(own) > 1][:_MOST_PANELS]:
            figure, panels = panels_of([""] * len(shown), key, outcome.quantity, size=3.2, most_columns=4)
            for axes, (others, own) in zip(panels, shown, strict=True):
                axes.set_title(others or ("default" if len(shown) > 1 else ""), size=9)
                axes.sharey(panels[0])
                _draw(axes, outcome.means, own, levels)
            yield key, with_legend(figure, panels)


def _draw(axes: Axes, means: pd.DataFrame, variants: Mapping[str, str], levels: Mapping[str, Any]) -> None:
    """`variants` has the name of each one's level, and `levels` the value of each name."""
    values = list(levels.values())
    is_curve = all(type(value) in (int, float) for value in values)
    places = np.array(values if is_curve else range(len(values)), dtype=float)
    if is_curve and 0 < _DECADE * places.min() <= places.max():
        places = np.log10(places)
    across, scenarios = dict(zip(levels, places, strict=True)), means["scenario"].unique()
    # Side by side, so that no interval hides another.
    step = np.diff(np.sort(places)).min() * (0.2 if is_curve else 0.7) / len(scenarios)
    for number, scenario in enumerate(scenarios):
        own = means[(means["scenario"] == scenario) & means["variant"].isin(variants)]
        shift = (number - (len(scenarios) - 1) / 2) * step
        own = own.assign(x=own["variant"].map(variants).map(across) + shift).sort_values("x")
        style: dict[str, Any] = series_style(number) | ({} if is_curve else {"linestyle": "none"})
        axes.vlines(own["x"], own["ci_low"], own["ci_high"], color=style["color"], linewidth=1, alpha=0.5)
        axes.plot(own["x"], own["mean"], label=scenario, **style)
    names = [shortened(name) for name in levels]
    slanted: dict[str, Any] = {"rotation": 25, "ha": "right"} if len("".join(names)) > 32 else {}
    axes.set_xticks(places, names, **slanted)
