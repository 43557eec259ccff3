"""Newton steps on a program, each with the linearised conditions pulled into their regions.

It is sequential quadratic programming in β alone. `regions` has the conditions, `curvature` the Hessian and
`orthants` the bounds and L1. While steps are long λ stays at 0, where T is Wald's statistic at the current variance:
that has no slope towards the constant model, and so cannot slide into it. Then λ moves too, and the steps solve (8).
"""

import time
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..data.matrix import MAX_DENSE_WIDTH
from .curvature import Curvature, Dense, Diagonal
from .derivatives import SumsAtPoint, TermSums
from .description import Program
from .orthants import Orthants, stopped_at_zero
from .regions import Regions

LONG_STEP = 30  # in margins per spread of a column
NEAR = 2e-3  # the decrement per row below which λ moves: margins then change by about 0.1
SLOW = 0.02  # a decrement that keeps more than this share of the last one calls for a new Hessian
CHEAP = 12  # a Hessian that costs more evaluations than this is first done without
IDLE = 12  # whole Hessians without a new least decrement, after which the steps are going nowhere
MOST_SIGNED = 600  # coefficients among which least squares finds those at rest; more are just stopped at zero


class State(NamedTuple):
    """Where some steps ended, with all that later ones can reuse. β is as the matrix takes it."""

    beta: Array
    lam: Array
    nu: Array
    curvature: Curvature | None = None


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
        return self.gradient + nu @ self.regions.jacobian


class Move(NamedTuple):
    step: Array
    signs: Array  # of the orthant
    nu: Array
    decrement: float  # step'·H·step, about twice what the step gains


