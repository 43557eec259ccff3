"""Pictures of a comparison. Each draws on `ax`, or on a new pyplot figure if that is None, and returns it."""

from itertools import cycle, pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..base.blocks import Array
from ..base.palette import GREY, MARKERS, PALETTE
from .candidates import INCUMBENT, UNCONSTRAINED
from .metrics import MEANINGS
from .tables import RIVALS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A score has one colour. EL is filled, and the path that bounds the same score directly is hollow.
STYLES: dict[str, dict[str, Any]] = {
    UNCONSTRAINED: {"color": "black", "marker": "D", "markersize": 6, "linewidth": 0, "zorder": 4},
    INCUMBENT: {"color": "black", "marker": "X", "markersize": 9, "linewidth": 0, "zorder": 4},
}
for (_el, _rivals), _colour in zip(RIVALS.items(), PALETTE, strict=False):
    STYLES[_el] = {"color": _colour, "marker": "o", "markersize": 5, "linewidth": 0, "zorder": 3.5}
    for _rival, _marker in zip(_rivals, "sv^", strict=False):
        STYLES[_rival] = {"color": _colour, "marker": _marker, "markerfacecolor": "white"}
SYMBOLS = {"alpha": "α", "max_gap": "gap", "min_ratio": "ratio", "gamma": "γ"}


def level_words(name: str, level: float) -> str:
    return f"{SYMBOLS.get(name, name)} = {level:.3g}"


def trade_off(ax: "Axes | None", table: pd.DataFrame, gap: str, quality: str, spread: bool) -> "Axes":
    """`table` has a further column, "label", with each method's name in words."""
    ax = _axes(ax, MEANINGS[gap], MEANINGS[quality])
    spare = zip(cycle(PALETTE[len(RIVALS) :]), cycle(MARKERS[2:]), strict=False)
    for method, path in table.groupby("method", sort=False):
        style = STYLES.get(method) or dict(zip(("color", "marker"), next(spare), strict=True))
        style = {"markersize": 4.5, "linewidth": 1.1, "zorder": 3} | style
        label = path["label"].iloc[0] + " (no model)" * bool(path[quality].isna().all())
        ax.plot(path[gap], path[quality], label=_literal(label), **style)
        if spread:
            bars = path[f"{quality}_sd"], path[f"{gap}_sd"]
            ax.errorbar(path[gap], path[quality], *bars, fmt="none", ecolor=style["color"], alpha=0.2, linewidth=1)
    ax.margins(0.08)
    return ax


def mark_choice(ax: "Axes", floor: float, choice: tuple[float, float] | None) -> None:
    ax.axhline(floor, color=GREY, linewidth=0.9, linestyle=":", label="Largest cost accepted")
    if choice:
        ax.scatter(*choice, s=190, facecolors="none", edgecolors="black", label="Fairest shown to cost less", zorder=5)


def mark_levels(ax: "Axes", table: pd.DataFrame, gap: str, quality: str) -> None:
    """Write the levels beside their points, the ends of each path first, wherever they cover nothing."""
    drawn = table.dropna(subset=[gap, quality])
    ax.autoscale_view()
    box, per_point = ax.get_position(), np.multiply(ax.figure.bbox.size, 72 / ax.figure.dpi)
    per_point *= box.size
    places = ax.transLimits.transform(drawn[[gap, quality]].to_numpy()) * per_point
    lines = [np.linspace(a, b, 12) for line in ax.lines if line.get_linewidth() and line.get_marker() != "None"
             for a, b in pairwise(ax.transLimits.transform(line.get_xydata()) * per_point)]  # fmt: skip
    taken = [(place, np.array([3.0, 3.0])) for place in places]  # centres and half-sizes, in points
    taken += [(place, np.zeros(2)) for line in lines for place in line]
    by_method = drawn.groupby("method")
    from_end = np.minimum(by_method.cumcount(), by_method.cumcount(ascending=False)).to_numpy()
    colours = {line.get_label(): line.get_color() for line in ax.lines}
    for at in np.argsort(from_end > 0, kind="stable"):
        row = drawn.iloc[at]
        if not row["level_name"]:
            continue
        text = level_words(row["level_name"], row["level"])
        half, (centres, halves) = np.array([2.0 * len(text), 4.5]), map(np.array, zip(*taken, strict=True))
        for away, side in product((0, 5), ((1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1))):
            offset = side * (half + away + np.where(np.all(side), 2.5, 5))
            centre = places[at] + offset
            inside = (centre - half > 0).all() and (centre + half < per_point).all()
            if inside and not (np.abs(centres - centre) < halves + half).all(axis=1).any():
                style: dict[str, Any] = {
                    "ha": "center",
                    "va": "center",
                    "fontsize": 7,
                    "color": colours.get(row["label"], GREY),
                }
                if away:  # it no longer touches its point
                    style["arrowprops"] = {"arrowstyle": "-", "color": style["color"], "linewidth": 0.4, "shrinkA": 0}
                ax.annotate(text, (row[gap], row[quality]), offset, textcoords="offset points", **style)
                taken.append((centre, half))
                break


