"""A comparison in words and rounded figures, for the terminal, the notebook and the report."""

import re
from html import escape

import pandas as pd

from ..base.text import paragraphs, table_lines
from .candidates import INCUMBENT
from .experiment import OK
from .metrics import MEANINGS
from .tables import Tables

METHODS = {
    "el_decision": "EL on decisions",
    "el_probability": "EL on probabilities",
    "el_margin": "EL on margins",
    "zafar_decision": "Zafar on decisions",
    "zafar_probability": "Zafar on probabilities",
    "zafar": "Zafar on margins",
}
LEVELS = {
    "alpha": "the level of the test, where larger is stricter",
    "max_gap": "a gap between groups, where 0.01 is one percentage point",
    "min_ratio": "the lowest rate over the highest",
    "c": "a bound on the covariance of {column} with the score",
    "gamma": "the share by which the loss may rise",
    "strength": "the penalty's weight",
}


def method_words(tables: Tables, method: str) -> str:
    """Such as "EL on margins" for "el_margin". Settings in brackets stay as they were typed."""

    def words(found: re.Match[str]) -> str:
        name = METHODS.get(found[0], found[0].replace("_", " ").capitalize())
        return name if tables.setting["positive"] else name.replace("margins", "predictions")

    return re.sub(r"(?:^|(?<= \+ ))\w+", words, method)


def score_words(tables: Tables, score: str) -> str:
    """The score, with its unit."""
    if not tables.setting["positive"]:
        return "prediction"
    margin = "margin (log odds)" if tables.setting["loss"] == "logistic" else "margin"
    return {"margin": margin, "decision": "decision (0 or 1)"}.get(score, score)


def heading(tables: Tables) -> str:
    setting = tables.setting
    rows = f"{setting['train_rows']:,} training and {setting['test_rows']:,} test rows"
    rows = rows if setting["repeats"] == 1 else f"means over {setting['repeats']} splits into {rows}"
    criterion = setting["criterion"].replace("_", " ").capitalize()
    chosen = f" The positive class is {setting['positive']!r}." * bool(setting["positive"])
    return f"{criterion} by {'; '.join(setting['sensitive'])}.{chosen} Measured on the test rows: {rows}."


def reference_words(tables: Tables) -> str:
    return "the incumbent" if tables.reference == INCUMBENT else "the unconstrained model"


def verdict(tables: Tables) -> list[str]:
    """What the search found, in a sentence and then in detail."""
    table, quality, gap, max_cost = tables.table, tables.quality, tables.gap, tables.setting["max_cost"]
    reference = table[table["method"] == tables.reference].iloc[0]
    start = f"{reference_words(tables).capitalize()} has {_figures(tables, reference)}."
    if reference["status"] != OK:
        return [f"There is nothing to compare with, since {reference_words(tables)} was not fitted."]
    narrower = table[(table["status"] == OK) & (table[f"{gap}_change"] < 0)]
    if (table["status"] == OK).sum() == 1:
        return ["No other model was fitted.", start]
    if narrower.empty:
        return [f"None of the constraints narrows the {MEANINGS[gap]} on the test rows.", start]
    if max_cost is None:
        ask = f"To have a model named, say how much {MEANINGS[quality]} may be lost: max_cost, or --max-cost."
        shown = narrower[narrower[f"{gap}_change_high"] < 0]
        if shown.empty:
            return [f"No model is shown to narrow the {MEANINGS[gap]}.", start, ask]
        least = shown.loc[shown[gap].idxmin()]
        found = (
            f"A constraint can take the {MEANINGS[gap]} from {_number(reference[gap])} to {_number(least[gap])}, as "
            f"{MEANINGS[quality]} goes from {_number(reference[quality])} to {_number(least[quality])}."
        )
        return [found, ask]
    within = f"shown to lose less than {max_cost:g} of {MEANINGS[quality]}"
    if tables.choice is None:
        least = _number(narrower["cost_bound"].min())
        return [f"No fairer model is {within}.", start, f"The test rows would show it for any cost above {least}."]
    chosen = table.loc[tables.choice]
    doubt = "" if chosen[f"{gap}_change_high"] < 0 else ", but its gap is not shown to be smaller"
    return [
        f"The fairest model {within} is row {tables.choice} ({_described(tables, chosen)}){doubt}.",
        f"It has {_figures(tables, chosen)}. {start}",
        f"The change in the gap is {_interval(chosen, f'{gap}_change')}. The change in {MEANINGS[quality]} is "
        f"{_interval(chosen, f'{quality}_change')}, and no worse than {_number(-chosen['cost_bound'], '+')} once "
        "the search is allowed for.",
    ]


