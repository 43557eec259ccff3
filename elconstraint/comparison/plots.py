"""Pictures of a comparison. Each draws on `ax`, or on a new pyplot figure if that is None, and returns it."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array
from .metrics import MEANINGS

# Okabe and Ito's colours, which colour-blind readers can tell apart. Black is the unconstrained model's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^Dv<>P"
GREY = "#777777"


def trade_off(ax: Any, table: pd.DataFrame, gap: str, quality: str, best: pd.DataFrame | None, spread: bool) -> Any:
    ax = _axes(ax, MEANINGS[gap], MEANINGS[quality])
    styles = zip(cycle(COLOURS), cycle(MARKERS), strict=False)
    for method, path in table.groupby("method", sort=False):
        free = method == "unconstrained"
        colour, marker = ("black", "*") if free else next(styles)
        label = _literal(method if path[quality].notna().any() else f"{method} (no model)")
        style = {"color": colour, "marker": marker, "markersize": 11 if free else 4.5, "zorder": 3 + free}
        ax.plot(path[gap], path[quality], linewidth=0 if free else 1.2, label=label, **style)
        if spread:
            bars = path[f"{quality}_sd"], path[f"{gap}_sd"]
            ax.errorbar(path[gap], path[quality], *bars, fmt="none", ecolor=colour, alpha=0.2, linewidth=1)
    if best is not None:
        ax.scatter(best[gap], best[quality], s=120, facecolors="none", edgecolors=GREY, label="beaten by none")
    ax.legend(fontsize="small")
    return ax


def intervals(ax: Any, path: pd.DataFrame, column: str) -> Any:
    method, score = path.iloc[0][["method", "score"]]
    ax = _axes(ax, f"level of {method}", f"covariance of {column} with the {score}")
    places = np.arange(len(path))  # levels span many powers of ten, and include 0
    ax.axhline(0, color="black", linewidth=0.8)
    ax.vlines(places, path["cov_low"], path["cov_high"], color=COLOURS[0], label="95% interval on the test rows")
    ax.plot(places, path["covariance"], "o", color=COLOURS[0], markersize=4.5)
    ax.set_xticks(places, [f"{level:.3g}" for level in path["level"]], rotation=45, ha="right")
    _legend_above(ax)
    return ax


def regions(ax: Any, found: dict[str, tuple[Array, Array]], pair: list[str], score: str, confidence: float) -> Any:
    """`found` holds each model's estimate and the edge of its region."""
    ax = _axes(ax, *(f"covariance of {name} with the {score}" for name in pair))
    for (label, (estimate, edge)), colour in zip(found.items(), (GREY, COLOURS[0]), strict=False):
        ax.fill(*edge.T, facecolor=(colour, 0.15), edgecolor=colour, label=_literal(label))
        ax.plot(*estimate, "o", color=colour, markersize=4)
    ax.plot(0, 0, "+", color="black", markersize=12, markeredgewidth=1.5, label="no covariance")
    _legend_above(ax, f"{100 * confidence:g}% regions")
    return ax


def shift(ax: Any, tables: dict[str, pd.DataFrame], quality: str, gap: str) -> Any:
    """Each model's table has a first row for its own population, then one for each of the others."""
    ax = _axes(ax, MEANINGS[quality], MEANINGS[gap])
    for (label, table), colour in zip(tables.items(), (GREY, COLOURS[0]), strict=False):
        own, others = table.iloc[0], table.iloc[1:]
        ax.scatter(others[quality], others[gap], s=14, color=colour, alpha=0.6, label=_literal(label))
        ax.scatter(own[quality], own[gap], s=170, marker="*", color=colour, edgecolors="black", zorder=3)
        if others[gap].notna().any():
            worst = others.iloc[others[gap].argmax()]
            offset = {"xytext": (4, 2), "textcoords": "offset points"}
            ax.annotate(_literal(worst.name), (worst[quality], worst[gap]), fontsize="x-small", **offset)
    ax.scatter([], [], s=90, marker="*", color="white", edgecolors="black", label="in distribution")
    ax.legend(fontsize="small")
    return ax


def _axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    ax.set(xlabel=_literal(xlabel), ylabel=_literal(ylabel), axisbelow=True)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend_above(ax: Any, title: str | None = None) -> None:
    """In a strip kept clear for it, since these pictures fill their frame."""
    ax.margins(y=0.2)
    ax.legend(title=title, loc="upper center", ncols=3, fontsize="small", title_fontsize="small", columnspacing=1)


def _literal(text: object) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
