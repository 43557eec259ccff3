"""The report of a fitted model."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..base.palette import BLUE, GREY
from ..result import Result
from ..result.record import Drivers, fewest_shown
from ..result.summary import describe_constraint, describe_data, describe_loss, remarks, selection_ratios, shown_rates
from .drawing import canvas, grid, label, picture
from .page import render

MOST_DRAWN = 25  # groups
MOST_DRIVERS = 12  # input columns in a picture of a gap
MOST_CURVES = 24
LEAST_SPAN = 0.2  # of an axis of rates, so that a trifling gap does not fill its panel
CLASSIFICATION = {
    "selection_rate": "Selection rate",
    "true_positive_rate": "True-positive rate",
    "false_positive_rate": "False-positive rate",
    "accuracy": "Accuracy",
}
REGRESSION = {"predicted": "Mean prediction", "observed": "Mean outcome"}


def result_page(result: Result) -> str:
    evidence, encoding = result.evidence, result.model.encoding
    models, measures = shown_rates(result), CLASSIFICATION if result.classes else REGRESSION
    free = evidence.unconstrained.coefficients if evidence.unconstrained else {}
    curves = _curves(result) if result.ok else {}
    drawn = dict(list(curves.items())[:MOST_CURVES])
    coefficients = zip(result.coef.items(), encoding.owners, strict=True)
    return render(
        "result.html",
        ("pyomo", "cvxpy"),
        result=result,
        remarks=remarks(result),
        data=describe_data(result),
        loss=describe_loss(result),
        constraints=[(each, describe_constraint(each, result)) for each in result.constraints],
        measures=measures,
        models=[table.to_dict("records") for table in models],
        ratios=selection_ratios(models) if result.classes else {},
        least=fewest_shown(result.setting),
        rate_picture=_rate_picture(models, measures, bool(result.classes)) if models else None,
        drivers=[(each, _driver_picture(each, bool(free))) for each in evidence.drivers],
        curve_picture=_curve_picture(drawn) if drawn else None,
        coefficients=[(name, value, free.get(name)) for (name, value), owner in coefficients if owner not in drawn],
    )


def _curves(result: Result) -> dict[str, list[pd.Series]]:
    """Each curve, then any unconstrained one, both 0 at the column's median. The tallest come first."""
    encoding, free = result.model.encoding, result.evidence.unconstrained
    thetas = [result.model.beta[:-1]]
    if free:
        thetas.append(np.array([free.coefficients[name] for name in encoding.names]))
    curves = {}
    for feature in (feature for feature in encoding.numeric if feature.knots):
        axis = f"log odds of {feature.name}" if feature.log_odds else feature.name
        effects = (encoding.effect(feature.name, theta).rename_axis(axis) for theta in thetas)
        curves[feature.name] = [effect - np.interp(feature.median, effect.index, effect) for effect in effects]
    return dict(sorted(curves.items(), key=lambda item: -np.ptp(item[1][0])))


@picture
def _curve_picture(curves: dict[str, list[pd.Series]]) -> Figure:
    figure, panels = grid(len(curves), 2.1)
    for axes, (fitted, *free) in zip(panels, curves.values(), strict=True):
        axes.axhline(0, color=GREY, linewidth=0.5)
        for curve in free:
            axes.plot(curve.index, curve, "--", color=GREY, label="with no constraint")
        axes.plot(fitted.index, fitted, ".-", color=BLUE, label="this model")
        axes.set_title(label(fitted.index.name))
        axes.locator_params(nbins=4)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


@picture
def _driver_picture(drivers: Drivers, compared: bool) -> Figure:
    table = drivers.table()
    table = table.loc[table.abs().max(axis=1).sort_values(ascending=False, kind="stable").index]
    rest = (
        {f"({len(table) - MOST_DRIVERS} other columns)": table[MOST_DRIVERS:].sum()}
        if len(table) > MOST_DRIVERS + 1
        else {}
    )
    shown = pd.concat(
        [table[:MOST_DRIVERS] if rest else table, pd.DataFrame(rest | {"(the whole gap)": table.sum()}).T]
    )
    figure = canvas(0.8 + 0.22 * len(shown))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.5)
    _dumbbells(axes, shown["fair"], [shown["unconstrained"]] * compared)
    axes.set_title(f"{label(drivers.column)}: {label(drivers.favoured)} minus {label(drivers.other)}")
    _name_rows(axes, [*map(label, shown.index)])
    return figure


def _dumbbells(axes: Axes, fitted: pd.Series, free: list[pd.Series]) -> None:
    rows = range(len(fitted))
    for values in free:
        axes.hlines(rows, values, fitted, color=GREY, linewidth=1)
        axes.plot(values, rows, "o", color=GREY, markerfacecolor="white", label="with no constraint")
    axes.plot(fitted, rows, "s", color=BLUE, markersize=5, label="this model")
    axes.tick_params(axis="y", length=0)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)


@picture
def _rate_picture(models: list[pd.DataFrame], measures: dict[str, str], as_percent: bool) -> Figure:
    largest = models[0]["rows"].nlargest(MOST_DRAWN).index.sort_values()
    fitted, *free = (table.loc[largest] for table in models)
    figure = canvas(0.95 + 0.25 * len(fitted))
    panels = figure.subplots(1, len(measures), sharey=True)
    for axes, (measure, title) in zip(panels, measures.items(), strict=True):
        _dumbbells(axes, fitted[measure], [table[measure] for table in free])
        axes.set_title(title)
        axes.margins(x=0.12)
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
        if as_percent:
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            low, high = axes.get_xlim()
            middle = np.clip((low + high) / 2, LEAST_SPAN / 2, 1 - LEAST_SPAN / 2)
            axes.set_xlim(min(low, middle - LEAST_SPAN / 2), max(high, middle + LEAST_SPAN / 2))
    names = [label(f"{g.column}: {g.group}" if g.column else g.group) for g in fitted.itertuples()]
    _name_rows(panels[0], names)
    return figure