def versus(tables: Tables) -> list[str]:
    if tables.versus.empty:
        return []
    leads = [
        f"{each.method} minus {each.rival} is {each.lead:+.4f} (standard error {each.standard_error:.4f})"
        for each in tables.versus.itertuples()
    ]
    return [f"In {MEANINGS[tables.quality]} at an equal gap, {'; '.join(leads)}."]


def legend(tables: Tables, covariances: bool) -> list[str]:
    table, column = tables.table, tables.setting["column"]
    methods = table[table["level_name"].isin(LEVELS)].groupby("level_name", sort=False)["method"].unique()
    levels = [f"for {', '.join(names)}, {LEVELS[name].format(column=column)}" for name, names in methods.items()]
    scores = ", ".join(score_words(tables, score) for score in table["score"].unique())
    interval = f"The covariance is that of {column} with the row's score, in the same units as a threshold's level: "
    return [
        f"{tables.gap} is the {MEANINGS[tables.gap]}. Each change is a paired 95% interval for the difference from "
        f"{reference_words(tables)}, in the column before it.",
        *[f"The level is: {'; '.join(levels)}."] * bool(levels),
        f"{interval}{scores}. " * covariances
        + "p_value tests that the row's score covaries with no sensitive column: a large one is no proof of fairness.",
    ]


def cells(tables: Tables, covariances: bool) -> list[list[str]]:
    """The table's main columns as text, under a row of headings."""
    table, main = tables.table, [tables.quality, tables.gap]

    def shown(name: str, form: str) -> pd.Series:
        return table[name].map(lambda value: "" if pd.isna(value) else format(value, form))

    columns = [("", table.index.astype(str)), ("method", table["method"]), ("level", shown("level", ".4g"))]
    for name in tables.metrics:
        if name in (*main, "auc", "p_rule", "rmse"):
            columns.append((name, table[name].map(_number)))
        if name in main:
            columns.append(("change", table.apply(_interval, axis=1, args=(f"{name}_change",))))
    if covariances:
        interval = "[" + shown("cov_low", ".2g") + ", " + shown("cov_high", ".2g") + "]"
        columns += [("score", table["score"]), ("covariance", interval.where(table["cov_low"].notna(), ""))]
    columns.append(("p_value", shown("p_value", ".2g")))
    if (table["status"] != OK).any():
        columns.append(("status", table["status"]))
    headings, values = zip(*columns, strict=True)
    return [list(headings), *map(list, zip(*values, strict=True))]


def as_text(tables: Tables) -> str:
    below = paragraphs([*legend(tables, False), *versus(tables), *tables.notes])
    lines = table_lines(cells(tables, False), left=2)
    return "\n".join([*paragraphs([heading(tables)]), "", *lines, "", *below, "", *paragraphs(verdict(tables))])


def as_html(tables: Tables) -> str:
    def text(lines: list[str]) -> str:
        return "".join(f"<p>{escape(line)}</p>" for line in lines)

    headings, *rows = cells(tables, True)
    above, below = [heading(tables), *verdict(tables)], [*legend(tables, True), *versus(tables), *tables.notes]
    table = pd.DataFrame(rows, columns=headings).to_html(index=False)
    # These classes keep a notebook's MathJax from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{text(above)}{table}{text(below)}</div>'


def _described(tables: Tables, row: pd.Series) -> str:
    level = f", {row['level_name']}={row['level']:.4g}" if row["level_name"] else ""
    return method_words(tables, row["method"]) + level


def _figures(tables: Tables, row: pd.Series) -> str:
    quality, gap = tables.quality, tables.gap
    return f"{MEANINGS[quality]} {_number(row[quality])}, and a {MEANINGS[gap]} of {_number(row[gap])}"


def _number(value: float, sign: str = "") -> str:
    return "" if pd.isna(value) else format(value, sign + (".3f" if abs(value) < 100 else ",.0f"))


def _interval(row: pd.Series, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return "" if pd.isna(low) else f"[{_number(low, '+')}, {_number(high, '+')}]"
