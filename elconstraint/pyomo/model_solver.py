"""One model, compiled once for any number of solves between which only its fairness blocks' numbers change."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..base.termination import Termination
from ..base.threads import blas_for
from ..constraints.conditions import Condition
from ..nlp import stages
from ..nlp.description import Run
from ..nlp.ipopt import Ipopt
from ..nlp.search import Engine
from .block import FairnessBlock
from .describe import Description
from .solution import Solution, solution_of


class ModelSolver:
    def __init__(self, model: Any, bonmin_options: dict[str, Any] | None = None) -> None:
        self.model, self._bonmin_options = model, bonmin_options or {}
        self._description: Description | None = None

    def set_conditions(self, blocks: Iterable[FairnessBlock], conditions: Iterable[Condition | None]) -> None:
        changed = [each.set_condition(condition) for each, condition in zip(blocks, conditions, strict=True)]
        if any(changed):
            self._description = None
        elif self._description:
            self._description.compiled.reread_numbers()

    def solve(self, engine: Engine, deadline: float, keep_start: bool = False) -> Solution:
        """Solve from the variables' values, and leave the answer in them. With `keep_start` those are the user's."""
        description = self._description = self._description or Description(self.model)
        problem = description.scaled()
        with blas_for(description.compiled.dense):
            starts = description.starts(problem, deadline, keep_start)
            if description.compiled.integer.any():
                from ..nlp.integers import solve_with_integers

                assert isinstance(engine, Ipopt)
                run, trace = solve_with_integers(problem, engine, starts, self._bonmin_options)
            else:
                run, trace = stages.solve(problem, engine, starts, deadline)
            solution = solution_of(description, problem, run, trace)
        solution.load_values()
        return solution

    def as_it_stands(self) -> Solution:
        """The variables' values as an answer that no solver has given."""
        description = self._description = self._description or Description(self.model)
        problem = description.scaled()
        x = description.compiled.current() * problem.x_scale
        run = Run(x, np.zeros(len(problem.row_scale)), 0 * x, Termination.FAILED, stages.KEPT_START, 0)
        return solution_of(description, problem, run, [])
