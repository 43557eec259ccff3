"""Criteria, hard decisions, certified gaps, loss budgets and fairness penalties."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import adult, biased

import elconstraint as elc
from elconstraint.fitting.certify import split

X, Y, GROUP = biased(rows=2000)


def fit(constraints, X=X, y=Y, sensitive_features=GROUP, solver="auto", **more):
    return elc.Problem(X, y, sensitive_features=sensitive_features, constraints=constraints, **more).solve(solver)


def gap(values, groups):
    return np.ptp(pd.Series(np.asarray(values)).groupby(np.asarray(groups)).mean())


@pytest.mark.parametrize(
    ("criterion", "labels"), [("equal_opportunity", [1]), ("predictive_equality", [0]), ("equalized_odds", [0, 1])]
)
def test_a_criterion_is_the_test_within_its_own_rows(criterion, labels):
    scores = fit(elc.EmpiricalLikelihood(0.2, criterion)).predict_proba(X)[:, 1]
    statistic = sum(elc.covariance_test(scores[label == Y], GROUP[label == Y]).statistic for label in labels)
    assert statistic == pytest.approx(stats.chi2.isf(0.2, len(labels)))


def test_intersections_and_splines_see_what_columns_alone_miss():
    rng = np.random.default_rng(0)
    a, b, age = rng.integers(0, 2, 2000), rng.integers(0, 2, 2000), rng.uniform(-1, 1, 2000)
    features = rng.normal(size=(2000, 9)) + np.outer(a ^ b, np.eye(9)[0]) + np.outer(3 * age**2, np.eye(9)[1])
    y, table = (features.sum(axis=1) + rng.logistic(size=2000) > 1.5, pd.DataFrame({"a": a, "b": b, "age": age}))
    plain = fit(elc.EmpiricalLikelihood(), features, y, table)
    both = [
        elc.EmpiricalLikelihood(columns=["a", "b"], intersect=True),
        elc.EmpiricalLikelihood(columns="age", spline=True),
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


def true_gap(result):
    """The groups of `biased` are normal with known means, so a linear model's selection rates are known too."""
    theta, half = result.coef.to_numpy(), np.linspace(0.6, 0, len(result.coef))
    return abs(
        np.diff(stats.norm.cdf((np.array([-1, 1]) * (half @ theta) + result.intercept) / np.linalg.norm(theta)))[0]
    )


def test_a_certified_gap_holds_on_the_population_and_is_not_vacuous():
    results = [fit(elc.CertifiedGap(0.15), *biased(seed, rows=4000)) for seed in range(25)]
    gaps = np.array([true_gap(result) for result in results if result.ok])
    assert len(gaps) >= 22 and (gaps > 0.15).sum() <= 3 and np.median(gaps) > 0.07


def test_the_rows_set_aside_do_not_shape_the_candidates():
    constraint = elc.CertifiedGap(0.2)
    problem = elc.Problem(X, Y, sensitive_features=GROUP, constraints=constraint)
    (held,) = split(problem.data.population, constraint)[1].people.collect(lambda people: people.counts > 0)
    result = problem.solve()
    assert result.coef.equals(fit(constraint, y=np.where(held, 1 - Y, Y)).coef)
    assert result.constraints[0].details["gap"] == pytest.approx(gap(result.predict(X[held]), GROUP[held]))
    assert "shown to be fair" in result.summary()


@pytest.mark.parametrize("rows", [50, 300])
def test_too_few_rows_certify_nothing(rows):
    result = fit(elc.CertifiedGap(0.05), X[:rows], Y[:rows], GROUP[:rows])
    assert (result.ok, result.termination) == (False, "not_certified") and "Too few rows" in result.summary()
    with pytest.raises(elc.SolveError):
        result.predict(X)


@pytest.mark.parametrize("more", [{"criterion": "equalized_odds"}, {"score": "probability"}])
def test_certified_gaps_of_other_kinds(more):
    (X, y, group), (X_new, y_new, group_new) = biased(0, rows=20_000), biased(1, rows=200_000)
    result = fit(elc.CertifiedGap(0.1, **more), X, y, group, sample_weight=np.arange(20_000) % 2 + 1)
    if "score" in more:
        found = gap(result.predict_proba(X_new)[:, 1], group_new)
    else:
        found = max(gap(result.predict(X_new)[y_new == label], group_new[y_new == label]) for label in (0, 1))
    assert 0.04 < found < 0.1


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
        (lambda: elc.EmpiricalLikelihood(1, score="decision"), "exactly equal"),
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


def test_a_table_of_counts_is_split_by_person():
    X, y, group = biased(rows=20_000)
    cells = pd.DataFrame(X.round()).assign(y=y, group=group).value_counts().reset_index()
    result = fit(elc.CertifiedGap(0.1), cells, "y", "group", sample_weight="count", weight_type="frequency")
    assert result.ok and result.constraints[0].details["rows_set_aside"] == pytest.approx(10_000, abs=250)
    assert gap(result.predict(pd.DataFrame(X.round())), group) < 0.1
