"""Each stage of the search, on a problem that ends worse without it."""

from itertools import permutations

import numpy as np
import pyomo.environ as pyo
import pytest
from integer_models import shortlist
from support import awkward, biased

import elconstraint as elc
import elconstraint.pyomo as fair
from elconstraint.nlp import integers, stages
from elconstraint.nlp.search import Search

pytestmark = pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")


def awkward_problem(seed):
    X, y, sensitive, score, l2 = awkward(seed)
    return elc.Problem(X, y, sensitive_features=sensitive, constraints=elc.EmpiricalLikelihood(score=score), l2=l2)


def entangled_problem(seed):
    """Heavy tails, and three sensitive columns that follow the label closely."""
    rng = np.random.default_rng(seed)
    X, slopes = rng.standard_t(2, size=(60, 5)), rng.normal(size=5)
    y = 2 * X @ slopes + rng.logistic(size=60) > 0
    sensitive = (
        np.outer(X @ slopes, rng.normal(size=3)) + X @ rng.normal(size=(5, 3)) / 2 + rng.normal(size=(60, 3)) / 2
    )
    return elc.Problem(
        X, y, sensitive_features=sensitive, constraints=elc.EmpiricalLikelihood(0.5, score="margin"), l2=0.1
    )


def objective(problem):
    result = problem.solve("ipopt")
    return result.objective if result.ok else np.inf


def cost(model):
    results = pyo.SolverFactory("elconstraint").solve(model)
    return pyo.value(model.cost) if pyo.check_optimal_termination(results) else np.inf


def skip(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(stages, name, lambda *_: None)


def test_the_warm_start_is_the_only_call_on_an_ordinary_problem(monkeypatch):
    X, y, group = biased()
    problem = elc.Problem(X, y, sensitive_features=group, constraints=elc.EmpiricalLikelihood(score="margin"))
    warm = problem.solve("ipopt")
    skip(monkeypatch, "warm_start")
    cold = problem.solve("ipopt")
    assert warm.trace[-1].stage == "warm start" and warm.objective == pytest.approx(cold.objective)
    assert {"unconstrained", "from outside", "from inside"} <= {step.stage for step in cold.trace}
    assert 3 * warm.iterations < cold.iterations


def test_the_unconstrained_optimum_ends_the_search_if_it_passes(monkeypatch):
    X, y, _ = biased()
    skip(monkeypatch, "warm_start")
    rule = elc.EmpiricalLikelihood(1e-4, score="margin")
    result = elc.Problem(X, y, sensitive_features=np.arange(600) % 2, constraints=rule).solve("ipopt")
    assert result.trace[-1].stage == "unconstrained" and result.loss == pytest.approx(elc.Problem(X, y).solve().loss)


def test_from_outside(monkeypatch):
    skip(monkeypatch, "warm_start", "scattered")
    problem = awkward_problem(60)
    found = objective(problem)
    monkeypatch.setattr(stages, "from_outside", lambda _, free, near: near._replace(termination=elc.Termination.FAILED))
    assert found < objective(problem) - 0.01


def test_from_inside(monkeypatch):
    skip(monkeypatch, "warm_start")
    problem = entangled_problem(3)
    found = objective(problem)
    skip(monkeypatch, "from_inside")
    assert found < objective(problem) - 0.01


def test_scattered(monkeypatch):
    skip(monkeypatch, "warm_start")
    problem = awkward_problem(34)
    found = objective(problem)
    skip(monkeypatch, "scattered")
    assert found < objective(problem) - 1e-3


def test_scattered_points_are_not_drawn_past_the_deadline(monkeypatch):
    skip(monkeypatch, "warm_start")
    scattered, with_true_lam, tried = stages.scattered, Search.with_true_lam, []

    def when_late(search, *points):
        search.deadline = 0
        monkeypatch.setattr(Search, "with_true_lam", lambda *given: tried.append(1) or with_true_lam(*given))
        scattered(search, *points)

    monkeypatch.setattr(stages, "scattered", when_late)
    objective(awkward_problem(34))
    assert 3 <= len(tried) < 30  # in time, it tries 500


def test_short_steps(monkeypatch):
    def profit():
        X, y, _ = biased(rows=300)
        model = pyo.ConcreteModel()
        model.theta, model.intercept = pyo.Var(range(4)), pyo.Var()
        gain = fair.sum_score(fair.margins(X, model.theta, model.intercept), np.where(y, 1, -2))
        model.cost = pyo.Objective(expr=sum(each**2 for each in model.theta.values()) - gain)
        return model

    assert cost(profit()) < -20
    monkeypatch.setattr(stages, "short_steps", lambda _, x, run: run)
    assert cost(profit()) > -1


def test_own_start(monkeypatch):
    def narrow_valley():
        """IPOPT's barrier pushes the start away from its bound, and into the wide valley."""
        model = pyo.ConcreteModel()
        model.x = pyo.Var(bounds=(0, 10), initialize=1e-5)
        model.cost = pyo.Objective(expr=(model.x - 5) ** 2 / 25 - 3 * pyo.exp(-1e4 * model.x))
        return model

    assert cost(narrow_valley()) == pytest.approx(-2, abs=1e-4)
    monkeypatch.setattr(stages, "own_start", lambda _, own, run: run)
    assert cost(model := narrow_valley()) == np.inf and model.x.value == 1e-5


@pytest.mark.parametrize(("stage", "other"), permutations(["second_look", "better_neighbours"]))
def test_two_ways_out_of_a_branch_that_was_closed_wrongly(monkeypatch, stage, other):
    model, best = shortlist(51)
    copy = model.clone()
    monkeypatch.setattr(integers, other, lambda *_: [])
    assert cost(model) == pytest.approx(best)
    monkeypatch.setattr(integers, stage, lambda *_: [])
    assert cost(copy) > best + 0.1
