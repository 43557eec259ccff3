"""`compare`: from the user's arguments to a Comparison."""

import inspect
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.errors import InputError, SolveError, check_number, unknown
from ..constraints import Constraint, EmpiricalLikelihood
from ..el import ELTest
from ..problem import Problem
from .evaluation import MeasuredRows
from .points import USUAL_ALPHAS, Candidate, alpha_grid, likelihood, make_paths, make_point, threshold, threshold_grid
from .record import Comparison
from .rows import Inputs, draw_splits
from .schedule import fit_all
from .study import Experiment, Fold, declare


def compare(
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    alphas: float | Iterable[float] | None = None,
    thresholds: Any = None,
    score: str | Sequence[str] | None = None,
    constraints: Any = (),
    criterion: str = "demographic_parity",
    columns: str | Sequence[str] | None = None,
    intersect: bool = False,
    spline: bool = False,
    test: Any = None,
    test_size: float | None = None,
    repeats: int = 1,
    seed: int = 0,
    solver: str = "auto",
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    sample_weight: Any = None,
    **options: Any,
) -> Comparison:
    """Fit the unconstrained model, EL at each of `alphas` and Zafar at each of `thresholds`, and test them all.

    A grid left as None is chosen from the unconstrained model, and an empty one leaves its method out.
    EL has a path for each `score`: by default the margin and the probability. Each item of `constraints`, be it
    a constraint, a penalty or a list of them, is one more point. `criterion`, `columns`, `intersect` and `spline`
    go to the paths, and say what is measured of every point. `options` are Problem's, and hold for every point.

    The test rows are `test`, a table or a tuple (X, y, sensitive_features, sample_weight), or else a share
    `test_size` (0.3) drawn `repeats` times with `seed`. `time_limit` is for each fit, and `n_jobs` is joblib's.
    """
    _check_arguments(test, test_size, repeats, seed, n_jobs, options)
    if sensitive_features is None:
        raise InputError("compare needs sensitive_features, and none were given.")
    rows = Inputs(X, y, sensitive_features, sample_weight).in_memory()
    options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
    whole = declare(rows, options)  # so that an error names a row by its place among all
    classes, population = whole.data.classes, whole.data.population
    scores = _several(score) if score is not None else ["margin", "probability"] if classes else ["margin"]
    if not scores:
        raise InputError("score is empty. To leave EL out, pass alphas=[].")
    scope = EmpiricalLikelihood(0, criterion, scores[0], columns=columns, intersect=intersect, spline=spline)
    whole.with_constraints([likelihood(0, each, scope) for each in scores])  # refuses what the loss cannot do

    splits = []
    if test is None:
        labels = np.concatenate(population.people.collect(lambda people: people.y)) if classes else None
        splits = draw_splits(population.rows, labels, test_size or 0.3, repeats, seed)
    solving = {"solver": solver, "time_limit": time_limit}
    given = None if test is None else rows.like(test)
    first = Fold(Experiment(rows, given, splits, scope, options, solving, classes, population.columns), 0)
    if given:
        first.problem = whole

    further = [make_point(each, scope) for each in _several(constraints)]
    for path in make_paths(further):
        first.problem_of(path[0])  # an impossible one is refused before the long work
    swept = _sweep(first, scores, alphas, thresholds)
    free = Candidate("unconstrained", np.nan, scope.score)
    paths = make_paths([free, *(make_point(each, scope) for each in swept), *further])
    fits = fit_all(first, paths, n_jobs, progress)
    return Comparison(first.study, [point for path in paths for point in path], fits, first.test)


def _sweep(first: Fold, scores: list[str], alphas: Any, thresholds: Any) -> list[Constraint]:
    """The paths' constraints. All splits share the levels, and the column reported, that the first one picks."""
    scope, names, free = first.study.scope, first.test.names, first.unconstrained
    given = None if alphas is None else _several(alphas)

    def tests(score: str) -> list[ELTest]:
        if not free.ok:
            raise SolveError(
                f"The unconstrained fit, from which the levels are chosen, ended as {free.termination!r}. "
                f"{free.message} Or give both alphas and thresholds."
            )
        return first.trained.tests(free.model, score)

    def levels(score: str) -> Sequence[float]:
        if given is not None:
            return given
        # On margins a tiny α has many poor local optima, and Zafar's path covers that stretch.
        return USUAL_ALPHAS if score == "margin" else alpha_grid(tests(score))

    column = _most_correlated(first.trained, tests(scope.score)) if free.ok and names[1:] else names[0]
    first.study = replace(first.study, column=column)
    limits = threshold_grid(tests("margin"), first.trained.moments) if thresholds is None else _several(thresholds)
    return [
        *(likelihood(alpha, score, scope) for score in scores for alpha in levels(score)),
        *(threshold(c, scope) for c in limits),
    ]


def _most_correlated(trained: MeasuredRows, tests: list[ELTest]) -> str:
    covariances = np.concatenate([test.estimate for test in tests])
    variances = np.concatenate([moment.scatter.diagonal() for moment in trained.moments])
    return trained.names[np.argmax(covariances**2 / np.where(variances > 0, variances, np.inf))]


def _several(given: Any) -> list[Any]:
    if isinstance(given, np.ndarray):
        return np.atleast_1d(given).tolist()
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _check_arguments(test: Any, test_size: Any, repeats: Any, seed: Any, n_jobs: Any, options: dict[str, Any]) -> None:
    known = [*inspect.signature(compare).parameters, *inspect.signature(Problem).parameters]
    known.remove("options")
    for name in options:
        if name not in known:
            raise unknown("argument of compare named", name, known)
    for name, value in (("repeats", repeats), ("seed", seed), ("n_jobs", 1 if n_jobs is None else n_jobs)):
        if not isinstance(value, numbers.Integral):
            raise InputError(f"{name} must be a whole number, not {value!r}.")
    check_number("repeats", repeats, 1, np.inf)
    check_number("seed", seed, 0, 2**32 - 1)
    if n_jobs == 0:
        raise InputError("n_jobs must not be 0. Use 1 for this process alone, or -1 for every core.")
    if test_size is not None:
        check_number("test_size", test_size, 0, 1, strict=True)
    if test is not None and (test_size is not None or repeats != 1):
        raise InputError("test gives the test rows, so there is no split for test_size or repeats to set.")
