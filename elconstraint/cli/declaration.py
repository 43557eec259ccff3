"""From the options of `fit` and `compare` to the library's objects."""

from argparse import Namespace
from typing import Any

from ..base.errors import InputError, listing
from ..constraints import CertifiedGap, Constraint, LossBudget
from ..penalties import L1, GroupPenalty, IndividualPenalty, Penalty
from .arguments.shared import given


def problem_options(args: Namespace) -> dict[str, Any]:
    return {
        "y": args.label,
        "sensitive_features": args.sensitive,
        "fit_intercept": not args.no_intercept,
        **given(args, "categorical", "continuous", "weight_type", "loss", "l2", "decision_threshold"),
        "bands": dict(args.bands),
        "monotone": _directions(args),
        **given(args, "min_rows", "aware", "shapes", "base_score"),
        **given(args, pos_label="positive", sample_weight="weight"),
    }


def _directions(args: Namespace) -> dict[str, int]:
    if both := sorted(set(args.increasing) & set(args.decreasing)):
        raise InputError(f"{listing(both)} cannot be both --increasing and --decreasing.")
    return dict.fromkeys(args.increasing, 1) | dict.fromkeys(args.decreasing, -1)


def scope(args: Namespace) -> dict[str, Any]:
    """What every kind of constraint takes."""
    only_score = {"score": "margin"} if args.loss == "squared" else {}
    return only_score | given(args, "criterion", "score", "intersect", "spline")


def lasso(args: Namespace) -> list[Penalty]:
    return [] if args.l1 is None else [L1(args.l1)]


def fairness_penalties(args: Namespace) -> list[Penalty]:
    strengths: dict[Any, float | None] = {IndividualPenalty: args.individual_penalty, GroupPenalty: args.group_penalty}
    return [
        kind(strength, column=name)
        for kind, strength in strengths.items()
        if strength is not None
        for name in args.sensitive
    ]


def gaps_and_budgets(args: Namespace) -> list[Constraint]:
    if args.max_gap is None and given(args, "risk", "holdout"):
        raise InputError("--risk and --holdout belong to --max-gap, which was not given.")
    proof = given(args, "holdout", "seed", alpha="risk")
    return [
        *(CertifiedGap(gap, **proof, **scope(args)) for gap in args.max_gap or ()),
        *(LossBudget(gamma, **scope(args)) for gamma in args.loss_budget or ()),
    ]
