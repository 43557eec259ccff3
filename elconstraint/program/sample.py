"""Long Newton steps on a few of many rows, which leave only short ones for all of them."""

import numpy as np

from ..base.blocks import SPARSEST
from ..base.termination import Termination
from .curvature import Dense
from .descent import STEPS, Descent, State
from .description import Program
from .outcome import Step

SAMPLE_ROWS = 25_000  # four times as many rows, or more, are first fitted on a sample
ROWS_PER_COLUMN = 60  # in a sample, whose Hessian is then within about a quarter of the whole one
LENDING_ROWS = 10  # of a sample in each column, for its Hessian to stand for all rows
FINER = 10  # than the sampling error, for two answers whose errors are to cancel


class SampleSteps:
    """On every so-manyth row. Where rows are too few for a sample, `thinning` is 1."""

    def __init__(self, program: Program, deadline: float) -> None:
        self.program, self.deadline = program, deadline
        thinning = min(program.design.rows // max(SAMPLE_ROWS, ROWS_PER_COLUMN * len(program.ridge)), SPARSEST)
        self.thinning = thinning if thinning >= 4 else 1
        self.error = (self.thinning - 1) * (len(program.ridge) + 10)  # the decrement by which it moves an answer

    def solve(self) -> tuple[State | None, Step]:
        """From the constant model. More precision than the sampling error would be of no use."""
        descent, ended = self._run(self.program, None, self.error)
        return self._lent(descent) if ended.is_solved else None, descent.step("sample", ended)

    def leap(self, free: State) -> State:
        """The optimum of all rows without conditions, moved as these move the sample's own."""
        before, ended = self._run(self.program.under(), free, self.error / FINER)
        if not ended.is_solved:
            return free
        after, ended = self._run(self.program, before.state, self.error / FINER)
        if not ended.is_solved:
            return free
        moved, beta = self._lent(after), free.beta + after.state.beta - before.state.beta
        return moved._replace(beta=beta, curvature=moved.curvature or free.curvature)

    def _run(self, program: Program, state: State | None, tolerance: float) -> tuple[Descent, Termination]:
        descent = Descent(program, self.deadline, state, self.thinning)
        return descent, descent.run(tolerance, STEPS)

    def _lent(self, descent: Descent) -> State:
        """Its answer, with its Hessian there unless some column is too rare in it."""
        curvature = descent.state.curvature
        if curvature and isinstance(curvature.base, Dense):
            rows = curvature.base.diagonal[:-1] / self.program.design.encoding.scales**2 / self.thinning
            if rows.min() < LENDING_ROWS:
                return descent.state._replace(curvature=None, sums=None)
            descent.refresh(descent.here, whole=True)
        curvature = descent.state.curvature
        return descent.state._replace(curvature=curvature and curvature._replace(moved=np.inf), sums=None)
