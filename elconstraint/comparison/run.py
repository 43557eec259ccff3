"""`compare`: from the user's arguments to a Comparison."""

import inspect
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.errors import Argument, InputError, Place, check_number, unknown
from ..base.types import Names, TableLike
from ..constraints import Constraint, EmpiricalLikelihood
from ..data.align import align
from ..data.outcome import require_positive
from ..data.proxy import Proxy
from ..penalties import Penalty
from ..problem import Problem
from .candidates import INCUMBENT, UNCONSTRAINED, Candidate, Naming, make_paths
from .evaluation import Yardstick
from .experiment import Experiment, Fold, declare
from .incumbent import Incumbent
from .inputs import Inputs, draw_splits, several
from .levels import SCORES, Levels, reported_column
from .metrics import read_payoff
from .record import Comparison
from .schedule import fit_all, without_fairness_warnings

Numbers = float | Iterable[float]
Further = Constraint | Penalty | Sequence[Constraint | Penalty]


def compare(
    X: TableLike,
    y: str | TableLike,
    *,
    sensitive_features: Names | TableLike | Proxy,
    incumbent: str | TableLike | None = None,
    payoff: Mapping[str, float] | None = None,
    max_cost: float | None = None,
    alphas: Numbers | None = None,
    target_gaps: Numbers | None = None,
    target_ratios: Numbers | None = None,
    thresholds: Numbers | Mapping[str, float] | Iterable[Mapping[str, float]] | None = None,
    score: str | Sequence[str] | None = None,
    constraints: Further | Iterable[Further] = (),
    criterion: str = "demographic_parity",
    columns: str | Sequence[str] | None = None,
    intersect: bool = False,
    spline: bool = False,
    held_out: bool = False,
    test: TableLike | None = None,
    test_size: float | None = None,
    repeats: int = 1,
    seed: int = 0,
    solver: str = "auto",
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    sample_weight: str | TableLike | None = None,
    **options: Any,
) -> Comparison:
    """Search for a less discriminatory model: fit many, and set each beside the one in use on held-out rows.

    Parameters
    ----------
    X, y, sensitive_features
        As for `Problem`, in memory.
    incumbent : str or array, optional
        The decisions or scores of the model in use, or the column of `X` that holds them, which is then no feature
        unless it is the `base_score` too. Without one, models are set beside the unconstrained one.
    payoff : dict, optional
        The worth of a "tp", "fp", "tn" and "fn" (0 if left out). Models are then judged by it, and not by accuracy.
    max_cost : float, optional
        The loss of accuracy, payoff per row or R² that would be accepted. The fairest model that is shown to lose
        less becomes `Comparison.choice`.
    alphas : float or list of float, optional
        The levels of `EmpiricalLikelihood`. By default five, from 0.01 to 0.9.
    target_gaps, target_ratios : float or list of float, optional
        The levels of `TargetGap` and `TargetRatio`. If these and `alphas` are left alone, eight gaps are chosen.
    thresholds : float, dict or list of them, optional
        The levels of `CovarianceThreshold` on margins. By default eight are chosen, and eight on probabilities.
    score : str or list of str, optional
        EL has a path for each. By default all three, or in regression the prediction.
    constraints : list, optional
        Further models. Each is a constraint, a penalty, or a list of them that hold together.
    criterion, columns, intersect, spline
        As on a constraint. They go to the paths, and say what is measured of every model.
    held_out : bool, default False
        As on a constraint, for the paths of EL and the targets.
    test : DataFrame or tuple, optional
        The test rows: a table, or ``(X, y, sensitive_features, sample_weight, incumbent)`` as far as needed.
    test_size : float, default 0.3
        Without `test`, the share of the rows that is held out.
    repeats : int, default 1
        How many such splits are drawn.
    seed : int, default 0
        Draws them.
    solver, time_limit
        As for `Problem.solve`, for each fit.
    n_jobs : int, optional
        The number of joblib's workers. It changes no answer.
    progress : bool, optional
        Whether to show a progress bar. By default a terminal shows one after two seconds.
    sample_weight : str or array, optional
        As for `Problem`. The test rows are weighted too.
    **options
        Any other argument of `Problem`, such as `selection_rate` or `shapes`. It holds for every model.

    Returns
    -------
    Comparison
        The table of all models, with their paired differences and plots.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans = elc.german_credit()
    >>> found = elc.compare(loans, "credit", sensitive_features="sex", target_gaps=0.02, alphas=[], thresholds=0)
    >>> found.table["method"].tolist()
    ['unconstrained', 'target_gap', 'zafar']
    """
    _check_arguments(test, test_size, repeats, seed, n_jobs, max_cost, options)
    if sensitive_features is None:
        raise InputError("compare needs ", Place("sensitive_features"), ", and none were given.")
    rows = Inputs(X, y, sensitive_features, sample_weight, incumbent).in_memory()
    options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
    whole = declare(rows, options)  # so that an error names a row by its place among all
    classes, population = whole.data.classes, whole.data.population
    scores = several(score) if score is not None else list(SCORES) if classes else ["margin"]
    if not scores:
        raise InputError(Place("score"), " is empty. To leave EL out, pass ", Argument("alphas", []), ".")
    own_score = "margin" if score is None else scores[0]
    scope = EmpiricalLikelihood(
        0, criterion, own_score, columns=columns, intersect=intersect, spline=spline, held_out=held_out
    )
    whole.with_constraints([replace(scope, score=each) for each in scores])  # refuses what the loss cannot do
    if payoff is not None:
        if not classes:
            raise InputError("Regression makes no decisions, so it has no ", Place("payoff"), ".")
        require_positive(classes, options.get("pos_label"), "a payoff")
    yardstick = Yardstick(scope, classes, population.columns, options, None if payoff is None else read_payoff(payoff))

    splits = []
    if test is None:
        labels = np.concatenate(population.people.collect(lambda people: people.y)) if classes else None
        splits = draw_splits(population.rows, labels, test_size or 0.3, repeats, seed)
    given, solving = None if test is None else rows.like(test), {"solver": solver, "time_limit": time_limit}
    first = Fold(Experiment(rows, given, splits, yardstick, solving, _read_incumbent(rows, yardstick)), 0)
    if given:
        first.problem = whole
    with without_fairness_warnings():
        paths = _paths(first, Levels(scores, alphas, thresholds, target_gaps, target_ratios), several(constraints))
        fits = fit_all(first, paths, n_jobs, progress)
        return Comparison(first.experiment, [each for path in paths for each in path], fits, first.test, max_cost)


