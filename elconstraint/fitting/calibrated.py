"""A fit under constraints that no solver can take as they are: those on decisions, or judged as on new rows."""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array, weighted
from ..base.termination import LimitReached, Termination
from ..constraints.conditions import Condition
from ..fairness.bases import Indicators
from ..fairness.scores import Decision
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from ..program.calibration import NO_MODEL, ROUNDS, Calibration, Trial
from ..program.outcome import Step
from ..program.rehearsal import Rehearsal
from ..program.start import boundary_start
from .directions import fair_directions
from .fitter import Fitter
from .retreat import retreat
from .verdict import Proof
from .whole_rows import onto_whole_rows

DOUBTFUL = 1.1  # a rough unconstrained model that needs less room than this may pass once it is exact
LAST_TRIES = 5  # solves, where the rehearsal found nothing that passes
MEAGRE = 0.15  # of what the unconstrained decisions gain over the constant ones
NEAREST = 3  # trials that missed by least, from which whole rows are moved
MOST_MODELS = 24  # among those visited, from which a retreat is tried
RETREATED = (
    "No optimum met the constraint, or its decisions were hardly better than the constant model's, as happens with "
    "few features or tiny groups. This is the best fair model found near those tried, or on the way to the constant "
    "one."
)


class CalibratedFit:
    """The constraints `calibrated`, beside the conditions `fixed`."""

    def __init__(
        self,
        fitter: Fitter,
        calibrated: Sequence[AppliedConstraint],
        fixed: Sequence[Condition | None],
        may_retreat: bool = True,
    ) -> None:
        self.fitter, self.program, self.calibrated, self.fixed = fitter, fitter.program, calibrated, fixed
        # Only the order of the margins counts under a selection rate, so there a poor loss can still be of use.
        self.ceiling = self.program.constant_loss() * (2 if self.program.selection else 1)
        self.may_retreat = may_retreat
        self.visited: list[Array] = []
        self.free = self.program.constant  # the model without `calibrated`, once it has been found
        self.free_gaps: list[float] = []  # its `largest_gap` under each

    def run(self, start: Array | None) -> Outcome:
        try:
            return self._run(start)
        except LimitReached as limit:
            return limit.args[0]

    def _run(self, start: Array | None) -> Outcome:
        fitter, program = self.fitter, self.program
        if program.smooth:
            under = program.under(*self.fixed)
            rough = boundary_start(under, start, fitter.request.deadline).beta if under.conditions else fitter.rough()
            calibration, self.free = Calibration(self.calibrated, self._trial(rough)), rough
        if not program.smooth or calibration.free.room_used < DOUBTFUL:
            free = fitter.fit([*self.fixed, *[None] * len(self.calibrated)], rough if program.smooth else start)
            if free.beta is None or not free.termination.is_solved:
                return free
            calibration = Calibration(self.calibrated, self._trial(free.beta))
            self.free = free.beta
            if calibration.free.passes:
                return free
        # While the free model's margins are at hand:
        meagre = MEAGRE * self._gain(self.free) if program.target.loss.classifies else 0.0
        self.free_gaps = [largest_gap(program, each, self.free) for each in self.calibrated]
        if start is not None:
            calibration.begin_near(self._trial(start))
        hopeless = program.smooth and not self._rehearse(calibration)
        found = calibration.run(self._solve, LAST_TRIES if hopeless else ROUNDS)
        fitter.proof = Proof.NONE
        return self._or_retreat(calibration, found and found.answer, meagre)

    def _or_retreat(self, calibration: Calibration, found: Outcome | None, meagre: float) -> Outcome:
        """Only at a cut-off of one half does a model promise to be right more often than the constant one."""
        fitter, program, free = self.fitter, self.program, self.free
        cut = next((each.score.cut for each in self.calibrated if isinstance(each.score, Decision)), None)
        if not self.may_retreat or (found and (program.selection or cut != 0)):
            return found or Outcome(None, Termination.FAILED, message=NO_MODEL)
        gained = self._gain(found.beta) if found else -np.inf
        if found and gained >= max(meagre, 0):
            return found
        visited = [self.visited[k] for k in np.unique(np.linspace(0, len(self.visited) - 1, MOST_MODELS, dtype=int))]
        models = []
        if cut is not None:
            nearest = [free, *sorted(visited[1:], key=self._room_used)[:NEAREST]]
            models += onto_whole_rows(fitter, self.calibrated, nearest, cut)
            models += fair_directions(fitter, [*calibration.stand_ins.values()], free, cut)
        if found and gained >= 0 and not models:
            return found
        models += [found.beta, *visited] if found and found.beta is not None else visited
        beta = retreat(fitter, self.calibrated, self.fixed, models, cut)
        self._check_clock()
        if found and gained >= 0 and self._gain(beta) <= gained + np.sqrt(program.target.size) / 2:  # a standard error
            return found
        if beta is None:
            return Outcome(None, Termination.FAILED, message=NO_MODEL)
        fitter.trace.append(Step("retreat", len(models)))
        fitter.notes.append(RETREATED)
        return Outcome(beta, Termination.NEARLY_OPTIMAL, conditions=(*self.fixed, *calibration.conditions()))

    def _room_used(self, beta: Array) -> float:
        """By the tightest constraint."""
        return max(each.constraint.room_used(each.check(self.program, beta)) for each in self.calibrated)

    def _gain(self, beta: Array | None) -> float:
        """How many more rows than the constant model `beta` decides rightly, at one half."""
        if beta is None:
            return -np.inf
        program, usual = self.program, float(self.program.constant[-1] > 0)
        return program.target.rows.sum(
            lambda rows, z: weighted(2 * rows.columns[0] - 1, rows.mass) @ ((z > 0) - usual), program.scores(beta)
        )

    def _trial(self, beta: Array, answer: Outcome | None = None) -> Trial:
        self._check_clock()
        self.visited.append(beta)
        return Trial.of(self.program, self.calibrated, beta, answer or Outcome(beta, Termination.UNSOLVED))

    def _rehearse(self, calibration: Calibration) -> bool:
        is_free = self.visited[-1] is self.free and not any(self.fixed)
        rehearsal = Rehearsal(self.program, self.visited[-1], self.fitter.request.deadline, is_free)

        def solve(conditions: list[Condition | None]) -> Trial | None:
            self._check_clock()
            beta = rehearsal.solve([*self.fixed, *conditions], self.ceiling)
            return None if beta is None else self._trial(beta)

        found = calibration.run(solve, 2 * ROUNDS)
        self.fitter.trace.append(Step("calibration", calibration.rounds, "passes" if found else "does not pass"))
        if found:
            self.visited.append(found.answer.beta)
        return found is not None

    def _solve(self, conditions: list[Condition | None]) -> Trial | None:
        outcome = self.fitter.fit([*self.fixed, *conditions], self.visited[-1])
        # Without options, a limit on iterations is the solver's own, and only this trial has failed.
        if outcome.termination == Termination.TIME_LIMIT or (
            outcome.termination.is_limit and self.fitter.request.options
        ):
            raise LimitReached(outcome)
        if outcome.beta is None or not outcome.termination.is_solved:
            return None
        return self._trial(outcome.beta, outcome) if self.program.objective(outcome.beta) < self.ceiling else None

    def _check_clock(self) -> None:
        if outcome := self.fitter.out_of_time():
            raise LimitReached(outcome)


def largest_gap(program: Program, applied: AppliedConstraint, beta: Array) -> float:
    """0 where the constraint does not compare several rates of decisions between groups."""
    grouped = all(isinstance(basis, Indicators) for moment in applied.moments for basis in moment.bases)
    several = sum(len(moment.names) for moment in applied.moments) > 1
    if not (grouped and several and isinstance(applied.score, Decision)) or applied.held_out:
        return 0.0
    return float(max(np.ptp(each.means) for each in applied.observe(program, beta).group_means))
