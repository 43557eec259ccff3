"""A declared constraint, applied to the training rows."""

from typing import NamedTuple

from ..base.blocks import Array
from ..checks import ConstraintResult, Observation
from ..constraints import Constraint
from ..fairness.moments import Moment
from ..fairness.scores import Score
from ..program import Program


class AppliedConstraint(NamedTuple):
    """A constraint with the rows and the score that it speaks of."""

    constraint: Constraint
    moments: list[Moment]
    score: Score

    def observe(self, program: Program, beta: Array) -> Observation:
        return Observation(self.moments, self.score, program.scores(beta, self.score), program.target.unit)

    def check(self, program: Program, beta: Array) -> ConstraintResult:
        observed = self.observe(program, beta)
        return observed.report(repr(self.constraint), self.constraint.check(observed))
