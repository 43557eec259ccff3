"""Where the solve of a Pyomo model ended, and how that is loaded into the model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.core.staleflag import StaleFlagManager

from ..base.blocks import Array
from ..base.termination import Termination
from ..constraints.conditions import Likelihood
from ..nlp import stages
from ..nlp.description import Run
from ..nlp.scaled import Scaled
from ..program.outcome import Step
from .block import FairnessBlock
from .describe import Description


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
    cost: float  # the objective, negated if it is a maximum
    sense: int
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

    def with_slack_block(self, fairness: FairnessBlock) -> "Solution":
        """With the present values of a block that took no part in the solve, and multipliers of zero."""
        variables = list(fairness.block.component_data_objects(pyo.Var))
        rows = list(fairness.block.component_data_objects(pyo.Constraint, active=True))
        added = {name: len(rows if name == "dual" else variables) for name in self.multipliers}
        return replace(
            self,
            variables=self.variables + variables,
            values=self.values + [variable.value for variable in variables],
            constraints=self.constraints + rows,
            multipliers={name: np.pad(values, (0, added[name])) for name, values in self.multipliers.items()},
            prices=[*self.prices, (fairness, fairness.prices)],
        )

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


def solution_of(description: Description, problem: Scaled, run: Run, trace: list[Step]) -> Solution:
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
        problem.objective(run.x) / problem.objective_scale,
        compiled.sense,
        solved or stages.is_feasible(problem, run.x),
        bool(compiled.integer.any()),
    )
