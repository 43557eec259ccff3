"""`elconstraint demo`: four models of German credit, side by side."""

import warnings
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.errors import FairnessWarning
from ..constraints import Constraint, CovarianceThreshold, EmpiricalLikelihood
from ..datasets import german_credit
from ..problem import Problem
from ..result import Result
from .console import Exit, print_json, progress

FOLDS = 5
YOUNG = 25


class DemoModel(NamedTuple):
    constraints: list[Constraint]
    l2: float
    solver: str

    def fit(self, table: pd.DataFrame, **options: Any) -> Result:
        return Problem(
            table,
            "credit",
            sensitive_features=["sex", "age"],
            drop="personal_status",  # it gives sex away
            constraints=self.constraints,
            l2=self.l2,
            **options,
        ).solve(self.solver)

    def describe(self) -> str:
        return f"{', '.join(map(repr, self.constraints)) or 'no constraint'}, l2={self.l2:g}"


MODELS = {
    "unconstrained": DemoModel([], l2=0, solver="ipopt"),
    "Zafar (2)": DemoModel([CovarianceThreshold(c=0.01)], l2=0, solver="clarabel"),
    "paper's (8)": DemoModel([EmpiricalLikelihood(alpha=0.05, score="margin")], l2=0, solver="ipopt"),
    "default EL": DemoModel([EmpiricalLikelihood(alpha=0.05)], l2=1, solver="ipopt"),
}
FITTED = {
    "solver": "solver",
    "termination": "termination",
    "iterations": "iterations",
    "loss": "loss per row",
    "statistic": "constraint's statistic",
    "bound": "  and its bound",
}
HELD_OUT = {
    "accuracy": "accuracy",
    "women": "approved: women",
    "men": "approved: men",
    "sex_ratio": "  ratio",
    "young": f"approved: up to {YOUNG}",
    "older": f"approved: over {YOUNG}",
    "age_ratio": "  ratio",
}
# At a threshold of one half three in four are approved, which leaves little to be unequal about.
SELECTIVE = {"selection_rate": 0.5, "bands": {"age": [YOUNG + 1]}}
HELD_OUT_SELECTIVE = {"repaid": "repaid, of the approved"} | {k: v for k, v in HELD_OUT.items() if k != "accuracy"}


def run(args: Namespace) -> Exit:
    table, figures = german_credit(), {}
    for name, model in MODELS.items():
        with progress(f"Fitting: {name}"):
            figures[name] = _fitted(model.fit(table)) | _held_out(model, table)
            figures[name]["approving_half"] = _held_out(model, table, **SELECTIVE)
    if args.json:
        print_json(figures)
        return Exit.OK
    print(f"German credit: {len(table):,} loan applications. Sex and age are sensitive, and are not features.\n")
    for name, model in MODELS.items():
        print(f"  {name:15}{model.describe()}")
    print("\nIPOPT solves the Pyomo model, and Clarabel the CVXPY one.")
    halves = {name: each["approving_half"] for name, each in figures.items()}
    tables: list[tuple[str, dict[str, str], dict[str, Any]]] = [
        ("Fitted on all rows", FITTED, figures),
        (f"Held out, {FOLDS} folds", HELD_OUT, figures),
        ("The same, approving half", HELD_OUT_SELECTIVE, halves),
    ]
    for title, rows, models in tables:
        print(_line(f"\n{title:26}", list(models)))
        for key, label in rows.items():
            print(_line(f"  {label:24}", [each[key] for each in models.values()]))
    for name, each in figures.items():
        if folds := each["folds_with_extreme_margins"]:
            print(
                f"\nIn {folds} of {FOLDS} folds, {name} holds only because a few rows have extreme margins.\n"
                "The default EL constrains the decisions themselves."
            )
    print("\nNext: elconstraint fit --help")
    return Exit.OK


def _fitted(result: Result) -> dict[str, Any]:
    check = next(iter(result.constraints), None)
    return {key: getattr(result if hasattr(result, key) else check, key, None) for key in FITTED}


def _held_out(model: DemoModel, table: pd.DataFrame, **options: Any) -> dict[str, float]:
    """Each row is decided by a model that was fitted without it."""
    fold, decisions = np.arange(len(table)) % FOLDS, np.empty(len(table), dtype=object)
    with warnings.catch_warnings(record=True, action="always", category=FairnessWarning) as caught:
        for k in range(FOLDS):
            decisions[fold == k] = model.fit(table[fold != k], **options).predict(table[fold == k])
    extreme = sum("extreme margins" in str(each.message) for each in caught)
    approved = pd.Series(decisions == "good")
    women, men = approved.groupby(table["sex"] == "male").mean()
    young, older = approved.groupby(table["age"] > YOUNG).mean()
    accuracy = (table["credit"] == decisions).mean()
    figures = [accuracy, women, men, women / men, young, older, young / older]
    repaid = (table["credit"] == "good")[approved].mean()
    return dict(zip(HELD_OUT, figures, strict=True), repaid=repaid, folds_with_extreme_margins=extreme)


def _line(label: str, values: list[Any]) -> str:
    cells = ["-" if v is None else f"{v:.3f}" if isinstance(v, float) else str(v) for v in values]
    return label + "".join(cell.rjust(17) for cell in cells)