class Descent:
    """With `thinning`, on every so-manyth row. `state` is the answer, and `steps` counts the steps to it."""

    def __init__(self, program: Program, deadline: float, state: State | None = None, thinning: int = 1) -> None:
        self.program, self.deadline, self.orthants = program, deadline, Orthants(program)
        work, terms = program.work, [program.target.term]
        terms += [term for condition in program.conditions for term in condition.terms()]
        if thinning > 1:
            work, terms = work.thinned(thinning), [term.thinned(thinning) for term in terms]
        self.sums, self.steps = TermSums(work, terms), 0
        self.here: Iterate  # the last point evaluated
        self._unit, self._hessian_cost = program.target.unit**2, _hessian_cost(program, thinning)
        lam, nu = np.zeros(self.sums.lams), np.zeros(sum(len(each.names) for each in program.conditions))
        state = state or State(program.constant, lam, nu)
        if (len(state.lam), len(state.nu)) != (len(lam), len(nu)):
            state = state._replace(lam=lam, nu=nu)
        self.state = state._replace(beta=state.beta.clip(self.orthants.lower, self.orthants.upper))

    def run(self, tolerance: float, most_steps: int, *, wald: bool = False, exact: bool = False) -> Termination:
        """Step until the decrement is below `tolerance`, in summed loss. With `wald`, λ stays at 0.

        The last step is taken on trust. With `exact` there is none: the conditions are seen to hold at the answer.
        """
        with np.errstate(all="ignore"):
            return self._run(tolerance * self._unit, most_steps, wald, exact)

    def _run(self, tolerance: float, most_steps: int, wald: bool, exact: bool) -> Termination:
        here = self._evaluate(self.state.beta, self.state.lam * (not wald))
        last, least, idle = np.inf, np.inf, 0
        for _ in range(most_steps):
            if here is None or idle > IDLE:
                return Termination.FAILED
            self.here = here
            if time.monotonic() > self.deadline:
                return Termination.TIME_LIMIT
            move = self._move(here)
            if move is None or (move.decrement > max(SLOW * last, tolerance) and self._may_refresh()):
                self._refresh(here, whole=self._may_refresh())
                move, idle = self._move(here), idle + isinstance(self._curvature.base, Dense)
            if move is None:
                return Termination.FAILED
            last, least, idle = move.decrement, min(least, move.decrement), idle * (move.decrement > 0.7 * least)
            is_near = not wald and (
                here.lam.any() or last < max(NEAR * self.program.target.size * self._unit, tolerance)
            )
            lams = [each.lam_after(move.step) * is_near for each in here.regions.each]
            lam = np.concatenate([[], *lams])
            drift = sum(each.length(new - each.lam) ** 2 for each, new in zip(here.regions.each, lams, strict=True))
            self.state = self.state._replace(nu=move.nu)
            if last + min(drift, 1e3) * self._unit < tolerance and self._is_short(here, move):
                if not exact:
                    self.state = self.state._replace(beta=self._within(here.beta + move.step, move), lam=lam)
                    return Termination.LOCALLY_OPTIMAL
                if here.regions.are_met(move.nu) or (not here.beta[:-1].any() and self._holds_at_zero()):
                    return Termination.LOCALLY_OPTIMAL
            here = self._search(here, move, lam)
        return Termination.ITERATION_LIMIT

    @property
    def _curvature(self) -> Curvature:
        assert self.state.curvature
        return self.state.curvature

    def _holds_at_zero(self) -> bool:
        return all(condition.holds_at_zero for condition in self.program.conditions)

    def _evaluate(self, beta: Array, lam: Array) -> Iterate | None:
        program, sums = self.program, self.sums.evaluate(beta, lam)
        if not (np.isfinite(sums.values).all() and np.isfinite(sums.jacobian).all()):
            return None
        gradient = sums.jacobian[0, : len(beta)] + program.penalty_gradient(beta) - self.orthants.lasso * np.sign(beta)
        regions = Regions.at(sums, self.sums, program.conditions, program.target.unit)
        return Iterate(sums, lam, sums.values[0] + program.penalty(beta), gradient, regions)

    def _is_short(self, here: Iterate, move: Move) -> bool:
        """Where the loss is flat, as in a separated category, a long step also gains little and must be checked.

        So must the first step from the constant model, which ignores the conditions.
        """
        reach = np.abs(move.step[:-1] * self.program.design.encoding.scales).max()
        return bool(reach < LONG_STEP * self.program.target.unit and (here.beta[:-1].any() or not reach))

    def _may_refresh(self) -> bool:
        """A Hessian is formed once the steps made without it have cost as much as it does."""
        curvature = self.state.curvature
        if curvature is None or (isinstance(curvature.base, Diagonal) and self._hessian_cost < CHEAP):
            return self._hessian_cost < CHEAP
        return curvature.age > max(self._hessian_cost - 1, 0)

    def _refresh(self, here: Iterate, whole: bool) -> None:
        program, nu = self.program, self.state.nu
        if not whole:
            diagonal, last_column = self.sums.curvature_diagonal(here.sums, nu)
            diagonal[:-1] += program.ridge + (0 if program.quadratic is None else 2 * program.quadratic.diagonal())
            base = Diagonal(diagonal, last_column, program.fit_intercept)
            self.state = self.state._replace(curvature=Curvature(base))
            return
        movable = self.orthants.lower < self.orthants.upper
        dense = Dense(self.sums.curvature(here.sums, nu) + program.penalty_hessian)
        if dense.root(movable) is None:
            dense = Dense(self.sums.curvature(here.sums, nu, convex=True) + program.penalty_hessian)
        if dense.root(movable) is not None:
            self.state = self.state._replace(curvature=Curvature(dense))

    def _move(self, here: Iterate) -> Move | None:
        """The best step for the quadratic model, within the orthant."""
        if self.state.curvature is None:
            return None
        beta, curvature, nu = here.beta, self.state.curvature, self.state.nu
        signs = self.orthants.signs(beta, here.slope(nu))
        gradient, candidates = here.gradient + self.orthants.lasso * signs, ~self.orthants.may_rest | (signs != 0)
        step, nu = self._pulled_step(here, curvature, gradient, candidates, nu)
        free, base = candidates, curvature.base
        for attempt in range(8):
            crossing = signs * (beta + step) < 0
            if not crossing.any():
                break
            if isinstance(base, Dense) and np.count_nonzero(signs) <= MOST_SIGNED:
                curvature = Curvature(base)
                if attempt < 3:  # ν and the coefficients at rest each depend on the other
                    target = beta - curvature.solve((gradient + nu @ here.regions.jacobian)[None], candidates)[0]
                    free, crossing = candidates, stopped_at_zero(base.hessian, target, candidates, signs)
            elif not (crossing := crossing & (beta == 0)).any():
                break
            free = free & ~crossing
            step, nu = self._pulled_step(here, curvature, gradient, free, nu)
        decrement = abs(step @ (gradient + nu @ here.regions.jacobian))
        return Move(step, signs, nu, float(decrement)) if np.isfinite(decrement) else None

    def _pulled_step(
        self, here: Iterate, curvature: Curvature, gradient: Array, free: Array, nu: Array
    ) -> tuple[Array, Array]:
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

    @staticmethod
    def _within(beta: Array, move: Move) -> Array:
        return np.where(move.signs * beta < 0, 0.0, beta)

    def _search(self, here: Iterate, move: Move, lam: Array) -> Iterate | None:
        """The first point along the step at which the Lagrangian has fallen."""
        for length in 0.25 ** np.arange(12):
            if time.monotonic() > self.deadline:
                return here
            there = self._evaluate(
                self._within(here.beta + length * move.step, move), here.lam + length * (lam - here.lam)
            )
            if there is not None and self._is_better(here, there, move):
                break
        else:
            return None
        if there.objective > here.objective and there.objective > self._hopeless:
            return None
        curvature = self._curvature.after(there.beta - here.beta, there.slope(move.nu) - here.slope(move.nu))
        self.state, self.steps = State(there.beta, there.lam, move.nu, curvature), self.steps + 1
        return there

    @cached_property
    def _hopeless(self) -> float:
        """No condition is worth an objective this far above the constant model's."""
        return 3 * self.program.constant_loss()

    def _is_better(self, here: Iterate, there: Iterate, move: Move) -> bool:
        if not there.lam.any():
            change = move.nu @ (there.regions.sums - here.regions.sums)
            return bool(there.objective - here.objective + change <= 1e-13 * abs(here.objective))
        # V grows without limit where λ leaves a row almost no weight, and Newton's method is slow to come back.
        for old, new in zip(here.regions.each, there.regions.each, strict=True):
            if new.spent > 4 * old.length(new.lam) ** 2 + 1:
                return False
        # The sums at two values of λ do not compare, so their change comes from their slopes at both ends.
        change = move.nu @ (here.regions.jacobian + there.regions.jacobian) @ (there.beta - here.beta) / 2
        return bool(there.objective - here.objective + change <= 1e-13 * abs(here.objective) + 1e-3 * move.decrement)


def by_condition(program: Program, nu: Array) -> list[Array]:
    return np.split(nu, np.cumsum([len(each.names) for each in program.conditions], dtype=int))[:-1]


def _hessian_cost(program: Program, thinning: int) -> float:
    """In evaluations. Rows that are read anew for each pass make every pass cost about the same."""
    matrix = program.design.matrix
    if len(program.ridge) > MAX_DENSE_WIDTH:
        return np.inf
    if not matrix.in_memory:
        return 1.0
    rows, columns = program.design.rows / thinning, sum(len(each.names) for each in program.conditions)
    return matrix.items[0].gram_cost(rows, len(matrix.items), columns)
