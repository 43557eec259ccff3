"""SolverFactory("elconstraint"): IPOPT for any smooth Pyomo model, vectorised or not."""

import time
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import Bunch
from pyomo.core.expr.symbol_map import SymbolMap
from pyomo.opt import Solution, SolutionStatus, SolverResults, SolverStatus, TerminationCondition

from .. import __version__
from ..base.errors import InputError
from ..base.termination import Termination
from ..base.threads import blas_for
from ..constraints.conditions import Likelihood
from .ipopt import HOW_TO_GET, Ipopt, binding_module
from .scaled import Run, Scaled
from .search import search

# Our terminations in Pyomo's words. Like the `ipopt` executable, a local optimum is called optimal.
CONDITIONS = {
    Termination.LOCALLY_OPTIMAL: TerminationCondition.optimal,
    Termination.INFEASIBLE: TerminationCondition.infeasible,
    Termination.UNBOUNDED: TerminationCondition.unbounded,
    Termination.ITERATION_LIMIT: TerminationCondition.maxIterations,
    Termination.TIME_LIMIT: TerminationCondition.maxTimeLimit,
    Termination.FAILED: TerminationCondition.solverFailure,
}


def termination_of(results: SolverResults) -> Termination:
    if pyo.check_optimal_termination(results):
        return Termination.LOCALLY_OPTIMAL
    ours = [name for name, theirs in CONDITIONS.items() if theirs == results.solver.termination_condition]
    return ours[0] if ours and ours[0] != Termination.LOCALLY_OPTIMAL else Termination.FAILED


@pyo.SolverFactory.register("elconstraint", doc="IPOPT with NumPy callbacks and a safe start for EL constraints")
class ELConstraintSolver:
    name = "elconstraint"

    def __init__(self, options: dict[str, Any] | None = None) -> None:
        self.options = Bunch(**(options or {}))

    def __enter__(self) -> "ELConstraintSolver":
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    def available(self, exception_flag: bool = False) -> bool:
        if exception_flag and binding_module() is None:
            raise InputError(f"IPOPT is not installed. {HOW_TO_GET}")
        return binding_module() is not None

    def license_is_valid(self) -> bool:
        return True

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in __version__.split(".")[:3])

    def solve(
        self,
        model: Any,
        *,
        tee: bool = False,
        options: dict[str, Any] | None = None,
        load_solutions: bool = True,
        timelimit: float | None = None,
        logfile: str | None = None,
        keepfiles: bool = False,
        symbolic_solver_labels: bool = False,
    ) -> SolverResults:
        """`options` are IPOPT's. Duals go to the suffixes `dual`, `ipopt_zL_out` and `ipopt_zU_out`.

        No model file is written, so `keepfiles` and `symbolic_solver_labels` have nothing to act on.
        """
        began = time.monotonic()
        deadline = began + (np.inf if timelimit is None else timelimit)
        log = {"output_file": str(logfile), "file_print_level": 5} if logfile else {}
        engine = Ipopt({**log, **self.options, **(options or {})}, deadline, tee)
        problem = Scaled(model)
        if not problem.nlp.variables:
            raise InputError("The model has no free variable in an active objective or constraint.")
        before, prices = [v.value for v in problem.nlp.variables], [f.fairness.prices for f in problem.fair]
        try:
            with blas_for(problem.nlp.dense):
                run = search(problem, engine, deadline)
        finally:
            for variable, value in zip(problem.nlp.variables, before, strict=True):
                variable.set_value(value, skip_validation=True)
            for fair, price in zip(problem.fair, prices, strict=True):
                fair.fairness.prices = price
        results = _results(problem, run, time.monotonic() - began)
        if load_solutions:
            _load(model, problem, run)
        else:
            _attach_solution(results, problem, run)
        # `Problem.result_from` trusts this only while the variables hold the values that it ended with.
        values = problem.nlp.model_values(run.x / problem.x_scale)
        model._last_solve = list(zip(problem.nlp.variables, values, strict=True)), run, results.solver.time
        return results


def _results(problem: Scaled, run: Run, seconds: float) -> SolverResults:
    results, nlp = SolverResults(), problem.nlp
    solver = results.solver
    solver.name, solver.message, solver.time = "elconstraint", run.message, seconds
    solver.iterations = run.iterations
    solver.termination_condition = CONDITIONS[run.termination]
    solver.status = {Termination.LOCALLY_OPTIMAL: SolverStatus.ok, Termination.FAILED: SolverStatus.error}.get(
        run.termination, SolverStatus.warning
    )
    results.problem.number_of_variables = len(nlp.variables)
    results.problem.number_of_constraints = len(nlp.constraints)
    return results


def _suffix_values(problem: Scaled, run: Run) -> dict[str, tuple[list[Any], list[float]]]:
    """Multipliers with the signs that the `ipopt` executable gives them."""
    nlp = problem.nlp
    at_bounds = -run.bound_multipliers * problem.x_scale / problem.objective_scale
    return {
        "dual": (nlp.constraints, (-nlp.sense * problem.prices(run.y)).tolist()),
        "ipopt_zL_out": (nlp.variables, (nlp.sense * at_bounds.clip(min=0)).tolist()),
        "ipopt_zU_out": (nlp.variables, (nlp.sense * at_bounds.clip(max=0)).tolist()),
    }


def _load(model: Any, problem: Scaled, run: Run) -> None:
    problem.load(run.x)
    for name, (components, values) in _suffix_values(problem, run).items():
        suffix = model.component(name)
        if isinstance(suffix, pyo.Suffix) and suffix.import_enabled():
            suffix.clear()
            suffix.update(zip(components, values, strict=True))
    for _, fairness, rows, _ in problem.fair:
        priced = rows[:1] if isinstance(fairness.condition, Likelihood) else rows
        fairness.prices = problem.prices(run.y)[priced] if run.termination == Termination.LOCALLY_OPTIMAL else None


def _attach_solution(results: SolverResults, problem: Scaled, run: Run) -> None:
    """For `model.solutions.load_from(results)`."""
    nlp, solution, symbols = problem.nlp, Solution(), SymbolMap()
    solution.status = SolutionStatus.optimal if run.termination == Termination.LOCALLY_OPTIMAL else SolutionStatus.other
    values = {"Value": (nlp.variables, nlp.model_values(run.x / problem.x_scale)), **_suffix_values(problem, run)}
    for name, (components, numbers) in values.items():
        entries = solution.constraint if name == "dual" else solution.variable
        for component, number in zip(components, numbers, strict=True):
            symbol = symbols.getSymbol(component, lambda each: each.name)
            entries.setdefault(symbol, {})["Dual" if name == "dual" else name] = number
    results.solution.insert(solution)
    results._smap = symbols
