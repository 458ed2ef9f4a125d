"""The colours of all figures, and the forms that a figure is saved in."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radpair.core.files import atomic

BLUE, RED, INK, RULE = "#0072b2", "#d55e00", "#222222", "#e4e4e4"
# Okabe and Ito's, which colour-blind readers can tell apart. Markers or dashes repeat what a colour says.
COLOURS = (BLUE, RED, "#009e73", INK, "#cc79a7", "#e69f00", "#56b4e9", "#999999")
MARKERS = "osD^vP*X"
DASHES = ("-", "--", "-.", ":")


@contextmanager
def drawing() -> Iterator[None]:
    """Make and save figures inside this."""
    with (
        rc_context(
            {
                "svg.hashsalt": "radpair",  # the same results give the same file
                "text.parse_math": False,  # a dollar sign in a label stays one
                "pdf.fonttype": 42,  # many journals refuse the default, Type 3
                "axes.titley": 1,  # nothing lies above a panel, and searching for it is slow
                "figure.autolayout": False,  # a user's own defaults would undo a finished layout
                "figure.constrained_layout.use": False,
            }
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # once a letter, and the box shows
        yield


def series_style(number: int) -> dict[str, Any]:
    """Where the colours start again, the markers and dashes differ."""
    lap, turn = divmod(number, len(COLOURS))
    shape = {"marker": MARKERS[(turn + lap) % len(MARKERS)], "linestyle": DASHES[lap % len(DASHES)]}
    return {"color": COLOURS[turn], "markersize": 4, "linewidth": 1, **shape}


def make_plain(axes: Axes) -> Axes:
    axes.grid(color=RULE)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def as_address(figure: Figure) -> str:
    """As SVG that a page can hold."""
    svg = io.BytesIO()
    with drawing():
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def save_figure(figure: Figure, png: Path, pdf: Path) -> None:
    with atomic(png) as partial:
        figure.savefig(partial, format="png", dpi=200)
    figure.set_layout_engine(None)  # with any engine, even "none", each form would be drawn twice
    with atomic(pdf) as partial:
        figure.savefig(partial, format="pdf", metadata={"CreationDate": None})
