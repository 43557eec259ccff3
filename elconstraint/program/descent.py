"""Newton steps on a program, each with the linearised conditions pulled into their regions.

It is sequential quadratic programming in β alone. While steps are long λ stays at 0, where T is Wald's statistic at
the current variance: that has no slope towards the constant model, and so cannot slide into it. Then λ moves too, and
the steps solve (8) itself.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.forks import cached_property
from ..base.termination import Termination
from ..data.matrix import MAX_DENSE_WIDTH
from .curvature import Curvature, Dense, Diagonal
from .derivatives import SumsAtPoint, TermSums
from .description import Program
from .move import Iterate, Move, best_move
from .orthants import Orthants
from .outcome import Step
from .regions import Regions
from .streamed import StreamedSums
from .wall import length_to_wall
from .workspace import Workspace

SHORT_STEP, LONG_STEP = 0.05, 30  # in margins per spread of a column
NEAR = 2e-3  # the decrement per row below which λ moves: margins then change by about 0.1
CHEAP = 12  # a Hessian that costs more evaluations than this is first done without
EARLY = 4  # steps that tell how fast a diagonal converges
RENEWAL = 5  # steps after which a diagonal is formed anew
IDLE = 12  # steps that should have lowered the decrement and did not, after which they are going nowhere
HOPELESS = 2  # times the constant model's loss, which no condition is worth
OVERSHOOTS = 4  # steps that may head above that, as the first ones do where most sigmoids are flat
ROUGH_FROM = 100_000  # rows, from which single precision or a stale mean moves a gradient far less than the tolerance
STEPS = 200  # a whole Hessian needs about ten, and a diagonal one some dozens
UNKNOWN = np.empty(0)


class State(NamedTuple):
    """Where some steps ended, with all that later ones can reuse. β is as the matrix takes it."""

    beta: Array
    lam: Array = UNKNOWN
    nu: Array = UNKNOWN
    curvature: Curvature | None = None
    sums: SumsAtPoint | None = None  # the last that were evaluated


class Descent:
    """With `thinning`, on every so-manyth row. `state` is the answer so far, and `here` the last point evaluated."""

    here: Iterate

    def __init__(self, program: Program, deadline: float, state: State | None = None, thinning: int = 1) -> None:
        self.program, self.deadline, self.orthants = program, deadline, Orthants(program)
        work, terms = program.work, program.terms()
        if thinning > 1:
            work, terms = Workspace(work.matrix.thinned(thinning)), [term.thinned(thinning) for term in terms]
        rough, self.steps, self._overshoots = program.design.rows >= ROUGH_FROM, 0, 0
        self.sums = (StreamedSums if rough and work.matrix.is_streamed else TermSums)(work, terms, rough)
        self._unit, self._hessian_cost = program.target.unit**2, _hessian_cost(program, thinning)
        lam, nu = np.zeros(self.sums.lams), np.zeros(sum(len(each.names) for each in program.conditions))
        state = state or State(program.constant)
        self.state = State(
            state.beta.clip(self.orthants.lower, self.orthants.upper),
            state.lam if len(state.lam) == len(lam) else lam,
            state.nu if len(state.nu) == len(nu) else nu,
            state.curvature,
            state.sums,
        )

    @np.errstate(all="ignore")
    def run(self, tolerance: float, most_steps: int, *, wald: bool = False, exact: bool = False) -> Termination:
        """Step until the decrement is below `tolerance`, in summed loss. With `wald`, λ stays at 0.

        The last step is taken on trust. With `exact` there is none: the conditions are seen to hold at the answer.
        """
        tolerance *= self._unit
        near = 0.0 if wald else max(NEAR * self.program.target.size * self._unit, tolerance)
        here, idle = self._evaluate(self.state.beta, self.state.lam * (not wald)), 0
        decrements: list[float] = []
        for _ in range(most_steps):
            if here is None or idle > IDLE or self._overshoots > OVERSHOOTS:
                return Termination.FAILED
            self.here = here
            if time.monotonic() > self.deadline:
                return Termination.TIME_LIMIT
            move = self._move(here)
            if move is None or self._is_worth_a_hessian([*decrements, move.decrement], tolerance):
                self.refresh(here, whole=move is not None or self._hessian_cost < CHEAP)
                move, idle = self._move(here), idle + 1
            elif self._has_stale_diagonal():
                self.refresh(here, whole=False)
                move = self._move(here)
            if move is None:
                return Termination.FAILED
            has_fallen = tolerance < move.decrement < 0.7 * min(decrements, default=np.inf)
            idle = 0 if has_fallen else idle + (move.decrement < tolerance / 100)
            decrements.append(move.decrement)
            moves_lam = here.lam.any() or move.decrement < near
            lam, drift = here.regions.lam_after(move.step) if moves_lam else (here.lam, 0.0)
            self.state = self.state._replace(nu=move.nu, sums=here.sums)
            if move.decrement + drift * self._unit < tolerance and self._is_short(here, move):
                if here.beta[:-1].any() and not here.regions.are_reached(move.step):
                    return Termination.FAILED
                if not exact:
                    self.state = self.state._replace(beta=move.apply(here.beta), lam=lam)
                if not exact or self._holds(here, move):
                    return Termination.LOCALLY_OPTIMAL
            here = self._search(here, move, lam)
        return Termination.ITERATION_LIMIT

    def step(self, stage: str, ended: Termination) -> Step:
        """For the trace."""
        return Step(stage, self.steps, "settled" if ended.is_solved else ended)

    def _evaluate(self, beta: Array, lam: Array) -> Iterate | None:
        program, sums = self.program, self.sums.evaluate(beta, lam, self.state.sums)
        if not (np.isfinite(sums.values).all() and np.isfinite(sums.jacobian).all()):
            return None
        gradient = sums.jacobian[0, : len(beta)] + program.penalty_gradient(beta) - self.orthants.lasso * np.sign(beta)
        regions = Regions.at(sums, self.sums, program.conditions, program.target.unit)
        return Iterate(sums, lam, sums.values[0] + program.penalty(beta), gradient, regions)

    def _move(self, here: Iterate) -> Move | None:
        return self.state.curvature and best_move(here, self.state.curvature, self.orthants, self.state.nu)

    def _holds(self, here: Iterate, move: Move) -> bool:
        if here.beta[:-1].any():
            return here.regions.are_met(move.nu)
        return all(condition.holds_at_zero for condition in self.program.conditions)  # T would read rounding errors

    def _is_short(self, here: Iterate, move: Move) -> bool:
        """Where the loss is flat, as in a separated category, a long step also gains little and must be checked.

        So must a step from the constant model, which ignores the conditions.
        """
        reach = self._reach(move.step)
        return bool(reach < LONG_STEP and (here.beta[:-1].any() or not reach))

    def _reach(self, step: Array) -> float:
        """The most that one column's spread moves a margin."""
        return float(np.abs(step[:-1] * self.program.design.encoding.scales).max() / self.program.target.unit)

    def _is_worth_a_hessian(self, decrements: list[float], tolerance: float) -> bool:
        """Whether the steps that it would save cost more than it does. No more time goes on them than on steps."""
        curvature, cost = self.state.curvature, self._hessian_cost
        assert curvature
        if isinstance(curvature.base, Diagonal) and cost < CHEAP:  # a sample's, for which it was not cheap
            return True
        if curvature.moved < SHORT_STEP:  # it would come out the same, and what it lacks only the corrections learn
            return False
        wait = min(cost - 1, EARLY) if isinstance(curvature.base, Diagonal) else cost - 1
        if cost == np.inf or curvature.age <= max(wait, 0) or len(decrements) < 2 or decrements[-1] < tolerance:
            return False
        recent = np.log(decrements[-2 - min(int(cost / 4), 2) :])
        return bool(recent[-1] - np.log(tolerance) > (1 + cost / 2) * (recent[0] - recent[-1]) / (len(recent) - 1))

    def _has_stale_diagonal(self) -> bool:
        """Under heavy tails a column's first diagonal is that of a few rows, whose weights then vanish."""
        curvature = self.state.curvature
        return bool(curvature and isinstance(curvature.base, Diagonal) and curvature.age % RENEWAL == RENEWAL - 1)

    def refresh(self, here: Iterate, whole: bool) -> None:
        """Form the Hessian anew, or unless `whole` its diagonal."""
        program, nu = self.program, self.state.nu
        if here.lam.any() and not nu.any() and self.state.curvature is None:  # near an optimum, but given no ν
            scales = np.append(program.design.encoding.scales, 1)
            nu = -np.linalg.lstsq((here.regions.jacobian / scales).T, here.gradient / scales)[0]
        if not whole:
            diagonal, last_column = self.sums.curvature_diagonal(here.sums, nu)
            diagonal[:-1] += program.ridge + (0 if program.quadratic is None else 2 * program.quadratic.diagonal())
            base = Diagonal(diagonal, last_column, program.fit_intercept)
            known = self.state.curvature or Curvature(base)
            self.state = self.state._replace(curvature=known._replace(base=base))
            return
        # A costly Hessian is first formed in single precision. If its columns are too alike, the next will be exact.
        is_first = self.state.curvature is not None and isinstance(self.state.curvature.base, Diagonal)
        for convex, rough in ((False, is_first and self._hessian_cost >= CHEAP), (True, False)):
            dense = Dense(self.sums.curvature(here.sums, nu, convex, rough) + program.penalty_hessian)
            if dense.root(self.orthants.lower < self.orthants.upper) is not None:
                self.state = self.state._replace(curvature=Curvature(dense, moved=np.inf if rough else 0.0))
                return

    def _search(self, here: Iterate, move: Move, lam: Array) -> Iterate | None:
        """The first point along the step at which the Lagrangian has fallen."""
        has_overshot = False
        for length in 0.25 ** np.arange(12):
            if time.monotonic() > self.deadline:
                return here
            there = self._along(here, move, lam, length)
            is_hopeless = there is None or (there.objective > 1.01 * here.objective and there.objective > self._ceiling)
            if there and not is_hopeless and _is_better(here, there, move):
                break
            if there and length == 1 and (at_wall := self._to_wall(here, move, lam, there)):
                return at_wall
            has_overshot |= is_hopeless
        else:
            return None
        self._overshoots += has_overshot
        assert self.state.curvature
        step = there.beta - here.beta
        curvature = self.state.curvature.after(step, there.slope(move.nu) - here.slope(move.nu), self._reach(step))
        self.state, self.steps = State(there.beta, there.lam, move.nu, curvature), self.steps + 1
        return there

    @cached_property
    def _ceiling(self) -> float:
        return HOPELESS * self.program.constant_loss()

    def _along(self, here: Iterate, move: Move, lam: Array, length: float) -> Iterate | None:
        return self._evaluate(move.apply(here.beta, length), here.lam + length * (lam - here.lam))

    def _to_wall(self, here: Iterate, move: Move, lam: Array, beyond: Iterate) -> Iterate | None:
        """Where the step meets an extreme row, with a Hessian that holds that row. A diagonal feels it from afar."""
        assert self.state.curvature
        if isinstance(self.state.curvature.base, Diagonal):
            return None
        target = replace(self.program.target, rows=self.sums.terms[0].rows)
        end, start = map(self.sums.work.points, (beyond.beta, here.beta))
        length = length_to_wall(target, start, end, move.decrement)
        there = self._along(here, move, lam, length) if length else None
        if there:
            self.state, self.steps = State(there.beta, there.lam, move.nu, self.state.curvature), self.steps + 1
            self.refresh(there, whole=True)
        return there


def _is_better(here: Iterate, there: Iterate, move: Move) -> bool:
    rise = there.objective - here.objective - 1e-13 * abs(here.objective)
    if not there.lam.any():
        return bool(rise + move.nu @ (there.regions.sums - here.regions.sums) <= 0)
    # V grows without limit where λ leaves a row almost no weight, and Newton's method is slow to come back.
    pairs = zip(here.regions.each, there.regions.each, strict=True)
    if any(new.length(new.lam) ** 2 > 4 * old.length(new.lam) ** 2 + 1 for old, new in pairs):
        return False
    # The sums at two values of λ do not compare, so their change comes from their slopes at both ends.
    change = move.nu @ (here.regions.jacobian + there.regions.jacobian) @ (there.beta - here.beta) / 2
    return bool(rise + change <= 1e-3 * move.decrement)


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
