"""A calibration's trials by Newton steps alone, so that the solver proper is called about once."""

from collections.abc import Sequence

from ..base.blocks import Array
from ..constraints.conditions import Condition
from .descent import Descent
from .description import Program
from .sample import SampleSteps
from .start import advance, prepared
from .streamed import StreamedSums


class Rehearsal:
    """Each call begins from the last answer that was kept, with its multipliers and its Hessian.

    With `is_free`, `beta` is the optimum without conditions, from which a sample takes the first long steps.
    """

    def __init__(self, program: Program, beta: Array, deadline: float, is_free: bool = False) -> None:
        self.program, self.beta, self.deadline, self._is_free = program, beta, deadline, is_free

    def solve(self, conditions: Sequence[Condition | None], ceiling: float) -> Array | None:
        """Nearly the optimum under `conditions`, or None if the steps fail or end above the objective `ceiling`."""
        program, kept = self.program.under(*conditions), self.program.work.descended
        descent, trace = prepared(program, self.beta, self.deadline)
        sample = SampleSteps(program, self.deadline)
        if self._is_free and sample.thinning > 1:
            descent, self._is_free = Descent(program, self.deadline, sample.leap(descent.state)), False
        ended = advance(descent, trace, "descent", is_trial=True)
        beta = program.design.shifted(descent.state.beta, -1)
        if ended.is_solved and isinstance(descent.sums, StreamedSums):  # the next steps' sums come with the margins
            sums = descent.sums.evaluate(program.design.shifted(beta), descent.state.lam)
            program.work.descended = descent.state._replace(sums=sums)
        if not (ended.is_solved and program.objective(beta) < ceiling):
            program.work.descended = kept
            return None
        self.beta = beta
        return beta
