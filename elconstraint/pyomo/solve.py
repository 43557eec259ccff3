"""Solving a Pyomo model, whichever of Pyomo's interfaces asked for it."""

import time
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.errors import InputError
from ..fairness.scores import MARGIN
from ..nlp.ipopt import Ipopt
from ..program.plugin import refuse_blind
from .block import FairnessBlock
from .calibrated import CalibratedSolve
from .compiled import refuse_other_components
from .model_solver import ModelSolver
from .solution import Solution
from .suffixes import refuse_unread


def solve_model(model: Any, options: dict[str, Any], time_limit: float | None, tee: bool) -> Solution:
    """Solve a user's model, and leave its variables as they were. Options that begin with "bonmin." are Bonmin's."""
    began = time.monotonic()
    deadline = began + (np.inf if time_limit is None else time_limit)
    bonmin = {name.removeprefix("bonmin."): value for name, value in options.items() if name.startswith("bonmin.")}
    engine = Ipopt({name: value for name, value in options.items() if not name.startswith("bonmin.")}, deadline, tee)
    refuse_other_components(model)
    refuse_unread(model)
    solver, blocks = ModelSolver(model, bonmin), FairnessBlock.all_in(model)
    for each in blocks:
        _follow_level(each)
    calibrated = [each for each in blocks if each.is_calibrated]
    # A block's constraints may read any variable of the whole model.
    before = [(variable, variable.value) for variable in (model.model() or model).component_data_objects(pyo.Var)]
    prices = [(each, None if each in calibrated else each.prices) for each in blocks]
    try:
        solution = (
            CalibratedSolve(solver, calibrated, engine).run() if calibrated else solver.solve(engine, deadline, True)
        )
        _refuse_blind(solver, [each for each in blocks if each not in calibrated], solution, engine)
    finally:
        for variable, value in before:
            if variable.value != value:
                variable.set_value(value, skip_validation=True)
        for each, price in prices:
            each.prices = price
    solution.seconds = time.monotonic() - began
    model._last_solve = solution  # `Problem.result_from` trusts it only while the variables hold its values
    return solution


def _refuse_blind(solver: ModelSolver, blocks: list[FairnessBlock], solution: Solution, engine: Ipopt) -> None:
    """A solve that a flat sigmoid has made fail may end anywhere, so then the unconstrained answer is looked at."""
    blocks = [each for each in blocks if each.condition and each.condition.score != MARGIN and each.is_as_built]
    conditions, log_odds = (
        [each.condition for each in blocks],
        [each.score_was_named or each.margins.are_log_odds for each in blocks],
    )
    if solution.termination.is_limit or (all(log_odds) and not solution.termination.is_solved):
        return
    if not solution.termination.is_solved:
        try:
            solver.set_conditions(blocks, [None] * len(blocks))
            solver.solve(engine, engine.deadline)
        finally:
            solver.set_conditions(blocks, conditions)
    for each, known in zip(blocks, log_odds, strict=True):
        refuse_blind(each.condition, each.margins.values(MARGIN), known)  # type: ignore[arg-type]


def _follow_level(fairness: FairnessBlock) -> None:
    """Bring a block up to date with the Param that is its level."""
    constraint = fairness.constraint
    if constraint is None or not constraint.has_mutable_level or not fairness.is_as_built:
        return
    if pyo.value(constraint.level, exception=False) is None:
        raise InputError(f"{constraint.level} is the level of {fairness.block.name}, and has no value.")
    fairness.set_condition(None if fairness.applied.is_calibrated else fairness.declared_condition())
