"""Solving a Pyomo model, whichever of Pyomo's interfaces asked for it."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.core.staleflag import StaleFlagManager

from ..base.blocks import Array
from ..base.termination import Termination
from ..base.threads import blas_for
from ..constraints.conditions import Likelihood
from ..fairness.scores import MARGIN
from ..nlp import stages
from ..nlp.description import Run
from ..nlp.ipopt import Ipopt
from ..nlp.scaled import Scaled
from ..nlp.search import Engine
from ..program.outcome import Step
from ..program.plugin import refuse_blind
from .block import FairnessBlock
from .compiled import refuse_other_components
from .describe import Description
from .suffixes import refuse_unread


@dataclass
class Solution:
    """Where a solve ended, in the model's units. Multipliers have the signs that the `ipopt` executable gives."""

    termination: Termination
    message: str
    trace: list[Step]
    variables: list[Any]
    values: list[float]
    constraints: list[Any]
    multipliers: dict[str, Array]  # by the name of their suffix
    prices: list[tuple[FairnessBlock, Array | None]]
    objective: float
    feasible: bool
    has_integers: bool
    seconds: float = 0.0

    @property
    def iterations(self) -> int:
        return sum(step.iterations for step in self.trace)

    @property
    def is_loaded(self) -> bool:
        return all(variable.value == value for variable, value in zip(self.variables, self.values, strict=True))

    def suffix(self, name: str) -> ComponentMap:
        components = self.constraints if name == "dual" else self.variables
        return ComponentMap(zip(components, self.multipliers[name].tolist(), strict=True))

    def load_values(self) -> None:
        for variable, value in zip(self.variables, self.values, strict=True):
            variable.set_value(value, skip_validation=True)
        for fairness, prices in self.prices:
            fairness.prices = prices

    def load(self, model: Any) -> None:
        StaleFlagManager.mark_all_as_stale()
        self.load_values()
        StaleFlagManager.mark_all_as_stale(delayed=True)
        self.load_suffixes(model)

    def load_suffixes(self, model: Any) -> None:
        for suffix in model.component_objects(pyo.Suffix, active=True):
            if suffix.import_enabled() and suffix.local_name in self.multipliers:
                suffix.clear()
                suffix.update(self.suffix(suffix.local_name))


class ModelSolver:
    """One model, compiled once for any number of solves between which only its fairness blocks' numbers change."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._description: Description | None = None

    def set_conditions(self, blocks: list[FairnessBlock], conditions: Any) -> None:
        if any([each.set_condition(condition) for each, condition in zip(blocks, conditions, strict=True)]):  # noqa: C419
            self._description = None
        elif self._description:
            self._description.compiled.reread_numbers()

    def solve(self, engine: Engine, deadline: float, keep_start: bool = False, bonmin: Any = None) -> Solution:
        """Solve from the variables' values, and leave the answer in them."""
        description = self._description = self._description or Description(self.model)
        problem = description.scaled()
        with blas_for(description.compiled.dense):
            starts = description.starts(problem, deadline, keep_start)
            if description.compiled.integer.any():
                from ..nlp.integers import solve_with_integers

                assert isinstance(engine, Ipopt)
                run, trace = solve_with_integers(problem, engine, starts, bonmin or {})
            else:
                run, trace = stages.solve(problem, engine, starts)
            solution = _solution(description, problem, run, trace)
        solution.load_values()
        return solution


def solve_model(model: Any, options: dict[str, Any], time_limit: float | None, tee: bool) -> Solution:
    """Solve a user's model, and leave its variables as they were. Options that begin with "bonmin." are Bonmin's."""
    began = time.monotonic()
    deadline = began + (np.inf if time_limit is None else time_limit)
    bonmin = {name.removeprefix("bonmin."): value for name, value in options.items() if name.startswith("bonmin.")}
    engine = Ipopt({name: value for name, value in options.items() if not name.startswith("bonmin.")}, deadline, tee)
    refuse_other_components(model)
    refuse_unread(model)
    blocks = FairnessBlock.all_in(model)
    before = [(variable, variable.value) for variable in _variables(model)]
    prices = [(each, each.condition, each.prices) for each in blocks]
    try:
        solution = ModelSolver(model).solve(engine, deadline, True, bonmin)
        if solution.termination.is_solved or solution.termination == Termination.FAILED:
            for each in blocks:
                if each.condition is not None and each.is_as_built:
                    refuse_blind(each.condition, each.margins.values(MARGIN), each.margins.are_log_odds)
    finally:
        for variable, value in before:
            if variable.value != value:
                variable.set_value(value, skip_validation=True)
        for each, condition, price in prices:
            each.prices = price if each.condition is condition else None
    solution.seconds = time.monotonic() - began
    model._last_solve = solution  # `Problem.result_from` trusts it only while the variables hold its values
    return solution


def _variables(model: Any) -> Any:
    """A block's constraints may read any variable of the whole model."""
    return (model.model() or model).component_data_objects(pyo.Var)


def _solution(description: Description, problem: Scaled, run: Run, trace: list[Step]) -> Solution:
    compiled, solved = description.compiled, run.termination.is_solved
    prices, at_bounds = run.y * problem.price_scale, -run.bound_multipliers * problem.x_scale / problem.objective_scale
    multipliers = {
        "dual": -prices,
        "rc": at_bounds,
        "ipopt_zL_out": at_bounds.clip(min=0),
        "ipopt_zU_out": at_bounds.clip(max=0),
    }
    priced = [fair.rows[:1] if isinstance(fair.condition, Likelihood) else fair.rows for fair in problem.fair]
    return Solution(
        run.termination,
        run.message,
        trace,
        compiled.variables,
        compiled.model_values(run.x / problem.x_scale),
        compiled.constraints,
        {name: compiled.sense * values for name, values in multipliers.items()},
        [(each, prices[rows] if solved else None) for each, rows in zip(description.blocks, priced, strict=True)],
        compiled.sense * problem.objective(run.x) / problem.objective_scale,
        solved or stages.is_feasible(problem, run.x),
        bool(compiled.integer.any()),
    )
