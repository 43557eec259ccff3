"""From the options of `fit` and `compare` to the library's objects."""

from argparse import Namespace
from typing import Any

from ..base.errors import InputError, listing
from ..constraints import CertifiedGap, CertifiedRatio, Constraint, LossBudget, TargetGap, TargetRatio
from ..data.proxy import Proxy
from ..penalties import L1, GroupPenalty, IndividualPenalty, Penalty
from .arguments.shared import given
from .inputs import missing


def problem_options(args: Namespace, table: Any = None) -> dict[str, Any]:
    return {
        "y": args.label,
        "sensitive_features": Proxy(table[args.proxy]) if args.proxy else args.sensitive,
        "drop": args.proxy,
        "fit_intercept": not args.no_intercept,
        **given(args, "categorical", "continuous", "weight_type", "loss", "l2", "decision_threshold"),
        "missing": missing(args),
        "bands": dict(args.bands),
        "monotone": _directions(args),
        **given(args, "min_rows", "aware", "shapes", "base_score", "selection_rate", "class_weight"),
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


def held_out(args: Namespace) -> dict[str, Any]:
    return {"held_out": True} if args.held_out else {}


def gaps_and_budgets(args: Namespace) -> list[Constraint]:
    """Every constraint but the EL test and Zafar's threshold."""
    if not (args.max_gap or args.certified_ratio) and given(args, "risk", "holdout"):
        raise InputError("--risk and --holdout belong to --max-gap or --certified-ratio, and neither was given.")
    proof = given(args, "holdout", "seed", alpha="risk")
    on_decisions = given(args, "criterion", "intersect") | held_out(args)
    return [
        *(TargetGap(gap, **on_decisions) for gap in args.target_gap or ()),
        *(TargetRatio(ratio, **on_decisions) for ratio in args.target_ratio or ()),
        *(CertifiedGap(gap, **proof, **scope(args)) for gap in args.max_gap or ()),
        *(CertifiedRatio(ratio, **proof, **scope(args)) for ratio in args.certified_ratio or ()),
        *(LossBudget(gamma, **scope(args)) for gamma in args.loss_budget or ()),
    ]
