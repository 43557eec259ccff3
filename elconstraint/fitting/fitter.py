"""Repeated fits of one program under changing conditions, by one solver and under one clock."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError
from ..base.forks import cached_property
from ..base.linalg import independent_columns
from ..base.termination import Termination
from ..constraints.conditions import Condition, Likelihood
from ..data.matrix import MAX_DENSE_WIDTH, Matrix
from ..nlp.search import FEW_VARIABLES
from ..program import Program
from ..program.descent import State
from ..program.losses import LOGISTIC
from ..program.orthants import is_constant_best
from ..program.outcome import Step
from ..program.start import advance, prepared
from ..solvers import Outcome, Request, find_solver
from .verdict import SEPARABLE, Proof

MANY_ROWS = 10_000  # with fewer, IPOPT takes a few hundredths of a second, and its search guards against local optima
MANY_COLUMNS = 400  # with more, its factorisations take most of the time
ALL_AT_REST = "The L1 penalty or the monotone directions hold every coefficient at zero."
ONLY_CONSTANT = "There are no more features than sensitive columns, and no model that passes beat the constant one."


def _fastest(program: Program, request: Request) -> str:
    """IPOPT, unless its dense Hessian, its passes over many rows or its barrier would take most of the time."""
    if not program.smooth:
        return "clarabel"
    if request.options and len(program.ridge) <= MAX_DENSE_WIDTH:  # those given with "auto" are IPOPT's
        return "ipopt"
    is_large = len(program.ridge) > MANY_COLUMNS or program.design.rows >= MANY_ROWS
    has_bounds = program.lasso is not None or program.bounds is not None
    return "newton" if is_large or (has_bounds and len(program.ridge) > FEW_VARIABLES) else "ipopt"


def _gram(matrix: Matrix) -> Array:
    return matrix.gram(np.ones(matrix.rows))


class Fitter:
    def __init__(self, program: Program, solver: str, request: Request, rough: State | None = None) -> None:
        self.known_rough = rough
        self.program, self.request, self.automatic = program, request, solver == "auto"
        self.solver = find_solver(_fastest(program, request) if self.automatic else solver)
        self.iterations, self._solves, self.proof = 0, 0, Proof.NONE
        self.trace: list[Step] = []
        self.notes: list[str] = []
        if not self.solver.available():
            if not self.automatic:
                raise InputError(f"The solver {solver!r} is not installed. {self.solver.how_to_get}")
            self._fall_back(f"is not installed ({self.solver.how_to_get.rstrip('.')})")
        if self.solver.smooth_only and not program.smooth:
            raise InputError(f"{solver!r} needs a smooth problem, and the hinge loss is not. Use 'clarabel'.")
        if self.solver.name in ("ipopt", "slsqp") and self._is_too_wide:
            raise InputError(
                f"{solver!r} forms a dense Hessian, so it takes at most {MAX_DENSE_WIDTH:,} feature columns. Use ",
                Argument("solver", "newton"),
                ".",
            )

    @property
    def _is_too_wide(self) -> bool:
        return len(self.program.ridge) > MAX_DENSE_WIDTH

    @cached_property
    def _is_constant_best(self) -> bool:
        return is_constant_best(self.program)

    def rough(self) -> Array:
        """Nearly the optimum without conditions, from Newton steps alone."""
        if self.known_rough is None:
            smooth = self.program
            if smooth.target.loss.slope is None:  # the hinge loss decides much as the logistic one does
                smooth = replace(smooth, target=replace(smooth.target, loss=LOGISTIC))
            descent, trace = prepared(smooth, None, self.request.deadline)
            advance(descent, trace, "unconstrained", is_trial=True)
            self.known_rough = descent.state
            self.trace += trace
        self.program.work.descended = self.known_rough  # so that a second solve takes the same steps as the first
        return self.program.design.shifted(self.known_rough.beta, -1)

    def state_to_lend(self, beta: Array | None) -> State | None:
        """For a solve that starts from the answer `beta`, unless it would make each result along a path large."""
        state = self.program.work.descended
        if beta is None or not (state and state.curvature) or len(self.program.ridge) > MANY_COLUMNS:
            return None
        return state._replace(beta=self.program.design.shifted(beta), curvature=state.curvature._replace(moved=np.inf))

    def out_of_time(self) -> Outcome | None:
        is_late = time.monotonic() >= self.request.deadline
        return Outcome(None, Termination.TIME_LIMIT, message="The time limit was reached.") if is_late else None

    def fit(self, conditions: Sequence[Condition | None], start: Array | None = None) -> Outcome:
        return self._fit(conditions, start)._replace(conditions=tuple(conditions))

    def _fit(self, conditions: Sequence[Condition | None], start: Array | None) -> Outcome:
        program = self.program.under(*conditions)
        self.proof = Proof.CONVEX if program.convex else Proof.IF_SLACK if not self._solves else Proof.NONE
        if all(condition.holds_at_zero for condition in program.conditions) and self._is_constant_best:
            return Outcome(program.constant, Termination.OPTIMAL, message=ALL_AT_REST)  # where T is singular
        outcome = self._solve(program, start)
        if self._needs_search(program, outcome):
            self.solver = find_solver("ipopt")
            outcome = self._solve(program, start)
        may_fall_back = (
            self.automatic and self.solver.name == "ipopt" and program.convex and program.design.matrix.in_memory
        )
        if may_fall_back and not (outcome.termination.is_solved or outcome.termination.is_limit):
            self._fall_back(f"failed ({outcome.message})")
            outcome = self._solve(program, start)
        if outcome.beta is not None:
            outcome = outcome._replace(beta=self._without_dust(outcome.beta))
        if (
            not (outcome.termination.is_solved or outcome.termination.is_limit)
            and program.conditions
            and self._is_separable()
        ):
            return outcome._replace(termination=Termination.FAILED, message=SEPARABLE)
        return self._or_constant(program, outcome)

    def _needs_search(self, program: Program, outcome: Outcome) -> bool:
        """Whether Newton steps that "auto" chose must hand over to IPOPT, with its further stages.

        They must where they failed, and where about as many tests as features leave several local optima.
        """
        if not self.automatic or self.solver.name != "newton" or self._is_too_wide:
            return False
        tests = sum(
            len(each.names) for each in program.conditions if isinstance(each, Likelihood) and each.holds_at_zero
        )
        is_single = tests < 2 or len(program.ridge) > min(tests + 1, FEW_VARIABLES - tests)
        is_done = (outcome.termination.is_solved and is_single) or outcome.termination == Termination.TIME_LIMIT
        return not is_done and find_solver("ipopt").available()

    def _is_separable(self) -> bool:
        program = self.program
        if program.target.loss.name != "logistic" or program.ridge.any():
            return False
        beta = self._solve(program.under(), None).beta
        return beta is not None and program.loss(beta) < 1e-6 * program.target.size

    def _solve(self, program: Program, start: Array | None) -> Outcome:
        if late := self.out_of_time():
            return late
        outcome = self.solver.solve(program, replace(self.request, start=start))
        outcome = outcome._replace(termination=Termination(outcome.termination))
        self.trace += outcome.trace or [Step(self.solver.name, outcome.iterations or 0, outcome.termination)]
        self._solves += 1
        self.iterations += outcome.iterations or 0
        beta = None if outcome.beta is None else np.asarray(outcome.beta, dtype=float)
        if beta is None or not np.isfinite(beta).all():
            termination = Termination.FAILED if outcome.termination.is_solved else outcome.termination
            return outcome._replace(beta=None, termination=termination)
        return outcome._replace(beta=beta)

    def _fall_back(self, reason: str) -> None:
        self.notes.append(f"IPOPT {reason}, so this is CVXPY's answer.")
        self.solver, self.request = find_solver("clarabel"), replace(self.request, options={})

    def _or_constant(self, program: Program, outcome: Outcome) -> Outcome:
        """The constant model passes every test, so an answer that is worse is wrong.

        With as many tests as features it may be the only answer, and solvers do not converge to that singular point.
        """
        solved = outcome.termination.is_solved
        if outcome.beta is None or outcome.termination.is_limit or not program.smooth or (solved and program.convex):
            return outcome
        if not all(condition.holds_at_zero for condition in program.conditions):
            return outcome
        gain = 1 - program.objective(outcome.beta) / max(program.constant_loss(), 1e-300)
        if solved and gain > 1e-6:
            return outcome
        tests = sum(
            len(each.names) if isinstance(each, Likelihood) else sum(each.lower == each.upper)
            for each in program.conditions
        )
        if not self._is_too_wide and tests >= len(independent_columns(program.design.matrix.sum(_gram))) - 1:
            return Outcome(program.constant, Termination.LOCALLY_OPTIMAL, message=ONLY_CONSTANT)
        if solved and gain < -1e-6:
            return outcome._replace(
                termination=Termination.FAILED, message="The solver ended above the constant model's loss."
            )
        return outcome

    def _without_dust(self, beta: Array) -> Array:
        """T has no scale, so it would read a pattern into a constant model's rounding errors."""
        program = self.program
        margins = program.scores(beta)
        low, high = np.transpose(margins.collect(lambda z: (z.min(), z.max())))
        level = low.min() * program.fit_intercept
        if max(high.max() - level, level - low.min()) > 1e-6 * program.target.unit:
            return beta
        return np.append(np.zeros(len(beta) - 1), level)
