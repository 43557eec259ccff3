"""Constraints on decisions, met through a smooth stand-in that any solver can take.

Decisions have no slope. So a solver is given the same constraint on the plain sigmoid, around a covariance σ in
place of zero, and σ is moved until the decisions themselves pass, on their bound. (A sharper sigmoid would meet
parity by selecting nearly nobody.)

σ is right when the stand-in's covariance lies in its region, seen from σ, just where the decisions' lies in theirs.
That is a fixed point, which Anderson's mixing of the last few trials finds without any derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks
from ..checks import Observation
from ..constraints.conditions import Condition
from ..fairness.scores import BlockMargins, Decision
from .applied import AppliedConstraint
from .description import Program
from .stand_in import StandIn

ROUNDS = 30
MEMORY = 6  # trials that are mixed
NOISE = 0.1  # in standard errors: whole rows make smaller differences meaningless
PATIENCE = 4  # trials without progress, after which the search settles for what passes, or else aims further in
FAILURES = 3  # solves that may fail
HALVINGS = 10
NO_MODEL = (
    "No model was found whose decisions meet the constraint. Small groups' rates move in steps, and selecting nobody "
    "meets no ratio. Loosen it, merge small groups, or set another cut-off."
)


class Trial(NamedTuple):
    """A solver's answer."""

    margins: Sequence[Blocks[BlockMargins]]  # for each constraint
    objective: float  # lower is better
    answer: Any = None  # whatever the caller needs in order to return to it
    judged: Sequence[Blocks[BlockMargins]] | None = None  # the margins that must pass, if they are other ones
    cut: float | None = None  # the cut-off, if it moves with the model

    @classmethod
    def of(cls, program: Program, constraints: Sequence[AppliedConstraint], beta: Array, answer: Any = None) -> "Trial":
        margins, cut = program.points(beta), program.cut(beta)
        judged = [each.judged_margins(program, beta, cut) for each in constraints]
        return cls([margins] * len(constraints), program.objective(beta), answer, judged, cut)

    def observe(self, constraints: Sequence[AppliedConstraint]) -> list[Observation]:
        parts = zip(constraints, self.judged or self.margins, strict=True)
        return [each.observe_scores(z.map(BlockMargins.score, each.at_cut(self.cut).score).keep()) for each, z in parts]


Solve = Callable[[list[Condition | None]], Trial | None]


class Reading(NamedTuple):
    """A trial, judged. Vectors hold each constraint's columns in standard errors, and then the cut-off."""

    objective: float
    answer: Any
    passes: bool
    rooms: dict[int, float]  # the share of its room that each constraint uses
    slack: float  # of the tightest, in widths of the band that counts as its bound
    stretch: float  # the factor that would bring it to the middle of that band
    position: Array  # σ
    stand_in: Array  # the stand-in's covariance, seen from σ
    matched: Array  # the decisions' covariance, in the stand-in's terms

    @property
    def room_used(self) -> float:
        return max(self.rooms.values(), default=0)

    def correction(self, aim: float) -> Array:
        """The step in σ that would be right if the decisions moved as their stand-in does."""
        return self.stand_in - self.matched / aim


