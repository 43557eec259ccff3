"""What each condition costs at a solved point, whichever solver found it.

At an optimum, the gradient of the objective and those of the binding conditions, each times its multiplier, sum to
zero. That is a linear equation for each free coefficient and there are few multipliers, so least squares finds them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base.blocks import Array
from ..checks import ConstraintResult
from ..constraints.conditions import Likelihood
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from ..program.derivatives import TermSums
from ..program.price import price_of

BINDING = 1e-3  # the share of its room that a condition may leave unused and still be taken to bind


@np.errstate(all="ignore")
def priced(
    program: Program, outcome: Outcome, applied: Sequence[AppliedConstraint], checks: Sequence[ConstraintResult]
) -> list[ConstraintResult]:
    """The checks of `applied`, each with its price if the outcome is an optimum under that constraint's condition."""
    # Neither a retreat nor the constant model, where the conditions are singular, is a stationary point.
    retreated = any(step.stage == "retreat" for step in outcome.trace)
    if (
        outcome.beta is None
        or not outcome.beta[:-1].any()
        or retreated
        or not (outcome.owners and outcome.termination.is_solved)
    ):
        return list(checks)
    found, margins = iter(multipliers(program.under(*outcome.conditions), outcome)), program.scores(outcome.beta)
    own = {
        id(owner): each and (each, next(found)) for owner, each in zip(outcome.owners, outcome.conditions, strict=True)
    }

    def price(each: AppliedConstraint, check: ConstraintResult) -> float:
        if id(each) not in own:  # a procedure chose how strict to be
            return np.nan
        asked = own[id(each)]
        return price_of(each, *asked, check, margins) if asked else 0.0

    return [replace(check, price=price(each, check)) for each, check in zip(applied, checks, strict=True)]


def multipliers(program: Program, outcome: Outcome) -> list[Array]:
    """For each of the program's conditions, the rise in the objective per row for each unit by which it is tightened.

    A Likelihood has one, for its bound. A Box has one for each row: positive where `upper` binds, negative for `lower`.
    They are the solver's own if it gave any. The hinge loss has no gradient at its optimum, so it has no others.
    """
    if outcome.multipliers or not program.conditions:
        found = list(outcome.multipliers)
    elif outcome.beta is not None and program.smooth:
        found = _from_stationarity(program, outcome.beta)
    else:
        found = [np.full(1, np.nan) for _ in program.conditions]
    return [each / program.target.size for each in found]


def _from_stationarity(program: Program, beta: Array) -> list[Array]:
    gradient, normals, sides = _gradients(program, beta)
    side, scales = np.concatenate(sides), np.append(program.design.encoding.scales, 1)
    free = program.free_coefficients(beta)
    binding = np.flatnonzero(~np.isnan(side))
    found = np.zeros(len(side))
    if len(binding):
        found[binding] = _least_squares((normals[binding] / scales)[:, free], -(gradient / scales)[free], side[binding])
    return np.split(found, np.cumsum([len(each) for each in sides])[:-1])


def _gradients(program: Program, beta: Array) -> tuple[Array, Array, list[Array]]:
    """That of the objective and of each condition's rows, and the side on which each row binds.

    A side is 1 for the upper one, -1 for the lower, 0 for an equality and NaN for neither.
    """
    conditions = program.conditions
    tests = {k: c.solve(program.scores(beta, c.score)) for k, c in enumerate(conditions) if isinstance(c, Likelihood)}
    terms = [condition.terms() for condition in conditions]
    sums = TermSums(program.work, [program.target.term, *(term for own in terms for term in own)])
    at = sums.evaluate(program.design.shifted(beta), np.concatenate([[], *(test.lam for test in tests.values())]))
    jacobian, slices, normals, sides = at.jacobian[:, : len(beta)], iter(sums.output_slices[1:]), [], []
    for k, condition in enumerate(conditions):
        outputs = [next(slices) for _ in terms[k]]
        if isinstance(condition, Likelihood):  # λ maximises T, so T's gradient is that at a fixed λ
            normals.append(jacobian[[own.start for own in outputs]].sum(axis=0))
            sides.append(np.array([1 if tests[k].statistic >= (1 - BINDING) * condition.bound else np.nan]))
        else:
            rows, lower, upper = np.r_[*outputs], condition.lower, condition.upper
            normals.append(jacobian[rows] / condition.sizes[:, None])
            value, width = at.values[rows] / condition.sizes, 2 * condition.room
            near = BINDING * width
            sides.append(np.select([width == 0, value >= upper - near, value <= lower + near], [0, 1, -1], np.nan))
    return jacobian[0] + program.penalty_gradient(beta), np.vstack(normals), sides


def _least_squares(normals: Array, target: Array, sides: Array) -> Array:
    """The multipliers, of the signs that `sides` allow, whose sum of `normals` is nearest to `target`."""
    lengths = np.linalg.norm(normals, axis=1)
    if not (np.isfinite(lengths).all() and lengths.all() and np.isfinite(target).all()):
        return np.full(len(sides), np.nan)
    columns = normals.T / lengths
    found = np.linalg.lstsq(columns, target)[0]
    if (found * sides < 0).any():
        from scipy.optimize import lsq_linear

        signs = np.where(sides > 0, 0, -np.inf), np.where(sides < 0, 0, np.inf)
        found = lsq_linear(columns, target, signs, method="bvls").x
    return found / lengths
