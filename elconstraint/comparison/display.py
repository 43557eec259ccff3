"""A comparison in words and rounded figures, for the terminal, the notebook and the report."""

import textwrap
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from .metrics import MEANINGS

if TYPE_CHECKING:
    from .record import Comparison

WIDTH = 110


def heading(comparison: "Comparison") -> str:
    setting = comparison.setting
    rows = f"{setting['train_rows']:,} training and {setting['test_rows']:,} test rows"
    rows = rows if setting["repeats"] == 1 else f"means over {setting['repeats']} splits into {rows}"
    criterion = setting["criterion"].replace("_", " ").capitalize()
    return f"{criterion} by {'; '.join(setting['sensitive'])}. Measured on the test rows: {rows}."


def legend(comparison: "Comparison") -> list[str]:
    quality, gap, setting = comparison.quality, comparison.gap, comparison.setting
    spread = " ± is the standard deviation over the splits." if setting["repeats"] > 1 else ""
    return [
        f"* No other point is better in both {quality} and {gap}, the {MEANINGS[gap]}.{spread}",
        f"The interval is for the covariance of {setting['column']} with the score that the method constrains. "
        "p_value tests that no column covaries with it: a large one does not show that a model is fair.",
    ]


def cells(comparison: "Comparison") -> pd.DataFrame:
    """The table's main columns as text."""
    table, main = comparison.table, [comparison.quality, comparison.gap]

    def shown(name: str, form: str) -> pd.Series:
        return table[name].map(lambda value: "" if pd.isna(value) else format(value, form))

    text = {"": table["pareto"].map({True: "*", False: ""}), "method": table["method"]}
    text["level"] = shown("level", ".4g")
    for name in comparison.metrics:
        if name in main or name not in ("fpr_gap", "odds_gap"):
            form, rough = ("#.4g", ".2g") if name in ("rmse", "mean_gap") else (".3f", ".3f")
            text[name] = shown(name, form)
            if name in main and f"{name}_sd" in table:
                text[name] = (text[name] + " ± " + shown(f"{name}_sd", rough)).str.strip(" ±")
    interval = "[" + shown("cov_low", ".3g") + ", " + shown("cov_high", ".3g") + "]"
    text["95% interval"] = interval.where(table["cov_low"].notna(), "")
    text |= {"p_value": shown("p_value", ".2g"), "seconds": shown("seconds", ".2f")}
    if (table["status"] != "ok").any():
        text["status"] = table["status"]
    return pd.DataFrame(text)


def as_text(comparison: "Comparison") -> str:
    below = [textwrap.fill(line, WIDTH) for line in [*legend(comparison), *comparison.notes]]
    return "\n".join([textwrap.fill(heading(comparison), WIDTH), "", cells(comparison).to_string(), "", *below])


def as_html(comparison: "Comparison") -> str:
    above, *below = (f"<p>{escape(line)}</p>" for line in [heading(comparison), *legend(comparison), *comparison.notes])
    # These classes keep a notebook's MathJax from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{above}{cells(comparison).to_html()}{"".join(below)}</div>'
