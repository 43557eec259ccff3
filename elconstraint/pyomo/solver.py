"""SolverFactory("elconstraint"): IPOPT, and Bonmin for integers, on any smooth Pyomo model, vectorised or not."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyomo.environ as pyo
from pyomo import opt
from pyomo.core.expr.symbol_map import SymbolMap
from pyomo.opt import OptSolver, SolutionStatus, SolverResults, SolverStatus, TerminationCondition

from .. import __version__
from ..base.errors import InputError, unknown
from ..base.termination import Termination
from ..nlp.ipopt import HOW_TO_GET, binding_module
from .solution import Solution
from .solve import solve_model

DESCRIPTION = "IPOPT and Bonmin with NumPy callbacks, and a safe start for EL constraints"

# Our terminations in Pyomo's words. Like the `ipopt` executable, a local optimum is called optimal.
CONDITIONS = {
    Termination.LOCALLY_OPTIMAL: TerminationCondition.optimal,
    Termination.INFEASIBLE: TerminationCondition.infeasible,
    Termination.UNBOUNDED: TerminationCondition.unbounded,
    Termination.ITERATION_LIMIT: TerminationCondition.maxIterations,
    Termination.TIME_LIMIT: TerminationCondition.maxTimeLimit,
    Termination.FAILED: TerminationCondition.solverFailure,
}
# Keywords of Pyomo's other solvers that have nothing to act on: no file is written, and every solve is warm.
WITHOUT_EFFECT = ("solver_io", "keepfiles", "symbolic_solver_labels", "file_determinism", "io_options", "warmstart")


def termination_of(results: SolverResults) -> Termination:
    if pyo.check_optimal_termination(results):
        return Termination.LOCALLY_OPTIMAL
    ours = [name for name, theirs in CONDITIONS.items() if theirs == results.solver.termination_condition]
    return ours[0] if ours and ours[0] != Termination.LOCALLY_OPTIMAL else Termination.FAILED


def version() -> tuple[int, ...]:
    return tuple(int(part) for part in __version__.split(".")[:3])


@pyo.SolverFactory.register("elconstraint", doc=DESCRIPTION)
class ELConstraintSolver(OptSolver):
    """What ``SolverFactory("elconstraint")`` gives: a solver for smooth models, with or without integer variables.

    Parameters
    ----------
    options : mapping, optional
        IPOPT's, for every solve. Bonmin's begin with ``bonmin.``, and ``binding`` is "cyipopt" or "casadi".
    **keywords
        Those of Pyomo's other solvers, such as ``solver_io``. They have no effect, since no file is written.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(domain=pyo.Integers, bounds=(0, 9))
    >>> model.cost = pyo.Objective(expr=(model.x - 2.6) ** 2)
    >>> pyo.assert_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))
    >>> model.x.value
    3.0
    """

    def __init__(self, options: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        _refuse_unknown(keywords)
        super().__init__(type="elconstraint", doc=DESCRIPTION, options=options)

    def available(self, exception_flag: bool = False) -> bool:
        """Whether IPOPT is installed.

        Parameters
        ----------
        exception_flag : bool
            Raise an error that says how to get it, in place of returning False.
        """
        if exception_flag and binding_module() is None:
            raise InputError(f"IPOPT is not installed. {HOW_TO_GET}")
        return binding_module() is not None

    def version(self) -> tuple[int, ...]:
        """That of elconstraint."""
        return version()

    def warm_start_capable(self) -> bool:
        """True: the variables' values are always among the starts."""
        return True

    def solve(
        self,
        model: pyo.Block,
        *,
        tee: bool = False,
        options: Mapping[str, Any] | None = None,
        options_string: str = "",
        load_solutions: bool = True,
        timelimit: float | None = None,
        logfile: str | Path | None = None,
        suffixes: Iterable[str] | None = None,
        report_timing: bool = False,
        **keywords: Any,
    ) -> SolverResults:
        """Solve the model. From a feasible start, the answer is never worse than that start.

        Parameters
        ----------
        model : ConcreteModel or Block
            With at most one active objective.
        tee : bool
            Print the solver's log.
        options : mapping, optional
            For this solve, on top of the solver's own.
        options_string : str
            More of them, as in ``"max_iter=50 tol=1e-6"``.
        load_solutions : bool
            If False, the variables stay as they are until ``model.solutions.load_from(results)``.
        timelimit : float, optional
            In seconds.
        logfile : path, optional
            Where IPOPT writes the log of its last run.
        suffixes : iterable of str, optional
            Multipliers to record beside the model's own import suffixes: "dual", "rc", "ipopt_zL_out", "ipopt_zU_out".
        report_timing : bool
            Print the seconds taken and each call of the solver.
        **keywords
            Those of Pyomo's other solvers, such as ``keepfiles``. They have no effect.

        Returns
        -------
        SolverResults
        """
        _refuse_unknown(keywords)
        merged = ELConstraintSolver({"output_file": str(logfile), "file_print_level": 5} if logfile else None)
        for each in (self.options, options or {}, options_string or {}):
            merged.set_options(each)
        in_options = merged.options.pop("timelimit", None)  # the `pyomo` command puts it there
        solution = solve_model(model, dict(merged.options), in_options if timelimit is None else timelimit, tee)
        if report_timing:
            print(f"      {solution.seconds:6.2f} seconds required for solver")
            print(*(f"        {stage}: {steps} iterations. {note}" for stage, steps, note in solution.trace), sep="\n")
        imported = [suffix.local_name for suffix in model.component_objects(pyo.Suffix) if suffix.import_enabled()]
        results, wanted = _results(solution), {*imported, *(suffixes or ())}
        record, symbols = _record(solution, list(solution.multipliers) if ".*" in wanted else wanted)
        if not load_solutions:
            results.solution.insert(record)
            results._smap = symbols  # where `load_from` looks for it
            return results
        solution.load(model)
        if hasattr(model, "solutions"):
            model.solutions.clear(clear_symbol_maps=False)
            model.solutions.add_symbol_map(symbols)
            model.solutions.add_solution(record, id(symbols))
        return results


