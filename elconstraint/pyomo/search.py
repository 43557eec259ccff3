"""Which solver calls to make, so that a model with EL blocks ends at a good optimum and not at the cone's tip."""

import numpy as np

from ..program import Program, Target
from ..program.losses import LossSum
from ..program.start import boundary_start
from .constrain import apply_guess
from .detours import from_relaxations
from .scaled import Attempt, Run, Scaled
from .trials import Engine, Stopped, Trials


def search(problem: Scaled, engine: Engine, deadline: float = np.inf) -> Run:
    """The best run, with the iterations of all of them. The variables are left at some point tried."""
    trials = Trials(problem, engine)
    try:
        _give_start(problem, deadline)
        run = _direct(trials) or _thorough(trials)
    except Stopped as stop:
        (run,) = stop.args
    return run._replace(iterations=trials.iterations)


def _direct(trials: Trials) -> Run | None:
    """One warm run, where the variables hold a good start and the fairness rows have their prices."""
    problem = trials.problem
    if not problem.fair and problem.loss is None:
        return None
    prices = np.zeros(len(problem.row_scale))
    for _, fairness, rows, _ in problem.fair:
        if fairness.prices is None:
            return None
        prices[rows[: len(fairness.prices)]] = fairness.prices
    start = problem.current()
    run = trials.joint(start, prices / problem.prices(np.ones_like(prices)))
    if trials.found and trials.is_routine(start, run):
        return run
    problem.load(start)
    return None


def _thorough(trials: Trials) -> Run:
    problem = trials.problem
    problem.exact = True
    if trials.tests:
        return from_relaxations(trials, problem.current())
    return trials.run(Attempt(problem.current(), None, problem.bounds, problem.row_bounds))


def _give_start(problem: Scaled, deadline: float) -> None:
    """Where a hand-built model is logistic regression with additions, start it as `Problem` would be."""
    loss, fair = problem.loss, problem.fair
    if loss is None or not fair or all(each.fairness.prices is not None for each in fair):
        return
    features, term = loss.source.features, loss.source.term
    same = all(list(map(id, each.fairness.margins.coefficients)) == list(map(id, loss.args)) for each in fair)
    if not same or any(each.fairness.margins.features is not features for each in fair):
        return
    assert isinstance(term.function, LossSum)
    program = Program(
        features.design,
        features.work,
        Target.on(term.function.loss, term.rows),
        ridge=features.design.encoding.scales**2,
        conditions=tuple(each.fairness.condition for each in fair),
        fit_intercept=id(loss.args[-1]) in problem.nlp.position or bool(features.design.shift.any()),
    )
    start = boundary_start(program, deadline=deadline)
    for variable, value in zip(loss.args, start.beta.tolist(), strict=True):
        if id(variable) in problem.nlp.position:
            variable.set_value(value, skip_validation=True)
    for each, guess in zip(fair, start.guesses, strict=True):
        apply_guess(each.block, guess, problem.loss_weight)
