"""One convex solve at a time, under one clock, with limits told apart from solutions."""

import time
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np

from ..program.outcome import Step

SOLVED = (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
INFEASIBLE = (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE)
COMPILER_OPTIONS = ("canon_backend", "enforce_dpp", "ignore_dpp")
# Each solver's name for its time limit, after that of the dict that holds it, if there is one.
TIME_OPTIONS = {
    "CBC": ("maximumSeconds",),
    "CLARABEL": ("time_limit",),
    "COPT": ("TimeLimit",),
    "COSMO": ("time_limit",),
    "CPLEX": ("cplex_params", "timelimit"),
    "CUOPT": ("time_limit",),
    "GLOP": ("time_limit_sec",),
    "GLPK": ("glpk", "tm_lim"),
    "GLPK_MI": ("tm_lim",),
    "GUROBI": ("TimeLimit",),
    "HIGHS": ("time_limit",),
    "KNITRO": ("maxtime",),
    "MOSEK": ("mosek_params", "MSK_DPAR_OPTIMIZER_MAX_TIME"),
    "OSQP": ("time_limit",),
    "PDCS": ("time_limit_secs",),
    "PDLP": ("time_limit_sec",),
    "QPALM": ("time_limit",),
    "SCIP": ("scip_params", "limits/time"),
    "SCIPY": ("scipy_options", "time_limit"),
    "SCS": ("time_limit_secs",),
    "XPRESS": ("timelimit",),
}
# CVXPY's own tolerances for these two are too loose to tell whether the test passes.
DEFAULTS = {cp.SCS: {"eps_abs": 1e-7, "eps_rel": 1e-7}, cp.OSQP: {"eps_abs": 1e-8, "eps_rel": 1e-8}}
MOST_ITERATIONS = {cp.CLARABEL: 200, cp.SCS: 100_000}
SCS_INTERRUPTED = -5


class ConvexSolver:
    """`solver` is a name, one of CVXPY's solver objects, or None. `options` are keywords of `cvxpy.Problem.solve`."""

    def __init__(self, solver: Any, options: dict[str, Any], deadline: float) -> None:
        self.solver = solver.upper() if isinstance(solver, str) else solver
        self.options, self.deadline = dict(options), deadline
        self.warm_start, self.verbose = self.options.pop("warm_start", True), self.options.pop("verbose", False)
        self.solver_verbose = self.options.pop("solver_verbose", self.verbose)
        self.compiler = {name: self.options.pop(name) for name in COMPILER_OPTIONS if name in self.options}
        self.name, self.seconds, self.out_of_time = str(self.solver), 0.0, False
        self.trace: list[Step] = []

    @property
    def iterations(self) -> int:
        return sum(step.iterations for step in self.trace)

    def solve(self, objective: Any, constraints: list[Any], purpose: str) -> str:
        """The status. The solution goes into the variables and constraints."""
        began, problem = time.monotonic(), cp.Problem(objective, constraints)
        data, chain, inverse = self._compile(problem)
        if self.solver is None and not self.options and chain.solver.name() in DEFAULTS:
            self.solver = cp.CLARABEL  # CVXPY's own choice is a first-order solver, which may never get close enough
            data, chain, inverse = self._compile(problem)
        self.name = name = chain.solver.name()
        if self._is_late():
            return cp.USER_LIMIT
        raw = chain.solve_via_data(problem, data, self.warm_start, self.solver_verbose, self._solver_options())
        if name == cp.SCS and raw["info"]["status_val"] == SCS_INTERRUPTED:
            raise KeyboardInterrupt  # SCS takes the signal for itself
        solution = chain.invert(raw, inverse)
        status, iterations = solution.status, int(solution.attr.get(cp.settings.NUM_ITERS) or 0)
        # Solvers call a limit "inaccurate" if they were close by then, and an error if they had no point.
        most = self.options.get("max_iter", self.options.get("max_iters", MOST_ITERATIONS.get(name, np.inf)))
        if status != cp.OPTIMAL and (self._is_late() or iterations >= most):
            status = cp.USER_LIMIT
        self.trace.append(Step(f"{name.lower()}, {purpose}", iterations, status))
        self.seconds += time.monotonic() - began
        if status in cp.settings.ERROR:
            raise cp.SolverError(f"{name} failed on a convex problem. Try another solver, or a small penalty.")
        # An integer solver that is cut short hands over its best point. Any other's is no solution.
        if status != cp.USER_LIMIT or (problem.is_mixed_integer() and solution.status in cp.settings.SOLUTION_PRESENT):
            problem.unpack(solution)
        return status

    def _solver_options(self) -> dict[str, Any]:
        """A fresh copy, since solvers change theirs."""
        options: dict[str, Any] = ({} if "eps" in self.options else DEFAULTS.get(self.name, {})) | self.options
        options = {name: dict(value) if isinstance(value, dict) else value for name, value in options.items()}
        if self.deadline < np.inf and self.name in TIME_OPTIONS:
            *holder, key = TIME_OPTIONS[self.name]
            seconds = max(self.deadline - time.monotonic(), 1e-3)
            own = options.setdefault(holder[0], {}) if holder else options
            own[key] = min(int(1000 * seconds) + 1 if key == "tm_lim" else seconds, own.get(key, np.inf))
        return options

    def _compile(self, problem: Any) -> tuple[Any, Any, Any]:
        keywords = {"verbose": self.verbose, "solver_opts": dict(self.options), **self.compiler}
        with suppress(FloatingPointError), np.errstate(invalid="raise"):
            return problem.get_problem_data(self.solver, **keywords)
        # For LP solvers CVXPY 1.10 derives bounds on X @ θ from 0 × ∞, and then returns a wrong optimum.
        with suppress(AttributeError):
            problem.solver_context.solver_supports_bounds = False
        return problem.get_problem_data(self.solver, **keywords)

    def _is_late(self) -> bool:
        self.out_of_time = time.monotonic() >= self.deadline - 2e-3  # solvers' clocks round
        return self.out_of_time
