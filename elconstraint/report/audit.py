"""The report of an audit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..auditing.findings import MIN_SHOWN, Narrator, spoken
from ..auditing.groups import Record
from ..auditing.rates import RATES
from ..auditing.verdicts import DISPARITY, INCONCLUSIVE, WITHIN
from ..base.palette import BAND, BLUE, GREY, MARKERS, PALETTE, RED
from .drawing import canvas, grid, label, picture
from .page import render

if TYPE_CHECKING:
    from ..auditing import Audit

MOST_DRAWN = 15  # groups in the picture of gaps; the tables have them all
MOST_SUBGROUPS = 10
LOOKS = {
    DISPARITY: {"color": RED, "marker": "D"},
    WITHIN: {"color": BLUE, "marker": "s"},
    INCONCLUSIVE: {"color": GREY, "marker": "o", "markerfacecolor": "white"},
}


def audit_page(audit: "Audit") -> str:
    narrator = Narrator(audit.about, audit.records)
    shown = {
        name: [record for record in audit.records[name] if narrator.may_show(record)]
        for name in ("groups", "gaps", "ratios", "subgroups", "curves")
    }
    gaps = [gap for gap in shown["gaps"] if gap["rate"] in RATES]
    drawn, compared = _groups_to_draw(gaps, narrator.sizes)
    return render(
        "audit.html",
        about=audit.about,
        narrator=narrator,
        table=audit.records["table"],
        dependence=audit.records["dependence"],
        withheld=len(audit.records["groups"]) - len(shown["groups"]),
        least=MIN_SHOWN,
        rates=RATES,
        undrawn=compared - len(drawn),
        most_subgroups=MOST_SUBGROUPS,
        gap_picture=_gap_picture(gaps, drawn, audit.about["tolerance"]) if drawn else None,
        curve_picture=_curve_picture(shown["curves"], narrator.sizes) if shown["curves"] else None,
        **shown,
    )


def _groups_to_draw(gaps: list[Record], sizes: dict[tuple[str, str], float]) -> tuple[list[tuple[str, str]], int]:
    """Those with a disparity and then the largest, in their usual order; and how many there were."""
    groups = list(dict.fromkeys((gap["column"], gap["group"]) for gap in gaps))
    flagged = {(gap["column"], gap["group"]) for gap in gaps if gap["verdict"] == DISPARITY}
    chosen = sorted(groups, key=lambda group: (group not in flagged, -sizes[group]))[:MOST_DRAWN]
    return [group for group in groups if group in chosen], len(groups)


@picture
def _gap_picture(gaps: list[Record], groups: list[tuple[str, str]], tolerance: float) -> Figure:
    figure = canvas(2 * (0.62 + 0.21 * len(groups)) + 0.55)
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, (name, rate) in zip(panels.flat, RATES.items(), strict=True):
        axes.set_title(rate.words.capitalize())
        axes.axvspan(-100 * tolerance, 100 * tolerance, color=BAND, linewidth=0)
        axes.axvline(0, color=GREY, linewidth=0.7)
        for gap in gaps:
            if gap["rate"] == name and (gap["column"], gap["group"]) in groups:
                _draw_interval(axes, gap, groups.index((gap["column"], gap["group"])))
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labelbottom=True)
    first = panels[0, 0]
    first.set_yticks(range(len(groups)), [label(f"{column}: {group}") for column, group in groups])
    first.set_ylim(len(groups) - 0.4, -0.6)
    first.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    panels[1, 1].set_xlabel("Gap from the reference group, in percentage points")
    keys = [Line2D([], [], markersize=5, **look) for look in LOOKS.values()]  # type: ignore[arg-type]
    figure.legend(keys, map(spoken, LOOKS), loc="outside upper right", ncols=3)
    return figure


def _draw_interval(axes: Axes, gap: Record, row: int) -> None:
    look = LOOKS[gap["verdict"]]
    if not np.isnan(gap["gap"]):
        axes.hlines(row, 100 * gap["low"], 100 * gap["high"], color=look["color"], linewidth=1.5)
        axes.plot(100 * gap["gap"], row, markersize=4.5, **look)  # type: ignore[arg-type]


@picture
def _curve_picture(curves: list[Record], sizes: dict[tuple[str, str], float]) -> Figure:
    lines: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for point in curves:
        line = lines.setdefault(point["column"], {}).setdefault(point["group"], [])
        line.append((point["mean_score"], point["base_rate"]))
    top = min(1.05 * max(max(point["mean_score"], point["base_rate"], 1e-3) for point in curves), 1)
    figure, panels = grid(len(lines), 3.1)
    for axes, (column, groups) in zip(panels, lines.items(), strict=True):
        axes.set_aspect("equal")
        axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=0.8)
        largest = sorted(groups, key=lambda group: -sizes[column, group])[: len(PALETTE)]
        keys = [
            axes.plot(*np.transpose(groups[group]), color=colour, marker=marker, markersize=3.5, linewidth=1.1)[0]
            for group, colour, marker in zip(largest, PALETTE, MARKERS, strict=False)
        ]
        beside: Record = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)} if len(lines) == 1 else {}
        # The space keeps a name that starts with an underscore in the legend.
        axes.legend(keys, [f" {label(group)}" for group in largest], fontsize=7.5, **beside)
        axes.set(title=label(column), xlabel="Mean score", ylabel="Positive outcomes")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return figure
