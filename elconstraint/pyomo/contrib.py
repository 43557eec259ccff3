"""The same solver in Pyomo's newer interface, `pyomo.contrib.solver`."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any

from pyomo.common.collections import ComponentMap
from pyomo.common.tee import TeeStream, capture_output
from pyomo.contrib.solver.common.base import Availability, SolverBase
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import Results, SolutionStatus, TerminationCondition
from pyomo.contrib.solver.common.util import NoOptimalSolutionError
from pyomo.opt import SolverFactory as LegacySolverFactory

from ..base.termination import Termination
from ..nlp.ipopt import binding_module
from .solution import Solution
from .solve import solve_model
from .solver import DESCRIPTION, ELConstraintSolver, version

CONDITIONS = {
    Termination.LOCALLY_OPTIMAL: TerminationCondition.convergenceCriteriaSatisfied,
    Termination.INFEASIBLE: TerminationCondition.locallyInfeasible,
    Termination.UNBOUNDED: TerminationCondition.unbounded,
    Termination.ITERATION_LIMIT: TerminationCondition.iterationLimit,
    Termination.TIME_LIMIT: TerminationCondition.maxTimeLimit,
    Termination.FAILED: TerminationCondition.error,
}


class SolutionLoader:
    """Pyomo's methods for one solution. Its base class has changed its name between releases, so it is not used."""

    def __init__(self, model: Any, solution: Solution) -> None:
        self._model, self._solution = model, solution

    def get_number_of_solutions(self) -> int:
        return 1

    def get_solution_ids(self) -> list[None]:
        return [None]

    def get_vars(self, vars_to_load: Sequence[Any] | None = None) -> ComponentMap:
        return _only(ComponentMap(zip(self._solution.variables, self._solution.values, strict=True)), vars_to_load)

    get_primals = get_vars

    def get_duals(self, cons_to_load: Sequence[Any] | None = None) -> dict[Any, float]:
        return dict(_only(self._solution.suffix("dual"), cons_to_load).items())

    def get_reduced_costs(self, vars_to_load: Sequence[Any] | None = None) -> ComponentMap:
        return _only(self._solution.suffix("rc"), vars_to_load)

    def load_vars(self, vars_to_load: Sequence[Any] | None = None) -> None:
        for variable, value in self.get_vars(vars_to_load).items():
            variable.set_value(value, skip_validation=True)

    def load_import_suffixes(self) -> None:
        self._solution.load_suffixes(self._model)

    def load_solution(self) -> None:
        self._solution.load(self._model)


def _only(values: ComponentMap, wanted: Sequence[Any] | None) -> ComponentMap:
    return values if wanted is None else ComponentMap((each, values[each]) for each in wanted if each in values)


class ContribSolver(SolverBase):
    def available(self) -> Availability:
        return Availability.NotFound if binding_module() is None else Availability.FullLicense

    def version(self) -> tuple[int, ...]:
        return version()

    def solve(self, model: Any, **keywords: Any) -> Results:
        config, results = self.config(value=keywords, preserve_implicit=True), Results()
        results.timing_info.start_timestamp = datetime.now(UTC)
        with capture_output(TeeStream(*config.tee), capture_fd=True) if config.tee else nullcontext():
            solution = solve_model(model, config.solver_options.value(), config.time_limit, bool(config.tee))
        solved = solution.termination.is_solved
        unsolved = SolutionStatus.feasible if solution.feasible else SolutionStatus.infeasible
        results.termination_condition = CONDITIONS[solution.termination]
        results.solution_status = SolutionStatus.optimal if solved else unsolved
        results.incumbent_objective = solution.sense * solution.cost if solution.feasible else None
        results.solution_loader = SolutionLoader(model, solution)
        results.solver_name, results.solver_version, results.solver_config = self.name, version(), config
        results.solver_log, results.timing_info.wall_time = solution.message, solution.seconds
        results.extra_info.iteration_count = solution.iterations
        if config.raise_exception_on_nonoptimal_result and not solved:
            raise NoOptimalSolutionError()
        if config.load_solutions:
            solution.load(model)
        return results


# Registering also makes a wrapper for `pyomo.environ.SolverFactory`, whose place our own class takes back.
SolverFactory.register("elconstraint", doc=DESCRIPTION)(ContribSolver)
LegacySolverFactory.register("elconstraint", doc=DESCRIPTION)(ELConstraintSolver)
