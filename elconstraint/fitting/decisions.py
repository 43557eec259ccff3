"""Constraints on hard decisions: met on a sharpening sigmoid, then verified on the decisions themselves."""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..constraints import CovarianceThreshold
from ..constraints.conditions import Box, Condition
from ..fairness.moments import Moment, covariances
from ..fairness.scores import Decision, Score, Sigmoid, Smooth
from ..program import Program
from ..solvers import Outcome
from .applied import AppliedConstraint
from .fitter import Fitter

SHARPNESS = (1.0, 4.0)
CORRECTIONS = 25


def stand_in(score: Score, sharpness: float = SHARPNESS[-1]) -> Smooth:
    return Sigmoid(sharpness, score.cut) if isinstance(score, Decision) else score


def corrected_box(program: Program, moments: list[Moment], score: Score, limits: Array, beta: Array) -> Box:
    """±limits on the covariance with `score`, moved by how far its stand-in is from it at `beta`."""
    smooth = stand_in(score)
    bias = covariances(moments, program.scores(beta, smooth)) - covariances(moments, program.scores(beta, score))
    return Box(moments, smooth, bias - limits, bias + limits).reduced()


def fit_constrained(
    fitter: Fitter, applied: Sequence[AppliedConstraint], start: Array | None, extra: Sequence[Condition] = ()
) -> Outcome:
    """Fit under these constraints, whatever their scores, and under the conditions `extra`."""
    hard = [each for each in applied if isinstance(each.score, Decision)]
    fixed = [*extra, *(c.condition(moments, s) for c, moments, s in applied if not isinstance(s, Decision))]
    outcome = fitter.fit(fixed, start)
    if not hard or not outcome.termination.is_solved or all(c.feasible for c in _checks(fitter, hard, outcome)):
        return outcome
    for sharpness in SHARPNESS:
        smoothed = [constraint.condition(moments, stand_in(score, sharpness)) for constraint, moments, score in hard]
        outcome = fitter.fit([*fixed, *smoothed], outcome.beta)
        if outcome.termination.is_limit or outcome.beta is None:
            return outcome
    best = None
    for correction in range(CORRECTIONS):
        assert outcome.beta is not None
        checks = _checks(fitter, hard, outcome)
        if outcome.termination.is_solved and all(check.feasible for check in checks):
            # A first answer that is well inside its bound gets one try at giving up less.
            if best is not None or correction > 0 or any(check.active for check in checks):
                return outcome
            best = outcome
        elif best is not None:
            return best
        share = 0.97 * 0.85**correction
        boxes = [
            corrected_box(fitter.program, each.moments, each.score, share * _room(each, check), outcome.beta)
            for each, check in zip(hard, checks, strict=True)
        ]
        outcome = fitter.fit([*fixed, *boxes], outcome.beta)
        if outcome.termination.is_limit or outcome.beta is None:
            return outcome
    message = "No model was found whose hard decisions meet the constraint. Whole rows move a rate in steps: loosen it."
    return outcome._replace(termination=Termination.FAILED, message=message)


def _checks(fitter: Fitter, hard: list[AppliedConstraint], outcome: Outcome) -> list[ConstraintResult]:
    assert outcome.beta is not None
    return [each.check(fitter.program, outcome.beta) for each in hard]


def _room(applied: AppliedConstraint, check: ConstraintResult) -> Array:
    """How large each covariance may be. The EL statistic grows about as its square."""
    if isinstance(applied.constraint, CovarianceThreshold):
        return applied.constraint.limits(applied.moments)
    return np.abs(check.covariance) * np.sqrt(np.clip(check.bound / max(check.statistic, 1e-12), 1e-4, 100))