def _refuse_unknown(keywords: Iterable[str]) -> None:
    for name in set(keywords) - set(WITHOUT_EFFECT):
        raise unknown("keyword", name, [*ELConstraintSolver.solve.__kwdefaults__, *WITHOUT_EFFECT])  # type: ignore[misc]


def _results(solution: Solution) -> SolverResults:
    results = SolverResults()
    solver, solved = results.solver, solution.termination.is_solved
    solver.name, solver.message, solver.time = "elconstraint", solution.message, solution.seconds
    solver.iterations = solution.iterations
    solver.termination_condition = CONDITIONS[solution.termination]
    if solved and solution.has_integers:  # branch and bound proves nothing where a model is not convex
        solver.termination_condition = TerminationCondition.locallyOptimal
    broken = solution.termination == Termination.FAILED and not solution.feasible
    solver.status = SolverStatus.ok if solved else SolverStatus.error if broken else SolverStatus.warning
    results.problem.number_of_variables = len(solution.variables)
    results.problem.number_of_constraints = len(solution.constraints)
    return results


def _record(solution: Solution, suffixes: Iterable[str]) -> tuple[opt.Solution, SymbolMap]:
    """The solution as `model.solutions` keeps it."""
    record, symbols = opt.Solution(), SymbolMap()
    unsolved = SolutionStatus.feasible if solution.feasible else SolutionStatus.other
    record.status = SolutionStatus.optimal if solution.termination.is_solved else unsolved
    record.message = solution.message
    columns = {"Value": zip(solution.variables, solution.values, strict=True)}
    columns |= {name: solution.suffix(name).items() for name in suffixes if name in solution.multipliers}
    for name, pairs in columns.items():
        entries = record.constraint if name == "dual" else record.variable
        for component, number in pairs:
            symbol = symbols.getSymbol(component, lambda each: each.name)
            entries.setdefault(symbol, {})[name.title() if name in ("dual", "rc") else name] = number
    return record, symbols
