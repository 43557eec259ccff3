"""Each constraint's price is the slope of the objective in its bound, whatever solved it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from support import biased

import elconstraint as elc

X, Y, GROUP = biased(rows=400)
X = pd.DataFrame(X, columns=list("abcd"))
SENSITIVE = pd.DataFrame({"group": GROUP, "age": X["d"] + X["a"].to_numpy()[::-1]})
MARGIN, PROBABILITY = (elc.EmpiricalLikelihood(0.05, score=score) for score in ("margin", "probability"))


def at_bound(constraint, bound, df):
    if isinstance(constraint, elc.EmpiricalLikelihood):
        return replace(constraint, alpha=chi2.sf(bound, df))
    return replace(constraint, c=bound)


def assert_prices_are_slopes(constraints, solver="auto", y=Y, **arguments):
    problem = elc.Problem(X, y, sensitive_features=SENSITIVE, constraints=constraints, **arguments)
    result = problem.solve(solver)
    assert result.ok
    for k, check in enumerate(result.constraints):
        step, objectives = 0.02 * check.bound, []
        for bound in (check.bound - step, check.bound + step):
            moved = [*constraints[:k], at_bound(constraints[k], bound, check.df), *constraints[k + 1 :]]
            objectives.append(problem.with_constraints(moved).solve().objective)
        assert check.price > 0 and check.price == pytest.approx((objectives[0] - objectives[1]) / (2 * step), rel=0.02)
    return result


@pytest.mark.parametrize("solver", list(elc.available_solvers()))
@pytest.mark.parametrize("constraint", [MARGIN, PROBABILITY, elc.CovarianceThreshold(0.02)], ids=repr)
def test_every_solver(solver, constraint):
    assert_prices_are_slopes([constraint], solver)


def test_several_constraints():
    odds = elc.EmpiricalLikelihood(0.5, "equalized_odds", score="probability", columns="group")
    assert_prices_are_slopes([odds, elc.CovarianceThreshold(0.01, columns="age")])


def test_weights_and_regression():
    weights, y = np.linspace(0.5, 2, 400), 100 * X.sum(axis=1) + 30 * Y
    assert_prices_are_slopes([PROBABILITY], sample_weight=weights, fit_intercept=False)
    for solver in ("ipopt", "clarabel"):
        assert_prices_are_slopes([MARGIN], solver, y=y, loss="squared")
        assert_prices_are_slopes([elc.CovarianceThreshold(3.0)], solver, y=y, loss="squared")


@pytest.mark.parametrize("solver", ["ipopt", "clarabel"])
def test_a_coefficient_held_by_its_bound(solver):
    result = assert_prices_are_slopes([PROBABILITY], solver, monotone={"d": -1})
    assert -1e-6 < result.coef["d"] <= 0


def test_l1():
    assert (assert_prices_are_slopes([MARGIN], penalties=elc.L1(16)).coef.abs() < 1e-6).any()


@pytest.mark.parametrize("constraint", [MARGIN, PROBABILITY, elc.CovarianceThreshold(0.02)], ids=repr)
def test_hinge(constraint):
    assert_prices_are_slopes([constraint], loss="hinge")


def test_a_constraint_with_room_to_spare_is_free_and_an_equality_is_priceless():
    problem = elc.Problem(X, Y, sensitive_features=GROUP)
    prices = [
        problem.with_constraints(replace(MARGIN, alpha=alpha)).solve().constraints[0].price for alpha in (0, 1e-200, 1)
    ]
    assert prices == [0, 0, np.inf]


@pytest.mark.parametrize(
    ("make", "levels"),
    [
        (elc.TargetGap, (0.1, 0.15, 0.2)),
        (elc.TargetRatio, (0.8, 0.7, 0.6)),
        (lambda bound: elc.EmpiricalLikelihood(chi2.sf(bound, 1)), (50, 100, 150)),
    ],
    ids=["gap", "ratio", "test"],
)
def test_decisions_are_priced_in_the_units_of_their_bound(make, levels):
    """Decisions move in steps, so their price is an estimate."""
    X, y, group = biased(rows=5000)
    problem = elc.Problem(X, y, sensitive_features=group)
    tight, middle, loose = (problem.with_constraints(make(level)).solve() for level in levels)
    slope = (tight.objective - loose.objective) / abs(tight.constraints[0].statistic - loose.constraints[0].statistic)
    assert 2 / 3 < middle.constraints[0].price / slope < 3 / 2
