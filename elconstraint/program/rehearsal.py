"""A calibration's trials by Newton steps alone, so that the solver proper is called about once."""

from collections.abc import Sequence

from ..base.blocks import Array
from ..constraints.conditions import Condition
from .description import Program
from .start import advance, prepared


class Rehearsal:
    """Each call begins from the last answer that was kept, with its multipliers and its Hessian."""

    def __init__(self, program: Program, beta: Array, deadline: float) -> None:
        self.program, self.beta, self.deadline = program, beta, deadline

    def solve(self, conditions: Sequence[Condition | None], ceiling: float) -> Array | None:
        """Nearly the optimum under `conditions`, or None if the steps fail or end above the objective `ceiling`."""
        program, kept = self.program.under(*conditions), self.program.work.descended
        descent, trace = prepared(program, self.beta, self.deadline)
        ended = advance(descent, trace, "descent")
        beta = program.design.shifted(descent.state.beta, -1)
        if not (ended.is_solved and program.objective(beta) < ceiling):
            program.work.descended = kept
            return None
        self.beta = beta
        return beta
