"""The report of a fitted model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..auditing.findings import MIN_SHOWN
from ..base.palette import BLUE, GREY
from ..result.summary import NOT_A_PROOF, describe_constraint, describe_data
from .drawing import canvas, label, picture
from .page import render

if TYPE_CHECKING:
    from ..result import Result

MOST_DRAWN = 25
LEAST_SPAN = 0.2  # of an axis of rates, so that a trifling gap does not fill its panel
CLASSIFICATION = {
    "selection_rate": "Selection rate",
    "true_positive_rate": "True-positive rate",
    "false_positive_rate": "False-positive rate",
    "accuracy": "Accuracy",
}
REGRESSION = {"predicted": "Mean prediction", "observed": "Mean outcome"}


def result_page(result: "Result") -> str:
    rates, measures = result.evidence.rates, CLASSIFICATION if result.classes else REGRESSION
    shown = rates[rates["rows"] >= MIN_SHOWN] if len(rates) else rates
    models = [table.reset_index(drop=True) for _, table in shown.groupby("model", sort=False)] if len(shown) else []
    return render(
        "result.html",
        ("pyomo", "cvxpy"),
        result=result,
        data=describe_data(result),
        constraints=[(each, describe_constraint(each)) for each in result.constraints],
        not_a_proof=NOT_A_PROOF,
        measures=measures,
        models=[table.to_dict("records") for table in models],
        withheld=len(shown) < len(rates),
        least=MIN_SHOWN,
        rate_picture=_rate_picture(models, measures, bool(result.classes)) if models else None,
    )


@picture
def _rate_picture(models: list[pd.DataFrame], measures: dict[str, str], as_percent: bool) -> Figure:
    largest = models[0]["rows"].nlargest(MOST_DRAWN).index.sort_values()
    fitted, *free = (table.loc[largest] for table in models)
    rows = range(len(fitted))
    figure = canvas(0.95 + 0.25 * len(rows))
    panels = figure.subplots(1, len(measures), sharey=True)
    for axes, (measure, title) in zip(panels, measures.items(), strict=True):
        for table in free:
            axes.hlines(rows, table[measure], fitted[measure], color=GREY, linewidth=1)
            axes.plot(table[measure], rows, "o", color=GREY, markerfacecolor="white", label="with no constraint")
        axes.plot(fitted[measure], rows, "s", color=BLUE, markersize=5, label="this model")
        axes.set_title(title)
        axes.margins(x=0.12)
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
        axes.tick_params(axis="y", length=0)
        if as_percent:
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            low, high = axes.get_xlim()
            middle = np.clip((low + high) / 2, LEAST_SPAN / 2, 1 - LEAST_SPAN / 2)
            axes.set_xlim(min(low, middle - LEAST_SPAN / 2), max(high, middle + LEAST_SPAN / 2))
    names = [label(f"{g.column}: {g.group}" if g.column else g.group) for g in fitted.itertuples()]
    panels[0].set_yticks(rows, names)
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