def intervals(ax: "Axes | None", path: pd.DataFrame, method: str, column: str, score: str) -> "Axes":
    name = path["level_name"].iloc[0]
    symbol = SYMBOLS.get(name, name)
    ax = _axes(
        ax, method if symbol in method.split() else f"{method}: {symbol}", f"covariance of {column}\nwith the {score}"
    )
    places = np.arange(len(path))  # levels span many powers of ten, and include 0
    ax.axhline(0, color="black", linewidth=0.8)
    ax.vlines(places, path["cov_low"], path["cov_high"], color=PALETTE[0], label="95% interval on the test rows")
    ax.plot(places, path["covariance"], "o", color=PALETTE[0], markersize=4.5)
    ax.set_xticks(places, [f"{level:.3g}" for level in path["level"]], rotation=45, ha="right")
    _legend_above(ax)
    return ax


def regions(
    ax: "Axes | None", found: dict[str, tuple[Array, Array]], pair: list[str], score: str, confidence: float
) -> "Axes":
    """`found` holds each model's estimate and the edge of its region."""
    ax = _axes(ax, *(f"covariance of {name} with the {score}" for name in pair))
    for (label, (estimate, edge)), colour in zip(found.items(), (GREY, PALETTE[0]), strict=False):
        ax.fill(*edge.T, facecolor=(colour, 0.15), edgecolor=colour, label=_literal(label))
        ax.plot(*estimate, "o", color=colour, markersize=4)
    ax.plot(0, 0, "+", color="black", markersize=12, markeredgewidth=1.5, label="No covariance")
    _legend_above(ax, f"{100 * confidence:g}% regions")
    return ax


def shift(ax: "Axes | None", tables: dict[str, pd.DataFrame], quality: str, gap: str) -> "Axes":
    """Each model's table has a first row for its own population, then one for each of the others."""
    ax = _axes(ax, MEANINGS[quality], MEANINGS[gap])
    for (label, table), colour in zip(tables.items(), (GREY, PALETTE[0]), strict=False):
        own, others = table.iloc[0], table.iloc[1:]
        ax.scatter(others[quality], others[gap], s=14, color=colour, alpha=0.6, label=_literal(label))
        ax.scatter(own[quality], own[gap], s=60, marker="D", color=colour, edgecolors="black", zorder=3)
        if others[gap].notna().any():
            worst = others.iloc[others[gap].argmax()]
            offset: dict[str, Any] = {"xytext": (4, 2), "textcoords": "offset points"}
            ax.annotate(_literal(worst.name), (worst[quality], worst[gap]), fontsize="x-small", **offset)
    ax.scatter([], [], s=40, marker="D", color="white", edgecolors="black", label="In distribution")
    ax.legend(fontsize="small")
    return ax


def _axes(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    xlabel, ylabel = (_literal(label[0].upper() + label[1:]) for label in (xlabel, ylabel))
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend_above(ax: "Axes", title: str | None = None) -> None:
    """In a strip kept clear for it, since these pictures fill their frame."""
    ax.margins(y=0.3)
    ax.legend(title=title, loc="upper center", ncols=2, fontsize="small", title_fontsize="small", columnspacing=1)


def _literal(text: object) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
