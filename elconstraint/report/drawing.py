"""Figures as images that a page can hold. pyplot is not used, so no window or global figure is made."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..base.palette import GREY

P = ParamSpec("P")

WIDTH = 9.0  # inches
LONGEST_LABEL = 38
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, in whatever script it is
    "svg.hashsalt": "elconstraint",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}


def canvas(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def grid(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """`count` panels of this height, in rows of at most three."""
    across = min(count, 3)
    down = -(-count // across)
    figure = canvas(height * down)
    return figure, [figure.add_subplot(down, across, position + 1) for position in range(count)]


def label(text: object) -> str:
    """A user's text, on one short line. A group called $x$ is not a formula."""
    line, half = " ".join(str(text).split()), LONGEST_LABEL // 2
    return (line if len(line) <= LONGEST_LABEL else f"{line[:half]}…{line[-half:]}").replace("$", r"\$")


def picture(draw: Callable[P, Figure]) -> Callable[P, str]:
    """Makes `draw` return its figure as a data address, drawn in our style whatever the user's is."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str:
        svg = io.BytesIO()
        with style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            draw(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None})
        legal = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", svg.getvalue())  # XML forbids control characters
        return "data:image/svg+xml;base64," + base64.b64encode(legal).decode()

    return drawn
