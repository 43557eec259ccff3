"""The rows and settings of a comparison, and the fits made on one split of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ..base.errors import InputError
from ..constraints import Constraint
from ..data.outcome import Classes
from ..data.sensitive import SensitiveColumn
from ..penalties import Penalty
from ..problem import Problem
from ..result import Evidence, Result
from .evaluation import MeasuredRows
from .points import Candidate, loosest_first
from .rows import Inputs, Split


class Fit(NamedTuple):
    """One point on one split. `result` is None where the solver raised an error."""

    result: Result | None
    status: str
    message: str
    measures: dict[str, float]


def poor_optima(fits: dict[Candidate, Fit]) -> Iterator[Candidate]:
    """The EL points of one split that are not the best, because a stricter point's model meets them too."""
    solved = [
        (point, fit.result.objective)
        for point, fit in fits.items()
        if point.method in ("el_margin", "el_probability") and fit.result and fit.result.ok
    ]
    for point, objective in solved:
        stricter = [value for other, value in solved if other.method == point.method and other.level > point.level]
        if objective > min(stricter, default=objective) * (1 + 1e-4):
            yield point


def declare(rows: Inputs, options: dict[str, Any], penalties: Sequence[Penalty] = ()) -> Problem:
    """The problem without constraints. `options` are Problem's keywords."""
    if penalties:
        shared = options.get("penalties", ())
        options = options | {"penalties": [*([shared] if isinstance(shared, Penalty) else shared), *penalties]}
    return Problem(**rows._asdict(), constraints=[], **options)


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs. With `test` given, there are no `splits`."""

    rows: Inputs
    test: Inputs | None
    splits: list[Split]
    scope: Constraint  # the criterion and the columns compared, and the unconstrained model's score
    options: dict[str, Any]
    solving: dict[str, Any]
    classes: Classes | None
    columns: list[SensitiveColumn]
    column: str = ""  # the one whose covariance is reported

    @property
    def repeats(self) -> int:
        return len(self.splits) or 1

    def evaluation(self, rows: Inputs) -> MeasuredRows:
        weight_type = self.options.get("weight_type", "sampling")
        return MeasuredRows(rows, self.scope, self.classes, self.columns, weight_type)


class Fold:
    """One split. Its rows are read, and its unconstrained model fitted, once and only when needed."""

    def __init__(self, study: Experiment, split: int) -> None:
        self.study, self.split = study, split

    @cached_property
    def train(self) -> Inputs:
        study = self.study
        return study.rows.take(study.splits[self.split].train) if study.splits else study.rows

    @cached_property
    def test(self) -> MeasuredRows:
        study = self.study
        try:
            return study.evaluation(study.test or study.rows.take(study.splits[self.split].test))
        except InputError as error:
            raise InputError(f"In the test rows: {error}") from None

    @cached_property
    def trained(self) -> MeasuredRows:
        return self.study.evaluation(self.train)

    @cached_property
    def problem(self) -> Problem:
        return declare(self.train, self.study.options)

    @cached_property
    def unconstrained(self) -> Result:
        return self.problem.solve(**self.study.solving)

    def problem_of(self, point: Candidate) -> Problem:
        base = declare(self.train, self.study.options, point.penalties) if point.penalties else self.problem
        return base.with_constraints(point.constraints)

    def walk(self, path: list[Candidate]) -> Iterator[Fit]:
        """A fit for each point of `loosest_first(path)`, each started from the last that succeeded."""
        start = None
        for point in loosest_first(path):
            try:
                result = self._solve(point, start or self.unconstrained)
            except InputError:
                raise
            except Exception as error:  # a solver's crash must not lose the other points
                yield Fit(None, "failed", f"{type(error).__name__}: {error}", {})
                continue
            measures = {"seconds": result.seconds}
            if result.ok:
                start = result
                measures |= self.test.measure(result.model, point.score, self.study.column)
            # Its evidence would hold the training rows, and cost another fit on the way out of a worker.
            bare = replace(result, gather_evidence=None)
            told = ("ok", " ".join(result.notes)) if result.ok else (result.termination, result.message)
            yield Fit(bare, *told, measures)

    def evidence(self, point: Candidate, result: Result) -> Evidence:
        """What `walk` left out of a Result."""
        problem = self.problem_of(point)
        return problem.evidence(result)

    def _solve(self, point: Candidate, start: Result) -> Result:
        if not point.constraints and not point.penalties:
            return self.unconstrained
        problem = self.problem_of(point)
        result = problem.solve(start=start, **self.study.solving)
        if result.ok or result.termination in ("time_limit", "not_certified"):
            return result
        afresh = problem.solve(**self.study.solving)  # a neighbour's answer can be a worse start than none
        afresh.seconds += result.seconds
        return afresh
