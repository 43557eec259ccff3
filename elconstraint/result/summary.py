"""A Result as text. The report shows the same sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..base.text import paragraphs, table_lines
from ..checks import ConstraintResult
from ..data.encoding import Categorical, Numeric
from ..data.sensitive import means_unknown
from ..model import margin_cut
from .record import Record, fewest_shown

HEADINGS = {
    "selection_rate": "selected",
    "true_positive_rate": "TPR",
    "false_positive_rate": "FPR",
    "predicted": "predicted",
    "observed": "observed",
}
MOST_LISTED = 12  # of the user's own constraints
NOT_A_PROOF = (
    "A test that does not reject on the training rows is not proof of fairness: few rows pass anything, and an "
    "active constraint's p-value is near alpha by construction. Audit on new rows, or use CertifiedGap."
)


def summarize(result: Record) -> str:
    status = f"{'ok' if result.ok else 'NOT ok'}, {result.termination}"
    warned = f". WARNING: {' '.join(result.warnings)}" if result.warnings else ""
    facts = {
        "solver": f"{result.solver}, {result.iterations} iterations, {result.seconds:.3f} s. {result.message}",
        "loss": describe_loss(result),
        **describe_data(result),
    }
    lines = [f"{result.model.loss.capitalize()} model of {result.model.label}: {status}{warned}"]
    for name, text in facts.items():
        lines += paragraphs([text], f"  {name:10} ")
    for constraint in result.constraints:
        lines += ["", constraint.name, *paragraphs(describe_constraint(constraint, result), "  ")]
    if added := result.setting.get("added_constraints"):
        rest = [f"  and {len(added) - MOST_LISTED:,} more, which the model file lists"] * (len(added) > MOST_LISTED)
        lines += ["", "Your own constraints", *(f"  {text}" for text in added[:MOST_LISTED]), *rest]
    if tables := shown_rates(result):
        lines += ["", *_rate_lines(result, tables)]
    if texts := remarks(result):
        lines += ["", *paragraphs(texts, "* ")]
    return "\n".join(line.rstrip() for line in lines)


def remarks(result: Record) -> list[str]:
    # Version 1 files spell this in Greek, which a Windows console may not print.
    texts = [text.replace("χ²", "chi-squared") for text in (*result.evidence.findings, *result.notes)]
    if (base := result.model.encoding.base_score) is not None:
        texts.append(
            f"This model corrects another, whose score is the column {base!r}. Monotone effects and reasons hold with "
            "that score fixed: a feature may also act through it, in either direction."
        )
    if any(constraint.measure == "EL statistic" for constraint in result.constraints):
        texts.append(NOT_A_PROOF)
    return texts


def describe_loss(result: Record) -> str:
    if np.isnan(result.loss):
        return f"unknown; the penalty is {result.setting['penalty']}"
    text = f"{result.loss:.6g} per row, {result.objective:.6g} with the penalty ({result.setting['penalty']})"
    if free := result.evidence.unconstrained:
        excess = result.objective - free.objective
        if excess <= 1e-9 * abs(result.objective):
            return f"{text}. That is no more than the unconstrained model's"
        text += f". That is {excess:.3g} above the unconstrained model"
        text += "" if result.termination == "optimal" else ", which bounds its distance from the global optimum"
    return text


def describe_data(result: Record) -> dict[str, str]:
    encoding, setting = result.model.encoding, result.setting
    weights = f", {setting['weights']} weights" if setting["weights"] else ""
    if by_class := setting.get("class_weight"):
        spelt = by_class if isinstance(by_class, str) else " and ".join(f"{v:g} for {k}" for k, v in by_class.items())
        weights += f", class weights {spelt}"
    features: list[Numeric | Categorical] = [*encoding.numeric, *encoding.categorical]
    described = {
        "rows": f"{setting['rows']:,}{weights}" + (f", positive label {result.classes[1]!r}" if result.classes else ""),
        "threshold": _describe_threshold(result),
        "features": f"{len(encoding.numeric)} numeric and {len(encoding.categorical)} categorical, "
        f"encoded as {len(encoding.names)} columns",
        "curves": ", ".join(f.name for f in encoding.numeric if f.knots),
        "monotone": ", ".join(
            f"{f.name} {'rising' if f.direction > 0 else 'falling'}" for f in features if f.direction
        ),
        "units": ", ".join(f"{f.name} in {f.unit}" for f in encoding.numeric if f.unit),
        "missing": ", ".join(f"{f.name} {f.missing:,}" for f in features if f.missing),
        "sensitive": "; ".join(setting["sensitive"]),
    }
    return {name: text for name, text in described.items() if text}


def _describe_threshold(result: Record) -> str:
    threshold, share = result.model.decision_threshold, result.setting.get("selection_rate")
    if share is None:
        return "" if threshold == 0.5 else f"{threshold:.6g}"
    cut = f"{threshold:.6g}" if result.model.loss == "logistic" else f"a margin of {margin_cut(threshold):.6g}"
    return f"{cut}, chosen to select {share:.1%} of the training rows" if result.ok else ""


def describe_constraint(constraint: ConstraintResult, result: Record) -> list[str]:
    if not constraint.measure:
        return ["not checked: the solver gave no point"]
    state = "VIOLATED" if not constraint.feasible else "holds, active" if constraint.active else "holds, not active"
    of_class = f" (of {result.classes[1]!r})" if result.classes and "Ratio(" in constraint.name else ""
    lines = [
        f"{constraint.measure}{of_class} {constraint.statistic:.6g} against a bound of {constraint.bound:.6g}: {state}"
    ]
    if constraint.details:
        proved = "shown to be fair within the bound: " * (
            constraint.feasible and "rows_set_aside" in constraint.details
        )
        figures = {name.replace("_", " "): value for name, value in constraint.details.items()}
        lines.append(proved + ", ".join(f"{k} {v:{'.3g' if isinstance(v, float) else ''}}" for k, v in figures.items()))
    lines.append(f"EL test of zero covariance on the rows fitted: p = {constraint.p_value:.3g}, df = {constraint.df}")
    if constraint.price == 0:
        lines.append("price       0: a slightly tighter bound would cost nothing")
    elif not np.isnan(constraint.price):
        lines.append(
            f"price       about {constraint.price:.3g} in the penalised loss, for each unit of a tighter bound"
        )
    pairs = zip(constraint.columns, constraint.covariance, strict=True)
    return [*lines, "covariance  " + ", ".join(f"{n} {'withheld' if np.isnan(v) else f'{v:+.3g}'}" for n, v in pairs)]


def shown_rates(result: Record) -> list[pd.DataFrame]:
    """The rates under this model, then any under the unconstrained one. Version 1 files hold even the least groups."""
    rates = result.evidence.rates
    shown = rates[rates["rows"] >= fewest_shown(result.setting)]
    tables = [table.reset_index(drop=True) for _, table in shown.groupby("model")]
    return tables if len({len(table) for table in tables}) == 1 else []


def known_groups(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each sensitive column with its rows of one model's rates, less those of unknown groups."""
    known = table[(table.index > 0) & ~table["group"].map(means_unknown).astype(bool)]  # row 0 is everyone
    return iter(known.groupby("column", sort=False))


