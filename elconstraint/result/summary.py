"""A Result as text."""

import textwrap

import pandas as pd

from ..checks import ConstraintResult
from .record import Result

RATES = ["selection_rate", "true_positive_rate", "false_positive_rate", "predicted", "observed"]
HEADINGS = dict(zip(RATES, ["selected", "TPR", "FPR", "predicted", "observed"], strict=True))
NOT_A_PROOF = (
    "A test that does not reject on the training rows is not proof of fairness: few rows pass anything, and an "
    "active constraint's p-value equals α by construction. Audit on new rows, or use CertifiedGap."
)


def summarize(result: Result) -> str:
    setting = result.setting
    status = "ok" if result.ok else "NOT ok"
    lines = [
        f"{result.model.loss.capitalize()} model of {result.model.label}: {status}, {result.termination}",
        f"  solver     {result.solver}, {result.iterations} iterations, {result.seconds:.3f} s. {result.message}",
        f"  loss       {result.loss:.6f} per row, {result.objective:.6f} with the penalty ({setting['penalty']})",
        *(f"  {name:10} {text}" for name, text in describe_data(result).items()),
    ]
    for constraint in result.constraints:
        lines += ["", constraint.name, *(f"  {line}" for line in describe_constraint(constraint))]
    if len(result.evidence.rates):
        lines += ["", *_rate_lines(result)]
    remarks = [*result.evidence.findings, *result.notes]
    if any(constraint.measure == "EL statistic" for constraint in result.constraints):
        remarks.append(NOT_A_PROOF)
    if remarks:
        lines += [
            "",
            *(
                textwrap.fill(r, 110, initial_indent="* ", subsequent_indent="  ", break_on_hyphens=False)
                for r in remarks
            ),
        ]
    return "\n".join(line.rstrip() for line in lines)


def describe_data(result: Result) -> dict[str, str]:
    encoding, setting = result.model.encoding, result.setting
    weights = f", {setting['weights']} weights" if setting["weights"] else ""
    positive = f", positive label {result.classes[1]!r}" if result.classes else ""
    gaps = [
        f"{f.name} {f.missing:,}"
        for features in (encoding.numeric, encoding.categorical)
        for f in features
        if f.missing
    ]
    described = {
        "rows": f"{setting['rows']:,}{weights}{positive}",
        "features": f"{len(encoding.numeric)} numeric and {len(encoding.categorical)} categorical, "
        f"encoded as {len(encoding.names)} columns",
        "missing": ", ".join(gaps),
        "sensitive": "; ".join(setting["sensitive"]),
    }
    return {name: text for name, text in described.items() if text}


def describe_constraint(constraint: ConstraintResult) -> list[str]:
    state = "VIOLATED" if not constraint.feasible else "holds, active" if constraint.active else "holds, not active"
    pairs = zip(constraint.columns, constraint.covariance, strict=True)
    lines = [
        f"{constraint.measure} {constraint.statistic:.6g} against a bound of {constraint.bound:.6g}: {state}",
        f"EL test of zero covariance on the rows fitted: p = {constraint.p_value:.3g}, df = {constraint.df}",
        "covariance  " + ", ".join(f"{name} {value:+.3g}" for name, value in pairs),
    ]
    if constraint.details and constraint.feasible:
        gap, rows = constraint.details["gap"], constraint.details["rows_set_aside"]
        lines.insert(1, f"shown to be fair within the bound: the gap is {gap:.3g} on {rows:,} rows set aside")
    return lines


def rate_table(result: Result) -> pd.DataFrame:
    """Each group's rates as text, the unconstrained model's in brackets, with signed gaps from the largest group."""
    rates = result.evidence.rates
    models = [table.reset_index(drop=True) for _, table in rates.groupby("model", sort=False)]
    shown = [rate for rate in RATES if rates[rate].notna().any()]

    def cells(row: int, base: int | None = None) -> list[str]:
        found = []
        for rate in shown:
            values = [t[rate][row] - (0 if base is None else t[rate][base]) for t in models]
            form = ("" if base is None else "+") + (".3f" if result.classes else ".4g")
            first, *rest = ("-" if pd.isna(value) else format(value, form) for value in values)
            found.append(f"{first} ({rest[0]})" if rest and rate != "observed" else first)
        return found

    lines = []
    for column, groups in models[0].groupby("column", sort=False):
        base = groups["rows"].idxmax()
        lines += [[f"{column} {g.group}".strip(), f"{g.rows:,.0f}", *cells(g.Index)] for g in groups.itertuples()]
        lines += [
            [f"  gap: {g.group} − {groups['group'][base]}", "", *cells(g.Index, base)]
            for g in groups.drop(index=base).itertuples()
        ]
    return pd.DataFrame(lines, columns=["group", "rows", *(HEADINGS[rate] for rate in shown)])


def _rate_lines(result: Result) -> list[str]:
    rates, table = result.evidence.rates, rate_table(result)
    accuracy, *free = rates.groupby("model", sort=False)["accuracy"].first()
    lines = ["On the training rows" + (", with the unconstrained model in brackets" if free else "")]
    if result.classes:
        lines.append(f"  accuracy {accuracy:.3f}" + "".join(f" ({value:.3f})" for value in free))
    rows = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        lines.append("  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return lines
