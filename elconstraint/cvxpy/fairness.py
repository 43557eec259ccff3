"""A fairness constraint inside a CVXPY problem."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import InputError
from ..checks import Check
from ..constraints import Constraint
from ..constraints.conditions import Box, Condition, Likelihood
from ..fairness.moments import Moment
from ..fairness.scores import Score
from ..program.applied import AppliedConstraint
from .approximation import linear_sums
from .classes import JointLikelihood

USE_OUR_METHOD = 'a non-convex fairness constraint: call solve(method="elconstraint")'


@dataclass(frozen=True)
class Requirement:
    """What is asked of some margins: a user's `constraint`, a `condition` that is ready to solve, or both."""

    constraint: Constraint | None = None  # its level may be a Parameter
    moments: list[Moment] | None = None
    score: Score | None = None
    condition: Condition | None = None  # with a constraint too, it is a stand-in that was calibrated beforehand
    anchor: Array | None = None

    def applied(self) -> AppliedConstraint | None:
        """At the level's present value."""
        if self.constraint is None or self.moments is None or self.score is None:
            return None
        return AppliedConstraint(self.constraint.at_current_level(), self.moments, self.score)


class Fairness(cp.constraints.constraint.Constraint):
    """Marks a requirement for method="elconstraint". It is not DCP, so a plain solve() refuses it by name."""

    def __init__(self, margins: Any, requirement: Requirement, constr_id: Any = None) -> None:
        self.requirement = requirement
        self.price: float | None = None
        self.has_every_class = True  # of a matrix; a solve finds out otherwise
        super().__init__([margins], constr_id)

    @property
    def margins(self) -> Any:
        """One vector. A matrix goes class after class, with a reference class first if it lacks one."""
        (given,) = self.args
        if given.ndim == 1:
            return given
        flat = given.flatten("F")
        return flat if self.has_every_class else cp.hstack([np.zeros(given.shape[0]), flat])

    def condition(self) -> Condition | None:
        """What a solver is given, unless that is still to be calibrated."""
        applied = self.requirement.applied()
        if applied is None or self.requirement.condition is not None:
            return self.requirement.condition
        if self.args[0].ndim == 1:
            return None if applied.is_calibrated else applied.constraint.condition(applied.moments, applied.stand_in)
        classes = self.args[0].shape[1] + (not self.has_every_class)
        joint = not applied.is_calibrated and applied.constraint.condition(
            applied.moments * (classes - 1), applied.stand_in
        )
        if joint is not None and not isinstance(joint, Likelihood):
            raise InputError(
                "A matrix of margins gets one joint test, so it takes an EmpiricalLikelihood with alpha under 1, on "
                "'margin' or 'probability', and a known group in every row. Otherwise constrain each column by itself."
            )
        return joint and JointLikelihood(joint.moments, joint.score, joint.bound, classes=classes)

    def blocks(self) -> Blocks[Array]:
        """The values of a vector of margins, cut as the rows are."""
        assert self.requirement.moments
        lengths = self.requirement.moments[0].rows.collect(lambda rows: rows.columns.shape[1])
        return Blocks(np.split(self.margins.value, np.cumsum(lengths)[:-1]))

    def check(self) -> Check:
        """At the variables' values."""
        applied = self.requirement.applied()
        if applied is not None and self.args[0].ndim == 1:
            return applied.constraint.check(applied.observe_scores(self.blocks().map(applied.score)))
        condition = self.condition()
        share = 0.0 if condition is None else 1 + condition.excess(condition.scores_of(self.margins.value))
        return Check("share of the room used", share, 1.0, share <= 1, share >= 1 - 1e-3)

    # The rest is what CVXPY asks of a constraint.

    @property
    def residual(self) -> float | None:
        if self.args[0].value is None:
            return None
        check = self.check()
        return 0.0 if check.feasible else abs(check.statistic - check.bound)

    @property
    def dual_value(self) -> float | None:
        return self.price

    def parameters(self) -> list[Any]:
        level = getattr(self.requirement.constraint, "level", None)
        return super().parameters() + (level.parameters() if isinstance(level, cp.Expression) else [])

    def get_data(self) -> list[Any]:
        return [self.requirement, self.id]

    def name(self) -> str:
        return USE_OUR_METHOD

    def is_dcp(self, dpp: bool = False) -> bool:
        return False

    is_dgp = is_dqcp = is_dcp

    def is_dnlp(self) -> bool:
        """Only solve(nlp=True) asks, and its own refusal would not say what to do."""
        raise cp.error.DNLPError(f"nlp=True cannot take {USE_OUR_METHOD}.")


def covariances_of(margins: Any, box: Box) -> Any:
    """The expression for a convex box's covariances."""
    return linear_sums(margins, box, box.moments, np.zeros(margins.size), np.diag(1 / box.sizes))


def box_constraints(margins: Any, box: Box) -> list[Any]:
    """A convex box as plain DCP, in the covariances' own units so that its duals are prices."""
    found, equal = covariances_of(margins, box), box.lower == box.upper
    constraints = [found[equal] == box.upper[equal]] if equal.any() else []
    if not equal.all():
        sides, limits = cp.vstack([found[~equal], -found[~equal]]), np.array([box.upper, -box.lower])[:, ~equal]
        finite = np.isfinite(limits)
        constraints.append(sides <= limits if finite.all() else sides[finite] <= limits[finite])
    return constraints
