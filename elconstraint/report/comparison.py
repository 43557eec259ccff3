"""The report of a comparison."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from ..comparison import display
from ..comparison.metrics import MEANINGS
from ..comparison.tables import RIVALS
from .drawing import canvas, grid, picture
from .page import render

if TYPE_CHECKING:
    from ..comparison.record import Comparison


def comparison_page(comparison: "Comparison") -> str:
    headings, *rows = display.cells(comparison, covariances=True)
    levels = comparison.table.dropna(subset="cov_low")["method"].value_counts(sort=False)
    paths = list(levels.index[levels > 1])
    pairs = [[el, *(each for each in rivals if each in levels)] for el, rivals in RIVALS.items() if el in levels]
    return render(
        "comparison.html",
        ("pyomo", "cvxpy"),
        comparison=comparison,
        setting=comparison.setting,
        reference=display.reference_words(comparison),
        meanings={name: MEANINGS[name] for name in headings if name in ("p_rule", "rmse")},
        heading=display.heading(comparison),
        verdict=display.verdict(comparison),
        versus=display.versus(comparison),
        legend=display.legend(comparison, covariances=True),
        headings=headings,
        rows=rows,
        trade_off_picture=_trade_off_picture(comparison, levels=len(pairs) < 2),
        score_picture=_score_picture(comparison, pairs) if pairs[1:] else None,
        interval_picture=_interval_picture(comparison, paths) if paths else None,
    )


@picture
def _trade_off_picture(comparison: "Comparison", levels: bool) -> Figure:
    figure = canvas(4.4)
    comparison.plot(figure.add_subplot(), levels=levels, spread=False)
    return figure


@picture
def _score_picture(comparison: "Comparison", pairs: list[list[str]]) -> Figure:
    figure = canvas(2.7 * len(pairs))
    for axes, methods in zip(figure.subplots(len(pairs), sharex=True), pairs, strict=True):
        comparison.plot(axes, methods=methods, spread=False).label_outer()
    return figure


@picture
def _interval_picture(comparison: "Comparison", methods: list[str]) -> Figure:
    figure, places = grid(len(methods), 2.8)
    for axes, method in zip(places, methods, strict=True):
        comparison.plot_intervals(method, axes)
        axes.tick_params(axis="x", labelsize=7)
        axes.legend().remove()
    return figure
