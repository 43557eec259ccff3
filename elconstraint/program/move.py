"""One Newton step: the least of a quadratic model, within the conditions' regions and one orthant."""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from .curvature import Curvature, Dense
from .derivatives import SumsAtPoint
from .orthants import Orthants, stopped_at_zero
from .regions import Regions

MOST_SIGNED = 600  # coefficients among which least squares finds those at rest; more are just stopped at zero
EXCHANGES = 3  # ν and the coefficients at rest depend on each other, so they are found in turn
ATTEMPTS = 8  # after the exchanges, coefficients are only stopped


class Iterate(NamedTuple):
    """A program at one β and λ. The gradient leaves out L1."""

    sums: SumsAtPoint
    lam: Array
    objective: float
    gradient: Array
    regions: Regions

    @property
    def beta(self) -> Array:
        return self.sums.beta

    def slope(self, nu: Array) -> Array:
        """The Lagrangian's."""
        return self.gradient + nu @ self.regions.jacobian


class Move(NamedTuple):
    step: Array
    signs: Array  # of the orthant
    nu: Array
    decrement: float  # step'·H·step, about twice what the step gains

    def apply(self, beta: Array, length: float = 1.0) -> Array:
        moved = beta + length * self.step
        return np.where(self.signs * moved < 0, 0.0, moved)


def best_move(here: Iterate, curvature: Curvature, orthants: Orthants, nu: Array) -> Move | None:
    """`nu` is the last step's. None where the numbers overflow."""
    beta, base, signs = here.beta, curvature.base, orthants.signs(here.beta, here.slope(nu))
    gradient, movable = here.gradient + orthants.lasso * signs, ~orthants.may_rest | (signs != 0)
    free = movable
    step, nu = _pulled_step(here, curvature, gradient, free, nu)
    for attempt in range(ATTEMPTS):
        stopped = signs * (beta + step) < 0
        if not stopped.any():
            break
        if isinstance(base, Dense) and np.count_nonzero(signs) <= MOST_SIGNED:
            curvature = Curvature(base)  # least squares knows nothing of the corrections
            if attempt < EXCHANGES:
                target = beta - curvature.solve((gradient + nu @ here.regions.jacobian)[None], movable)[0]
                free, stopped = movable, stopped_at_zero(base.hessian, target, movable, signs)
        elif not (stopped := stopped & (beta == 0)).any():
            break
        free = free & ~stopped
        step, nu = _pulled_step(here, curvature, gradient, free, nu)
    decrement = abs(step @ (gradient + nu @ here.regions.jacobian))
    return Move(step, signs, nu, float(decrement)) if np.isfinite(decrement) else None


def _pulled_step(here: Iterate, curvature: Curvature, gradient: Array, free: Array, nu: Array) -> tuple[Array, Array]:
    """The step that takes all but the `free` coefficients to zero, and its multipliers."""
    step, regions = -here.beta * ~free, here.regions
    if step.any() and isinstance(curvature.base, Dense):
        gradient = gradient + curvature.base.hessian @ step
    solved = curvature.solve(np.vstack([gradient, regions.jacobian]), free)
    step = step - solved[0]
    if not here.beta[:-1].any() or not np.isfinite(solved).all():  # the constant model has no variance
        return step, np.zeros_like(nu)
    nu = regions.pull_in(regions.sums + regions.jacobian @ step, regions.jacobian @ solved[1:].T, nu)
    return step - nu @ solved[1:], nu