def selection_ratios(tables: list[pd.DataFrame]) -> dict[str, list[float]]:
    """For each sensitive column and model, the lowest selection rate over the highest."""
    ratios: dict[str, list[float]] = {}
    for table in tables:
        for column, groups in known_groups(table):
            if len(rates := groups["selection_rate"]) > 1:
                ratios.setdefault(column, []).append(rates.min() / rates.max() if rates.max() > 0 else np.nan)
    return ratios


def _beside(values: list[float | None], form: str = ".3f") -> str:
    first, *rest = ("-" if value is None or np.isnan(value) else format(value, form) for value in values)
    return f"{first} ({rest[0]})" if rest else first


def _rate_lines(result: Record, tables: list[pd.DataFrame]) -> list[str]:
    fair, evidence = tables[0], result.evidence
    lines = ["On the training rows" + (", with the unconstrained model in brackets" if tables[1:] else "")]
    if result.classes:
        lines.append(f"  accuracy {_beside([table['accuracy'][0] for table in tables])}")
        if evidence.auc is not None:
            lines[-1] += f", AUC {_beside([each.auc for each in (evidence, evidence.unconstrained) if each])}"
        if ratios := ", ".join(f"{column} {_beside([*each])}" for column, each in selection_ratios(tables).items()):
            lines += paragraphs(
                [f"selection ratio of {result.classes[1]!r}, lowest group over highest: {ratios}"], "  "
            )
    shown = [rate for rate in HEADINGS if fair[rate].notna().any()]

    def cells(row: int, base: int | None = None) -> Iterator[str]:
        form = ("" if base is None else "+z") + (".3f" if result.classes else ".4g")
        for rate in shown:
            values = [table[rate][row] - (0 if base is None else table[rate][base]) for table in tables]
            yield _beside(values[:1] if rate == "observed" else values, form)

    rows, known = [["group", "rows", *(HEADINGS[rate] for rate in shown)]], dict(known_groups(fair))
    for column, groups in fair.groupby("column", sort=False):
        rows += [[f"{column} {g.group}".strip(), f"{g.rows:,.0f}", *cells(g.Index)] for g in groups.itertuples()]
        if column in known:
            base = known[column]["rows"].idxmax()
            others = known[column].drop(index=base).itertuples()
            rows += [[f"  gap: {g.group} - {fair['group'][base]}", "", *cells(g.Index, base)] for g in others]
    return [*lines, *(f"  {line}" for line in table_lines(rows))]
