"""The report of an audit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..auditing.findings import Narrator, spoken
from ..auditing.four_fifths import FOUR_FIFTHS
from ..auditing.measures import MEASURES
from ..auditing.records import Record
from ..auditing.verdicts import DISPARITY, INCONCLUSIVE, WITHIN
from ..base.palette import BAND, BLUE, GREY, MARKERS, PALETTE, RED
from ..fairness.criteria import RATES
from ..fairness.rates import FEWEST_SHOWN
from .drawing import canvas, grid, label, picture
from .page import render

if TYPE_CHECKING:
    from ..auditing import Audit

MOST_DRAWN = 15  # groups in the picture of gaps; the tables have them all
MOST_UNSETTLED = 200  # cells that are named; those that show a disparity all are
LOOKS = {
    DISPARITY: {"color": RED, "marker": "D"},
    WITHIN: {"color": BLUE, "marker": "s"},
    INCONCLUSIVE: {"color": GREY, "marker": "o", "markerfacecolor": "white"},
}


def audit_page(audit: "Audit", *, model: str | None = None, data: str | None = None) -> str:
    """Give an audit's report as a string.

    Parameters
    ----------
    audit : Audit
        The audit.
    model, data : str, optional
        What the report calls the model, and the rows that were audited.

    Examples
    --------
    >>> import elconstraint as elc
    >>> found = elc.audit(None, [0, 1, 1] * 20, sensitive_features=["a", "b"] * 30)
    >>> "Screening 2.1" in audit_page(found, model="Screening 2.1")
    True
    """
    narrator, about = audit._narrator, audit.about
    records = narrator.records
    groups = [group for group in records["groups"] if group["rows"] >= FEWEST_SHOWN]
    gaps = [gap for gap in records["gaps"] if gap["rate"] in RATES]
    drawn, compared = _groups_to_draw(gaps, narrator.sizes)
    off = sum(row["verdict"] == DISPARITY for row in records["subgroups"])
    return render(
        "audit.html",
        about=about,
        narrator=narrator,
        model=model or "not named",
        source=data or "not named",
        cutoff=audit._cutoff_in_words(),
        impact=_impact_tables(narrator),
        table=records["table"],
        groups=groups,
        gaps=gaps,
        means=records["means"],
        unsettled=narrator.unsettled(list(MEASURES)),
        most_unsettled=MOST_UNSETTLED,
        subgroups=records["subgroups"][: max(off, MOST_DRAWN)],
        dependence=records["dependence"],
        withheld=len(records["groups"]) - len(groups),
        least=FEWEST_SHOWN,
        measures={name: measure for name, measure in MEASURES.items() if name in records["groups"][0]},
        undrawn=compared - len(drawn),
        gap_picture=_gap_picture(gaps, drawn, about["tolerance"]) if drawn else None,
        curve_picture=_curve_picture(records["curves"], narrator.sizes) if records["curves"] else None,
        cutoff_picture=_cutoff_picture(records["cutoffs"], _share_selected(narrator)) if records["cutoffs"] else None,
    )


def _impact_tables(narrator: Narrator) -> list[tuple[object, list[Record]]]:
    """For each decision, the ratios: under each column first the group compared with, and last any unknown ones."""
    by_column: dict[object, dict[str, list[Record]]] = {}
    for row in narrator.records["ratios"]:
        by_column.setdefault(row["decision"], {}).setdefault(row["column"], []).append(row)
    tables = []
    for decision, columns in by_column.items():
        lines = []
        for column, ratios in columns.items():
            first, own = ratios[0], [group for group in narrator.records["groups"] if group["column"] == column]
            rates = {group["group"]: group["selection_rate"] for group in own}
            if decision != narrator.about["positive"]:
                rates = {group: 1 - rate for group, rate in rates.items()}
            role = "control group" if column in narrator.about["controls"] else "most selected"
            rate = rates.get(first["reference"], first["reference_rate"])
            lines += [{"group": first["reference"], "rows": first["reference_rows"], "group_rate": rate, "role": role}]
            lines[-1] |= {"column": column, "starts": True}
            lines += [row | {"beside": row["reference"] != first["reference"]} for row in ratios]
            unknown = [group for group in own if not group["known"] and group["rows"] >= FEWEST_SHOWN]
            lines += [group | {"group_rate": rates[group["group"]], "role": "not known"} for group in unknown]
        tables.append((decision, lines))
    return tables


def _share_selected(narrator: Narrator) -> float | None:
    """Of all rows, by the audited decisions, counted as the picture of cut-offs counts them."""
    about = narrator.about
    if about["share_positive"] is None:
        return None
    return about["share_positive"] if about["favourable"] in (None, about["positive"]) else 1 - about["share_positive"]


@picture
def _cutoff_picture(points: list[Record], selected: float | None) -> Figure:
    lines = _lines(points, "share_selected", "ratio")
    figure, panels = grid(len(lines), 3.1)
    for axes, (column, groups) in zip(panels, lines.items(), strict=True):
        axes.axhspan(FOUR_FIFTHS, 1, color=BAND, linewidth=0)
        if selected is not None:
            axes.axvline(selected, color=GREY, linestyle="--", linewidth=0.8)
        lowest = sorted(groups, key=lambda group: np.mean(groups[group], axis=0)[1])
        _draw_lines(axes, {group: groups[group] for group in lowest}, beside=len(lines) == 1)
        axes.set(title=label(column), xlabel="Share selected", ylabel="Impact ratio", xlim=(0, 1), ylim=(0, 1.03))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _lines(points: list[Record], x: str, y: str) -> dict[str, dict[str, list[tuple[float, float]]]]:
    """By column and group."""
    lines: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for point in points:
        lines.setdefault(point["column"], {}).setdefault(point["group"], []).append((point[x], point[y]))
    return lines


def _draw_lines(axes: Axes, lines: dict[str, list[tuple[float, float]]], beside: bool) -> None:
    """As many of the first as there are colours."""
    keys = [
        axes.plot(*np.transpose(points), color=colour, marker=marker, markersize=3.5, linewidth=1.1)[0]
        for points, colour, marker in zip(lines.values(), PALETTE, MARKERS, strict=False)
    ]
    place: Record = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)} if beside else {}
    # The space keeps a name that starts with an underscore in the legend.
    axes.legend(keys, [f" {label(group)}" for group in lines][: len(keys)], fontsize=7.5, **place)


def _groups_to_draw(gaps: list[Record], sizes: dict[tuple[str, str], float]) -> tuple[list[tuple[str, str]], int]:
    """Those with a disparity and then the largest, in their usual order; and how many there were."""
    groups = list(dict.fromkeys((gap["column"], gap["group"]) for gap in gaps))
    flagged = {(gap["column"], gap["group"]) for gap in gaps if gap["verdict"] == DISPARITY}
    chosen = sorted(groups, key=lambda group: (group not in flagged, -sizes[group]))[:MOST_DRAWN]
    return [group for group in groups if group in chosen], len(groups)


@picture
def _gap_picture(gaps: list[Record], groups: list[tuple[str, str]], tolerance: float) -> Figure:
    rates = list(dict.fromkeys(gap["rate"] for gap in gaps))
    down = 1 + (len(rates) > 3)
    figure = canvas(down * (0.62 + 0.21 * len(groups)) + 0.55)
    panels = figure.subplots(down, -(-len(rates) // down), sharex=True, sharey=True, squeeze=False)
    for spare in panels.flat[len(rates) :]:
        spare.remove()
    for axes, name in zip(panels.flat, rates, strict=False):
        axes.set_title(RATES[name].words.capitalize())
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
    figure.supxlabel("Gap from the reference group, in percentage points", fontsize="medium")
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
    lines = _lines(curves, "mean_score", "base_rate")
    top = min(1.05 * max(max(point["mean_score"], point["base_rate"], 1e-3) for point in curves), 1)
    figure, panels = grid(len(lines), 3.1)
    for axes, (column, groups) in zip(panels, lines.items(), strict=True):
        axes.set_aspect("equal")
        axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=0.8)
        largest = sorted(groups, key=lambda group: -sizes[column, group])
        _draw_lines(axes, {group: groups[group] for group in largest}, beside=len(lines) == 1)
        axes.set(title=label(column), xlabel="Mean score", ylabel="Positive outcomes")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return figure
