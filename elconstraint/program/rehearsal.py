"""A calibration's trials by Newton steps alone, so that the solver proper is called about once."""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array
from ..constraints.conditions import Condition
from .descent import Descent
from .description import Program


class Rehearsal:
    """Each call begins from the last answer that was kept, and from its multipliers."""

    def __init__(self, program: Program, beta: Array, deadline: float) -> None:
        self.program, self.beta, self.deadline = program, beta, deadline
        self._nu: Array | None = None

    def solve(self, conditions: Sequence[Condition | None], ceiling: float) -> Array | None:
        """Nearly the optimum under `conditions`, or None if the steps end above the objective `ceiling`."""
        design, descent = self.program.design, Descent(self.program.under(*conditions), self.deadline)
        if self._nu is not None:
            descent.nu = self._nu.copy()
        with np.errstate(all="ignore"):
            beta = design.shifted(descent.run(design.shifted(self.beta)), -1)
            if not self.program.objective(beta) < ceiling:
                return None
        self.beta, self._nu = beta, descent.nu
        return beta
