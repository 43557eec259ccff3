"""Each constraint, checked from the coefficients alone. No solver's word is taken."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .blocks import Array, Blocks
from .conditions import Likelihood, covariances
from .constraints import EQUALITY_BELOW, Constraint, CovarianceThreshold, EmpiricalLikelihood
from .el import chi2_p_value
from .moments import Moment
from .scores import MARGIN, Decision, Score

TOLERANCE = 1e-6


@dataclass(frozen=True)
class ConstraintResult:
    """`statistic` ≤ `bound` is the constraint, and `measure` says what they are.

    `df`, `p_value` and `multiplier` always describe the EL test of zero covariance on the rows fitted.
    `covariance` and `multiplier` have an entry for each of `columns`.
    """

    name: str
    measure: str
    statistic: float
    bound: float
    feasible: bool
    active: bool
    df: int
    p_value: float
    columns: list[str]
    covariance: Array
    multiplier: Array
    details: dict[str, Any] = field(default_factory=dict)


def check(
    constraint: Constraint, moments: list[Moment], score: Score, scores: Blocks[Array], unit: float
) -> ConstraintResult:
    """`unit` is the size of an ordinary margin."""
    kept = [moment.independent for moment in moments]
    tested = Likelihood([m.select(k) for m, k in zip(moments, kept, strict=True) if len(k)], MARGIN, np.inf)
    lam, el_statistic = tested.solve(scores)
    whole = Likelihood(moments, MARGIN, np.inf)
    multiplier, covariance = np.zeros(len(whole.names)), covariances(moments, scores)
    multiplier[np.isin(whole.names, tested.names)] = lam
    slack = TOLERANCE * whole.spreads * (unit if score == MARGIN else 1) + 1e-300

    measure, statistic, bound = "EL statistic", el_statistic, np.inf
    feasible, active = True, False
    if isinstance(constraint, EmpiricalLikelihood):
        bound = constraint.bound(moments)
        feasible = statistic <= bound + TOLERANCE
        active = bound < EQUALITY_BELOW or statistic >= bound * (0.7 if isinstance(score, Decision) else 1 - 1e-3)
        active = active and bound < np.inf
    elif isinstance(constraint, CovarianceThreshold):
        limits = constraint.limits(moments)
        excess = (np.abs(covariance) - limits) / slack
        tightest = np.argmax(excess)
        measure, statistic, bound = "|covariance|", abs(covariance[tightest]), limits[tightest]
        feasible, active = excess[tightest] <= 1, excess[tightest] >= -10
    return ConstraintResult(
        name=repr(constraint),
        measure=measure,
        statistic=float(statistic),
        bound=float(bound),
        feasible=bool(feasible),
        active=bool(active),
        df=len(lam),
        p_value=chi2_p_value(el_statistic, len(lam)),
        columns=whole.names,
        covariance=covariance,
        multiplier=multiplier,
    )