def _paths(first: Fold, levels: Levels, further: list[Any]) -> list[list[Candidate]]:
    """All splits share the levels, and the column reported, that the first one picks."""
    yardstick, (column, source) = first.experiment.yardstick, reported_column(first)
    first.experiment = replace(first.experiment, column=column)
    naming = Naming(yardstick.scope, "decision" if yardstick.classes else "margin", first.test.sources, source)
    paths = make_paths(map(naming.candidate, [*levels.constraints(first), *further]))
    for path in paths:
        first.problem_of(path[0])  # an impossible one is refused before the long work
    incumbent = [[Candidate(INCUMBENT, "decision" if yardstick.classes else "margin")]]
    return [
        [Candidate(UNCONSTRAINED, str(yardstick.scope.score))],
        *incumbent * bool(first.experiment.incumbent),
        *paths,
    ]


def _read_incumbent(rows: Inputs, yardstick: Yardstick) -> Incumbent | None:
    if rows.incumbent is None:
        return None
    inputs = rows.by_value([column.name for column in yardstick.columns])
    (table,) = align(missing=yardstick.options.get("missing"), **inputs).tables["incumbent"].items
    incumbent = Incumbent.of(table, yardstick.classes, yardstick.options)
    incumbent.predictions(table)  # a bad row is named by its place among all
    return incumbent


def _check_arguments(
    test: Any, test_size: Any, repeats: Any, seed: Any, n_jobs: Any, max_cost: Any, options: dict[str, Any]
) -> None:
    known = [*inspect.signature(compare).parameters, *inspect.signature(Problem).parameters]
    known.remove("options")
    for name in options:
        if name not in known:
            raise unknown("argument of compare named", name, known)
    for name, value in (("repeats", repeats), ("seed", seed), ("n_jobs", 1 if n_jobs is None else n_jobs)):
        if not isinstance(value, numbers.Integral):
            raise InputError(Place(name), f" must be a whole number, not {value!r}.")
    check_number("repeats", repeats, 1, np.inf)
    check_number("seed", seed, 0, 2**32 - 1)
    if n_jobs == 0:
        raise InputError(Place("n_jobs"), " must not be 0. Use 1 for this process alone, or -1 for every core.")
    if test_size is not None:
        check_number("test_size", test_size, 0, 1, strict=True)
    if max_cost is not None:
        check_number("max_cost", max_cost, 0, np.inf)
    if test is not None and (test_size is not None or repeats != 1):
        split = Place("test_size" if repeats == 1 else "repeats")
        raise InputError(Place("test"), " gives the test rows, so there is no split for ", split, " to set.")