class Calibration:
    """The search for some constraints' offsets, from an answer that was found without them.

    If `free.passes`, that answer is the right one. Otherwise call `run`, and again for each more exact solver.
    """

    def __init__(self, constraints: Sequence[AppliedConstraint], free: Trial) -> None:
        self.constraints, self.rounds = constraints, 0
        observed = free.observe(constraints)
        regions = [c.constraint.region(o, c.stand_in) for c, o in zip(constraints, observed, strict=True)]
        self.stand_ins = {
            k: StandIn(constraints[k].at_cut(free.cut), region, free.margins[k])
            for k, region in enumerate(regions)
            if region is not None
        }
        self.free = self._read(free, None, observed)
        offsets = [each.slack_offset for each in self.stand_ins.values()]
        self._slack_position = np.concatenate([*offsets, self.free.position[-1:]])
        # Its offsets shrink as its covariances will have to.
        shrinking = [np.full(len(s.errors), np.clip(self.free.rooms[k], 1, 100)) for k, s in self.stand_ins.items()]
        self._position, self._aim, self._most_slack = self.free.position / np.concatenate([*shrinking, [1]]), 1.0, 1.0

    def begin_near(self, trial: Trial) -> None:
        """Take the first offsets from an answer that is nearer than the free one, as along a path."""
        near = self._read(trial, None, trial.observe(self.constraints))
        way_left = np.clip((near.room_used - 1) / max(self.free.room_used - 1, 1e-9), 0, 1)
        self._position = near.position + way_left * (self._position - near.position)

    def conditions(self, position: Array | None = None) -> list[Condition | None]:
        """Each constraint's stand-in, by default where the search now stands."""
        position = self._position if position is None else position
        offsets = self._offsets(position)
        made = {k: each.condition(offsets[k], position[-1]) for k, each in self.stand_ins.items()}
        return [made.get(k) for k in range(len(self.constraints))]

    def run(self, solve: Solve, rounds: int = ROUNDS) -> Reading | None:
        """The trial that landed, or else the best that passed. `solve` gives None where it finds no answer."""
        readings: list[Reading] = []
        failures = idle = since = 0
        while len(readings) < rounds and failures < FAILURES:
            reading = self._try(solve, self._position)
            if reading is None:  # go back towards where the solver last succeeded
                solved = readings[-1].position if readings else self._slack_position
                self._position, failures = (self._position + solved) / 2, failures + 1
                continue
            if self._has_landed(reading):
                return self._end_at(reading)
            if self._error(reading) < 0.1 * np.linalg.norm(reading.stand_in):  # the region is not quite the constraint
                self._aim *= float(np.clip(reading.stretch, 0.9, 1.2))
            least = min(map(self._error, readings[since:]), default=np.inf)
            idle = 0 if self._error(reading) < 0.8 * least else idle + 1
            readings.append(reading)
            if idle == PATIENCE:
                if any(each.passes for each in readings):
                    break
                nearest = max(each.stretch for each in readings[since:])  # a near miss needs only a little more
                self._aim, idle, since = self._aim * float(np.clip(nearest, 0.85, 0.98)), 0, len(readings)
            self._position = self._mixed(readings[-MEMORY:])
        return self._halve(solve, readings)

    def _try(self, solve: Solve, position: Array) -> Reading | None:
        self.rounds += 1
        trial = solve(self.conditions(position))
        return trial and self._read(trial, position, trial.observe(self.constraints))

    def _error(self, reading: Reading) -> float:
        return float(np.linalg.norm(reading.correction(self._aim)))

    def _has_landed(self, reading: Reading) -> bool:
        """Decisions are also on their bound once they have crossed the whole region, where the error is large."""
        near = self._most_slack > 1 or self._error(reading) < 0.4 * np.linalg.norm(reading.stand_in) + NOISE
        return reading.passes and reading.slack <= self._most_slack and bool(near)

    def _end_at(self, reading: Reading) -> Reading:
        """A later run need do no better than this one could."""
        self._position, self._most_slack = reading.position, max(1.01, reading.slack + 0.1)
        return reading

    def _mixed(self, readings: list[Reading]) -> Array:
        """Anderson's step: the correction that is least among the trials' combinations, applied to that one."""
        positions = np.array([each.position for each in readings])
        corrections = np.array([each.correction(self._aim) for each in readings])
        ages = np.arange(len(readings))[::-1]
        base = np.argmin(np.linalg.norm(corrections, axis=1) * 1.3**ages)  # the best, but old ones are let go
        moves, changes = positions - positions[base], corrections - corrections[base]
        doubt = NOISE**2 * (1 + (moves**2).sum(axis=1))  # a distant trial says less of the slope here
        shares = np.linalg.solve(changes @ changes.T + np.diag(doubt), changes @ corrections[base])
        step = corrections[base] - shares @ (moves + changes)
        return positions[base] + step / 2 ** (max(ages[base] - 1, 0) / 2)  # shorter each time that it has failed

    def _halve(self, solve: Solve, readings: list[Reading]) -> Reading | None:
        """The bound lies between the best trial that passes and the nearest one that fits better."""
        inside = min((each for each in readings if each.passes), key=lambda each: each.objective, default=None)
        if inside is None:
            return None
        better = [each.position for each in readings if each.objective < inside.objective]
        outside = min([self._slack_position, *better], key=lambda at, end=inside: np.linalg.norm(at - end.position))  # type: ignore[misc]
        for _ in range(HALVINGS):
            if inside.slack <= self._most_slack:
                break
            reading = self._try(solve, middle := (inside.position + outside) / 2)
            if reading and reading.passes and reading.objective <= inside.objective:
                inside = reading
            else:
                outside = middle
        return self._end_at(inside)

    def _offsets(self, position: Array) -> dict[int, Array]:
        ends = np.cumsum([len(each.errors) for each in self.stand_ins.values()], dtype=int)
        return dict(zip(self.stand_ins, np.split(position, ends), strict=False))

    def _read(self, trial: Trial, position: Array | None, observed: list[Observation]) -> Reading:
        checks = [each.constraint.check(o) for each, o in zip(self.constraints, observed, strict=True)]
        rooms = {k: self.constraints[k].constraint.room_used(checks[k]) for k in self.stand_ins}
        fixed = next((each.score.cut for each in self.constraints if isinstance(each.score, Decision)), 0.0)
        cut = fixed if trial.cut is None else trial.cut
        offsets, used = ({}, cut) if position is None else (self._offsets(position), position[-1])
        parts = [
            s.read(trial.margins[k], observed[k], rooms[k], offsets.get(k), used) for k, s in self.stand_ins.items()
        ]
        vectors = np.hstack([*parts, np.array([[used], [cut - used], [0]])])
        slack = min(((1 - rooms[k]) / each.band for k, each in self.stand_ins.items()), default=1)
        stretch = min((each.aim / max(rooms[k], 1e-9) for k, each in self.stand_ins.items()), default=1)
        passes = all(check.feasible for check in checks)
        return Reading(trial.objective, trial.answer, passes, rooms, slack, stretch, *vectors)
