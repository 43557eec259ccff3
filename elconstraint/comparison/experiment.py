"""The rows and settings of a comparison, and the fits made on one split of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.forks import cached_property
from ..base.termination import Termination
from ..penalties import Penalty
from ..problem import Problem
from ..result import Evidence, Result
from .candidates import INCUMBENT, UNCONSTRAINED, Candidate, loosest_first
from .evaluation import MeasuredRows, Profile, Yardstick
from .incumbent import Incumbent
from .inputs import Inputs, Split, several
from .metrics import Predictions
from .paired import Trade

OK = "ok"


class Fit(NamedTuple):
    """One candidate on one split. `result` is None for the incumbent, and where the solver raised an error."""

    result: Result | None
    status: str
    message: str
    measures: dict[str, float]
    trade: Trade | None = None  # it holds values for each test row, so a Comparison does not keep it


def declare(rows: Inputs, options: dict[str, Any], penalties: Sequence[Penalty] = ()) -> Problem:
    """The problem without constraints. `options` are Problem's keywords."""
    if penalties:
        shared = options.get("penalties", ())
        options = options | {"penalties": [*([shared] if isinstance(shared, Penalty) else shared), *penalties]}
    if isinstance(rows.incumbent, str) and rows.incumbent != options.get("base_score"):
        options = options | {"drop": [*several(options.get("drop")), rows.incumbent]}
    X, y, sensitive_features, sample_weight, _ = rows
    return Problem(X, y, sensitive_features=sensitive_features, sample_weight=sample_weight, constraints=[], **options)


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs. With `test` given, there are no `splits`."""

    rows: Inputs
    test: Inputs | None
    splits: list[Split]
    yardstick: Yardstick
    solving: dict[str, Any]
    incumbent: Incumbent | None
    column: str = ""  # the one whose covariance is reported

    @property
    def repeats(self) -> int:
        return len(self.splits) or 1

    @property
    def reference(self) -> str:
        """The method that the others are set beside."""
        return INCUMBENT if self.incumbent else UNCONSTRAINED


class Fold:
    """One split. Its rows are read, and its unconstrained model fitted, once and only when needed."""

    def __init__(self, experiment: Experiment, split: int) -> None:
        self.experiment, self.split = experiment, split
        self._options = experiment.yardstick.options

    @cached_property
    def train(self) -> Inputs:
        rows, splits = self.experiment.rows, self.experiment.splits
        return rows.take(splits[self.split].train) if splits else rows

    @cached_property
    def test(self) -> MeasuredRows:
        experiment = self.experiment
        try:
            rows = experiment.test or experiment.rows.take(experiment.splits[self.split].test)
            measured = MeasuredRows(rows, experiment.yardstick)
            if experiment.incumbent:
                self.incumbent_on(measured)
            return measured
        except InputError as error:
            raise InputError("In the test rows: ", *error.parts, column=error.column) from None

    @cached_property
    def trained(self) -> MeasuredRows:
        return MeasuredRows(self.train, self.experiment.yardstick)

    @cached_property
    def problem(self) -> Problem:
        return declare(self.train, self._options)

    @cached_property
    def unconstrained(self) -> Result:
        return self.problem.solve(**self.experiment.solving)

    def problem_of(self, candidate: Candidate) -> Problem:
        base = declare(self.train, self._options, candidate.penalties) if candidate.penalties else self.problem
        return base.with_constraints(candidate.constraints)

    def incumbent_on(self, rows: MeasuredRows) -> Predictions:
        assert rows.incumbent
        return self._incumbent.predictions(rows.incumbent)

    def walk(self, path: list[Candidate]) -> Iterator[Fit]:
        """A fit for each of `loosest_first(path)`, each started from the last that succeeded."""
        if path[0].method == INCUMBENT:
            yield Fit(None, OK, "", *self._measure(path[0], self.incumbent_on(self.test)))
            return
        start = None
        for candidate in loosest_first(path):
            try:
                result = self._solve(candidate, start or self.unconstrained)
            except InputError:
                raise
            except Exception as error:  # a solver's crash must not lose the other candidates
                yield Fit(None, Termination.FAILED, f"{type(error).__name__}: {error}", {})
                continue
            # Its evidence would hold the training rows, and cost another fit on the way out of a worker.
            bare, spent = replace(result, gather_evidence=None), {"seconds": result.seconds}
            if not result.ok:
                yield Fit(bare, result.termination, result.message, spent)
                continue
            start = result
            measures, trade = self._measure(candidate, self.test.predict(result.model), result.objective)
            yield Fit(bare, OK, "\n".join([*result.warnings, *result.notes]), measures | spent, trade)

    def evidence(self, candidate: Candidate, result: Result) -> Evidence:
        """What `walk` left out of a Result."""
        return self.problem_of(candidate).evidence(result)

    @cached_property
    def _incumbent(self) -> Incumbent:
        """Like the other models', its cut-off comes from the training rows."""
        incumbent = self.experiment.incumbent
        assert incumbent
        if not incumbent.any_scale:
            return incumbent
        assert self.trained.incumbent
        return incumbent.selecting(self._options["selection_rate"], self.trained.incumbent, self.trained.quality.mass)

    @cached_property
    def _reference(self) -> Profile | None:
        if self.experiment.incumbent:
            return self.test.profile(self.incumbent_on(self.test))
        return self.test.profile(self.test.predict(self.unconstrained.model)) if self.unconstrained.ok else None

    def _measure(
        self, candidate: Candidate, predictions: Predictions, objective: float = np.nan
    ) -> tuple[dict[str, float], Trade | None]:
        yardstick, profile, reference = self.experiment.yardstick, self.test.profile(predictions), self._reference
        measures = self.test.metrics(predictions, profile.estimates)
        measures |= self.test.inference(predictions, candidate.score, self.experiment.column)
        if reference is None:
            return measures, None
        if candidate.method != self.experiment.reference:
            measures |= profile.changes_from(reference)
        quality = yardstick.metrics[0]
        gain = profile.estimates[quality].minus(reference.estimates[quality])
        gap = profile.disparities[yardstick.gap].unfolded
        gain, gap = (each._replace(influence=each.influence.astype(np.float32)) for each in (gain, gap))
        return measures, Trade(gain, gap, objective)

    def _solve(self, candidate: Candidate, start: Result) -> Result:
        if candidate.method == UNCONSTRAINED:
            return self.unconstrained
        problem, solving = self.problem_of(candidate), self.experiment.solving
        result = problem.solve(start=start, **solving)
        if result.ok or result.termination in (Termination.TIME_LIMIT, Termination.NOT_CERTIFIED):
            return result
        afresh = problem.solve(**solving)  # a neighbour's answer can be a worse start than none
        afresh.seconds += result.seconds
        return afresh
