"""Criteria, hard decisions, loss budgets and fairness penalties."""

from dataclasses import dataclass, make_dataclass

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import optimize, stats
from support import adult, biased

import elconstraint as elc
from elconstraint.constraints import Box
from elconstraint.solvers import Outcome

X, Y, GROUP = biased(rows=2000)


def fit(constraints, X=X, y=Y, sensitive_features=GROUP, solver="auto", **more):
    return elc.Problem(X, y, sensitive_features=sensitive_features, constraints=constraints, **more).solve(solver)


def gap(values, groups):
    return np.ptp(pd.Series(np.asarray(values)).groupby(np.asarray(groups)).mean())


@pytest.mark.parametrize(
    ("criterion", "labels"), [("equal_opportunity", [1]), ("predictive_equality", [0]), ("equalized_odds", [0, 1])]
)
def test_a_criterion_is_the_test_within_its_own_rows(criterion, labels):
    scores = fit(elc.EmpiricalLikelihood(0.2, criterion, "probability")).predict_proba(X)[:, 1]
    statistic = sum(elc.covariance_test(scores[label == Y], GROUP[label == Y]).statistic for label in labels)
    assert statistic == pytest.approx(stats.chi2.isf(0.2, len(labels)))


def test_intersections_and_splines_see_what_columns_alone_miss():
    rng = np.random.default_rng(0)
    a, b, age = rng.integers(0, 2, 2000), rng.integers(0, 2, 2000), rng.uniform(-1, 1, 2000)
    features = rng.normal(size=(2000, 9)) + np.outer(a ^ b, np.eye(9)[0]) + np.outer(3 * age**2, np.eye(9)[1])
    y, table = (features.sum(axis=1) + rng.logistic(size=2000) > 1.5, pd.DataFrame({"a": a, "b": b, "age": age}))
    plain = fit(elc.EmpiricalLikelihood(score="probability"), features, y, table)
    both = [
        elc.EmpiricalLikelihood(score="probability", columns=["a", "b"], intersect=True),
        elc.EmpiricalLikelihood(score="probability", columns="age", spline=True),
    ]
    careful = fit(both, features, y, table)
    assert [each.df for each in careful.constraints] == [3, 4]
    for hidden in (a ^ b, np.abs(age) > 0.5):
        assert (
            gap(careful.predict_proba(features)[:, 1], hidden)
            < 0.05
            < 0.08
            < gap(plain.predict_proba(features)[:, 1], hidden)
        )


@pytest.mark.parametrize("solver", ["ipopt", "slsqp", "clarabel"])
@pytest.mark.parametrize(("alpha", "threshold"), [(0.05, 0.5), (0.8, 0.5), (0.3, 0.7)])
def test_hard_decisions_pass_the_test(alpha, threshold, solver):
    rows = slice(500)
    result = fit(
        elc.EmpiricalLikelihood(alpha, score="decision"),
        X[rows],
        Y[rows],
        GROUP[rows],
        solver,
        decision_threshold=threshold,
    )
    decisions = result.predict(X[rows])
    assert np.array_equal(decisions, result.predict_proba(X[rows])[:, 1] > threshold)
    assert elc.covariance_test(decisions, GROUP[rows]).p_value >= alpha
    assert Y[rows][decisions == 1].mean() > Y[rows].mean() + 0.1


def test_a_threshold_on_hard_decisions():
    decisions = fit(elc.CovarianceThreshold(0.02, score="decision")).predict(X)
    assert 0.015 < np.cov(decisions, GROUP, ddof=0)[0, 1] <= 0.02


def test_adult_decisions_and_opportunity():
    X, y, X_test, y_test = adult()
    predicted = fit(elc.EmpiricalLikelihood(score="decision"), X, y, "sex").predict(X_test)
    assert gap(predicted == ">50K", X_test.sex) <= 0.015 and (predicted == y_test).mean() >= 0.825
    predicted, earners = (
        fit(elc.EmpiricalLikelihood(criterion="equal_opportunity"), X, y, "sex").predict(X_test),
        y_test == ">50K",
    )
    assert gap(predicted[earners] == ">50K", X_test.sex[earners]) <= 0.04 and (predicted == y_test).mean() >= 0.845


def test_a_loss_budget_buys_the_least_covariance():
    best, result = fit([], l2=0), fit(elc.LossBudget(0.1), l2=0)
    ones = np.column_stack([X, np.ones(len(X))])
    direct = optimize.minimize(
        lambda beta: np.cov(GROUP, ones @ beta, ddof=0)[0, 1],
        np.append(best.coef, best.intercept),
        constraints={
            "type": "ineq",
            "fun": lambda b: 1.1 * best.loss - np.logaddexp(0, (1 - 2 * Y) * (ones @ b)).mean(),
        },
        tol=1e-12,
    )
    assert result.loss <= 1.1 * best.loss and result.constraints[0].covariance[0] == pytest.approx(direct.fun, abs=1e-5)
    assert fit(elc.LossBudget(5)).constraints[0].covariance[0] == pytest.approx(0, abs=1e-9)
    assert fit(elc.LossBudget(0), l2=0).loss == pytest.approx(best.loss)


