"""Coefficients that rest at exactly zero, under L1 or a bound.

A step stays within one orthant, where L1 is linear. A coefficient that would cross zero stops there.
"""

from contextlib import suppress

import numpy as np
from scipy.optimize import nnls

from ..base.blocks import Array
from .curvature import damped_root
from .derivatives import TermSums
from .description import Program


class Orthants:
    def __init__(self, program: Program) -> None:
        width = len(program.ridge)
        lower, upper = np.full((2, width), [[-np.inf], [np.inf]]) if program.bounds is None else program.bounds
        self.lasso = np.append(np.zeros(width) if program.lasso is None else program.lasso, 0)
        intercept = np.inf if program.fit_intercept else 0
        self.lower, self.upper = np.append(lower, -intercept), np.append(upper, intercept)
        self.may_rest = (self.lasso > 0) | np.isfinite(self.lower) | np.isfinite(self.upper)

    def signs(self, beta: Array, gradient: Array) -> Array:
        """The side of zero that each coefficient keeps to. It is 0 for one that stays at rest, or never rests."""
        leaves = 1.0 * ((gradient < -self.lasso) & (self.upper > 0)) - ((gradient > self.lasso) & (self.lower < 0))
        return np.where(beta == 0, leaves, np.sign(beta)) * self.may_rest


def is_constant_best(program: Program) -> bool:
    """Whether L1 and the bounds hold every coefficient at zero, even without the conditions."""
    orthants, beta = Orthants(program), program.constant
    if not (program.smooth and orthants.may_rest[:-1].all()):
        return False
    at = TermSums(program.work, [program.target.term]).evaluate(beta, np.empty(0))
    return not orthants.signs(beta, at.jacobian[0]).any()


def stopped_at_zero(hessian: Array, target: Array, free: Array, signs: Array) -> Array:
    """Which of the `free` coefficients are zero at the point of the orthant nearest `target`, in the Hessian's metric.

    With the coefficients that have no sign ordered first, the last block of R eliminates them.
    """
    signed = np.flatnonzero(free & (signs != 0))
    order, stopped = np.append(np.flatnonzero(free & (signs == 0)), signed), free & (signs * target < 0)
    if (root := damped_root(hessian[np.ix_(order, order)])) is not None:
        root = root[-len(signed) :, -len(signed) :]
        with suppress(RuntimeError):  # SciPy's limit on iterations
            stopped[signed] = nnls(root * signs[signed] / np.linalg.norm(root, axis=0), root @ target[signed])[0] == 0
    return stopped
