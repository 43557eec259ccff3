"""One convex solve at a time, under one clock, with limits told apart from solutions."""

import time
from typing import Any

import cvxpy as cp
import numpy as np

SOLVED = (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
COMPILER_OPTIONS = ("canon_backend", "enforce_dpp", "ignore_dpp")
TIME_OPTION = {cp.CLARABEL: "time_limit", cp.HIGHS: "time_limit", cp.OSQP: "time_limit", cp.SCS: "time_limit_secs"}
# CVXPY's own tolerances for these two are too loose to tell whether the test passes.
DEFAULTS = {cp.SCS: {"eps_abs": 1e-7, "eps_rel": 1e-7}, cp.OSQP: {"eps_abs": 1e-8, "eps_rel": 1e-8}}
SCS_INTERRUPTED = -5


class ConvexSolver:
    def __init__(self, solver: str | None, options: dict[str, Any], deadline: float) -> None:
        self.solver, self.options, self.deadline = solver and solver.upper(), dict(options), deadline
        self.verbose, self.warm_start = (self.options.pop("verbose", False), self.options.pop("warm_start", False))
        self.compiler = {name: self.options.pop(name) for name in COMPILER_OPTIONS if name in self.options}
        self.name = self.solver
        self.solves = self.iterations = 0
        self.seconds, self.value, self.out_of_time = 0.0, np.nan, False

    def solve(self, objective: Any, constraints: list[Any]) -> str:
        """The status. The solution goes into the variables and constraints."""
        began, problem = time.monotonic(), cp.Problem(objective, constraints)
        data, chain, inverse = self._compile(problem)
        self.name = name = chain.solver.name()
        options = ({} if "eps" in self.options else DEFAULTS.get(name, {})) | self.options
        if self._is_late():
            return cp.USER_LIMIT
        if self.deadline < np.inf and name in TIME_OPTION:
            options[TIME_OPTION[name]] = max(self.deadline - time.monotonic(), 1e-6)
        raw = chain.solve_via_data(problem, data, self.warm_start, self.verbose, dict(options))
        if name == cp.SCS and raw["info"]["status_val"] == SCS_INTERRUPTED:
            raise KeyboardInterrupt  # SCS takes the signal for itself
        solution = chain.invert(raw, inverse)
        iterations = solution.attr.get(cp.settings.NUM_ITERS) or 0
        self.solves, self.iterations = self.solves + 1, self.iterations + iterations
        self.seconds += time.monotonic() - began
        # Clarabel and SCS call a limit "inaccurate" if they were close by then.
        most = options.get("max_iter", options.get("max_iters", {cp.CLARABEL: 200, cp.SCS: 100_000}.get(name, np.inf)))
        if solution.status != cp.OPTIMAL and (self._is_late() or iterations >= most):
            return cp.USER_LIMIT
        if solution.status in cp.settings.ERROR:
            raise cp.SolverError(f"{name} failed on a convex problem. Try another solver, or a small penalty.")
        problem.unpack(solution)
        self.value = solution.opt_val
        return solution.status

    def _compile(self, problem: Any) -> tuple[Any, Any, Any]:
        try:
            with np.errstate(invalid="raise"):
                return problem.get_problem_data(self.solver, solver_opts=dict(self.options), **self.compiler)
        except FloatingPointError:
            # For LP solvers CVXPY 1.10 derives bounds on X @ θ from 0 × ∞, and then returns a wrong optimum.
            problem.solver_context.solver_supports_bounds = False
            return problem.get_problem_data(self.solver, solver_opts=dict(self.options), **self.compiler)

    def _is_late(self) -> bool:
        self.out_of_time = time.monotonic() >= self.deadline
        return self.out_of_time