@pytest.mark.parametrize("solver", ["ipopt", "clarabel"])
@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("kind", [elc.IndividualPenalty, elc.GroupPenalty])
def test_berks_penalties_against_the_matrix_of_pairs(kind, loss, solver):
    X, y, group = biased(rows=120)
    y = y if loss == "logistic" else 3 * X.sum(axis=1) + np.sin(np.arange(120))
    one, other = group == 0, group == 1
    apart = y[one][:, None] - y[other]
    alike = apart == 0 if loss == "logistic" else np.exp(-((apart / y.std()) ** 2))

    def objective(beta):
        z = X @ beta[:-1] + beta[-1]
        pairs = z[one][:, None] - z[other]
        penalty = np.mean(alike * pairs**2) if kind is elc.IndividualPenalty else np.mean(alike * pairs) ** 2
        return np.mean(np.logaddexp(0, (1 - 2 * y) * z) if loss == "logistic" else (z - y) ** 2) + 2 * penalty

    result = fit(None, X, y, group, solver, penalties=kind(2), loss=loss, l2=0)
    assert result.objective == pytest.approx(objective(np.append(result.coef, result.intercept)), rel=1e-9)
    assert result.objective == pytest.approx(optimize.minimize(objective, np.zeros(5)).fun, rel=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: elc.EmpiricalLikelihood(5), "alpha must be"),
        (lambda: elc.EmpiricalLikelihood(criterion="equalised_odds"), "Did you mean 'equalized_odds'"),
        (lambda: elc.CovarianceThreshold(0, score="decision"), "exactly equal"),
        (lambda: elc.CovarianceThreshold(-1), "c must be"),
        (lambda: fit(elc.CertifiedGap(0.1), sensitive_features=X[:, 0]), "compares 2 to 12 groups"),
        (lambda: fit([elc.CertifiedGap(0.1), elc.LossBudget(0.1)]), "only one of them"),
        (lambda: fit(elc.EmpiricalLikelihood(intersect=True)), "at least two"),
        (lambda: fit([], sensitive_features=X[:, 0], penalties=elc.GroupPenalty()), "into groups"),
        (
            lambda: elc.Problem(X, Y, sensitive_features=GROUP, constraints=elc.LossBudget(1)).to_pyomo(),
            "series of fits",
        ),
    ],
)
def test_impossible_declarations_give_the_reason(call, cause):
    with pytest.raises(elc.InputError, match=cause):
        call()


@dataclass(frozen=True, repr=False)
class AtMost(elc.Constraint):
    """A one-sided threshold, as a user would write it."""

    c: float
    criterion: str = "demographic_parity"
    score: str = "margin"

    def condition(self, moments, score):
        width = sum(len(moment.names) for moment in moments)
        return Box(moments, score, np.full(width, -np.inf), np.full(width, self.c))


def test_a_users_own_constraint_is_met_and_checked(monkeypatch):
    assert np.cov(GROUP, fit(AtMost(0.1)).decision_function(X), ddof=0)[0, 1] == pytest.approx(0.1)
    free = fit([]).model.beta
    monkeypatch.setattr("elconstraint.solvers._registered", {})
    elc.register_solver("deaf", lambda program, request: Outcome(free, "optimal"))
    result = fit(AtMost(0.1), solver="deaf")
    assert (result.ok, result.feasible, result.termination) == (False, False, "failed")


@pytest.mark.parametrize("solver", ["ipopt", "newton", "slsqp", "clarabel"])
@pytest.mark.parametrize("score", ["margin", "probability", "decision"])
def test_a_box_may_have_one_side(score, solver):
    result = fit(AtMost(0.02, score=score), solver=solver)
    scores = {"margin": result.decision_function(X), "probability": result.predict_proba(X)[:, 1]}
    found = np.cov(GROUP, scores.get(score, result.predict(X)), ddof=0)[0, 1]
    assert (0.017 if score == "decision" else 0.01999) <= found <= 0.02001 and result.constraints[0].price > 0


def test_an_unfinished_subclass_is_told_what_it_lacks():
    bare = make_dataclass("Bare", ["c"], bases=(elc.Constraint,), frozen=True)
    with pytest.raises(elc.InputError, match="fields `criterion` and `score`"):
        bare(0.1)
    idle = make_dataclass("Idle", ["c", "criterion", "score"], bases=(elc.Constraint,), frozen=True)
    with pytest.raises(elc.InputError, match="define the method `condition`"):
        fit(idle(0.1, "demographic_parity", "margin"))


def test_more_starts_report_their_spread():
    problem = elc.Problem(X, Y, sensitive_features=GROUP, constraints=elc.EmpiricalLikelihood(score="margin"))
    one, several = problem.solve(), problem.solve(starts=4)
    assert several.objective <= one.objective + 1e-12 and several.coef.equals(problem.solve(starts=4).coef)
    assert "Of 4 starts, 4 were solved" in " ".join(several.notes)
    with pytest.raises(elc.InputError, match="no certificate"):
        problem.with_constraints(elc.CertifiedGap(0.2)).solve(starts=2)


def test_an_edited_model_that_is_no_longer_monotone_is_not_ok():
    problem = elc.Problem(X, Y, monotone={"x0": -1})
    model = problem.to_pyomo(vectorized=True)
    model.theta["x0"].setub(None)
    pyo.SolverFactory("elconstraint").solve(model)
    result = problem.result_from(model)
    assert not result.ok and "monotone" in result.message


@pytest.mark.parametrize("score", ["probability", "decision"])
def test_a_counted_row_outside_the_criterion_may_outweigh_all_inside_it(score):
    counts = np.where(np.arange(len(Y)) == np.argmin(Y), 2 * len(Y), 1)
    rule, rows = elc.EmpiricalLikelihood(0.5, "equal_opportunity", score), np.arange(len(Y)).repeat(counts)
    counted = fit(rule, sample_weight=counts, weight_type="frequency")
    assert counted.objective == pytest.approx(fit(rule, X[rows], Y[rows], GROUP[rows]).objective, rel=1e-4)
