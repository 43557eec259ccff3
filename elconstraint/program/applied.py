"""A declared constraint, applied to some rows."""

from typing import NamedTuple

from ..base.blocks import Array, Blocks
from ..checks import Check, ConstraintResult, Observation
from ..constraints import Constraint
from ..constraints.conditions import Condition
from ..fairness.moments import Moment, covariances
from ..fairness.scores import BlockMargins, Decision, Score, Sigmoid, Smooth
from .description import Program
from .held_out import held_out_margins


class AppliedConstraint(NamedTuple):
    """A constraint with the rows and the score that it speaks of."""

    constraint: Constraint
    moments: list[Moment]
    score: Score

    @property
    def held_out(self) -> bool:
        return getattr(self.constraint, "held_out", False)

    @property
    def is_calibrated(self) -> bool:
        """Whether what is judged differs from what a solver can be given."""
        return isinstance(self.score, Decision) or self.held_out or self.constraint.needs_calibration(self.moments)

    @property
    def stand_in(self) -> Smooth:
        return Sigmoid(cut=self.score.cut) if isinstance(self.score, Decision) else self.score

    def at_cut(self, cut: float | None) -> "AppliedConstraint":
        return self._replace(score=Decision(cut)) if cut is not None and isinstance(self.score, Decision) else self

    def idle_condition(self, program: Program, beta: Array) -> Condition | None:
        """The stand-in around β's own covariance, for a constraint that β meets without being held to it."""
        stand_in = self.at_cut(program.cut(beta)).stand_in
        if not self.is_calibrated or (region := self.constraint.region(self.observe(program, beta), stand_in)) is None:
            return None
        return region.moved(covariances(region.moments, program.scores(beta, stand_in)))

    def observe_scores(self, scores: Blocks[Array], unit: float = 1.0) -> Observation:
        return Observation(self.moments, self.score, scores, unit, self.is_calibrated)

    def judged_margins(self, program: Program, beta: Array, cut: float | None) -> Blocks[BlockMargins]:
        if not self.held_out:
            return program.points(beta)
        return held_out_margins(program, beta, self.moments, self.at_cut(cut).stand_in).map(BlockMargins).keep()

    def observe(self, program: Program, beta: Array) -> Observation:
        if not self.held_out:
            return self.observe_scores(program.scores(beta, self.score), program.target.unit)
        cut = program.cut(beta)
        scores = self.judged_margins(program, beta, cut).map(BlockMargins.score, self.at_cut(cut).score)
        return self.observe_scores(scores.keep(), program.target.unit)

    def check(self, program: Program, beta: Array) -> Check:
        return self.constraint.check(self.observe(program, beta))

    def report(self, program: Program, beta: Array) -> ConstraintResult:
        observed = self.observe(program, beta)
        return observed.report(repr(self.constraint), self.constraint.check(observed))
