"""What each condition costs at a solved point, whichever solver found it.

At an optimum, the gradient of the objective and those of the binding conditions, each times its multiplier, sum to
zero. That is a linear equation for each free coefficient and there are few multipliers, so least squares finds them.
"""

import numpy as np

from ..base.blocks import Array
from ..constraints.conditions import Likelihood
from ..program import Outcome, Program
from ..program.derivatives import TermSums

BINDING = 1e-3  # the share of its room that a condition may leave unused and still be taken to bind
PINNED = 1e-4  # in margins per spread: a smaller coefficient may be held at 0 by L1 or by its bound


def multipliers(program: Program, outcome: Outcome) -> list[Array]:
    """For each of the program's conditions, the rise in the objective per row for each unit by which it is tightened.

    A Likelihood has one, for its bound. A Box has one for each row: positive where `upper` binds, negative for `lower`.
    The hinge loss has no gradient at its optimum, so there they are the solver's own, or NaN if it gave none.
    """
    if outcome.beta is not None and program.target.loss.slope is not None:
        found = _from_stationarity(program, outcome.beta) if program.conditions else []
    else:
        found = list(outcome.multipliers) or [np.full(1, np.nan) for _ in program.conditions]
    return [each / program.target.size for each in found]


def _from_stationarity(program: Program, beta: Array) -> list[Array]:
    gradient, normals, sides = _gradients(program, beta)
    side, scales = np.concatenate(sides), np.append(program.design.encoding.scales, 1)
    free = np.append(~_pinned(program, beta[:-1]), program.fit_intercept)
    binding = np.flatnonzero(~np.isnan(side))
    found = np.zeros(len(side))
    if len(binding):
        found[binding] = _least_squares((normals[binding] / scales)[:, free], -(gradient / scales)[free], side[binding])
    return np.split(found, np.cumsum([len(each) for each in sides])[:-1])


def _gradients(program: Program, beta: Array) -> tuple[Array, Array, list[Array]]:
    """That of the objective and of each condition's rows, and the side on which each row binds.

    A side is 1 for the upper one, -1 for the lower, 0 for an equality and NaN for neither.
    """
    conditions, theta = program.conditions, beta[:-1]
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
            value, width = at.values[rows] / condition.sizes, upper - lower
            # A row that is open on one side has no width, so its standard error measures nearness.
            near = BINDING * np.where(np.isfinite(width), width, condition.spreads / np.sqrt(condition.sizes))
            sides.append(np.select([width == 0, value >= upper - near, value <= lower + near], [0, 1, -1], np.nan))
    penalty = program.ridge * theta
    if program.quadratic is not None:
        penalty = penalty + 2 * program.quadratic @ theta
    if program.lasso is not None:
        penalty = penalty + program.lasso * np.sign(theta)
    return jacobian[0] + np.append(penalty, 0), np.vstack(normals), sides


def _pinned(program: Program, theta: Array) -> Array:
    """Coefficients whose equation has another unknown. Leaving out one too many does no harm."""
    held = np.zeros(len(theta), bool) if program.lasso is None else program.lasso > 0
    if program.bounds is not None:
        held |= np.isfinite(program.bounds).any(axis=0)
    return held & (np.abs(theta) * program.design.encoding.scales < PINNED * program.target.unit)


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
