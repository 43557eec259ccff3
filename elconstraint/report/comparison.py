"""The report of a comparison."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from ..comparison import display
from ..comparison.metrics import MEANINGS
from .drawing import canvas, grid, label, picture
from .page import render

if TYPE_CHECKING:
    from ..comparison.record import Comparison


def comparison_page(comparison: "Comparison") -> str:
    table, cells = comparison.table, display.cells(comparison)
    levels = table.dropna(subset="cov_low")["method"].value_counts(sort=False)
    paths = list(levels.index[levels > 1])
    # Ties are listed once: a constraint that is not active leaves the unconstrained model as it was.
    frontier = table[table["pareto"]].drop_duplicates([comparison.quality, comparison.gap]).sort_values(comparison.gap)
    return render(
        "comparison.html",
        ("pyomo", "cvxpy"),
        comparison=comparison,
        setting=comparison.setting,
        quality=MEANINGS[comparison.quality],
        gap=MEANINGS[comparison.gap],
        free=table.iloc[0],
        frontier=frontier.to_dict("records"),
        meanings={name: MEANINGS[name] for name in cells.columns if MEANINGS.get(name, name) != name},
        heading=display.heading(comparison),
        legend=display.legend(comparison),
        headings=list(cells.columns),
        rows=cells.to_numpy().tolist(),
        trade_off_picture=_trade_off_picture(comparison),
        interval_picture=_interval_picture(comparison, paths) if paths else None,
    )


@picture
def _trade_off_picture(comparison: "Comparison") -> Figure:
    figure = canvas(4.2)
    comparison.plot(figure.add_subplot())
    return figure


@picture
def _interval_picture(comparison: "Comparison", methods: list[str]) -> Figure:
    figure, places = grid(len(methods), 2.8)
    for axes, method in zip(places, methods, strict=True):
        comparison.plot_intervals(method, axes)
        axes.set(title=label(method), xlabel="level", ylabel="covariance")
        axes.tick_params(axis="x", labelsize=7)
        axes.legend().remove()
    return figure
