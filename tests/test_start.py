"""The start's stages, and the Newton steps that they are made of, against other solvers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn.linear_model import LogisticRegression
from support import biased, shared_table

import elconstraint as elc
from elconstraint.data.matrix import Matrix
from elconstraint.program import start

PROBABILITIES = elc.EmpiricalLikelihood(score="probability")


def stages(result):
    return {step.stage: step for step in result.trace}


@pytest.fixture
def rows_multiplied(monkeypatch):
    """The rows that each X'WX and each product v'X has read."""
    read = {"gram": [], "left_times": []}
    for name, rows in read.items():

        def counted(matrix, *arguments, rows=rows, method=getattr(Matrix, name)):  # noqa: B008
            rows.append(matrix.rows)
            return method(matrix, *arguments)

        monkeypatch.setattr(Matrix, name, counted)
    return read


@pytest.mark.parametrize("score", ["margin", "probability", "decision"])
@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_the_descent_leaves_ipopt_one_short_run(score, criterion):
    X, y, group = biased(rows=5000, width=8)
    result = elc.Problem(X, y, sensitive_features=group, constraints=elc.EmpiricalLikelihood(0.3, criterion, score))
    result = result.solve("ipopt")
    assert result.ok and result.constraints[0].active and result.iterations <= 2
    assert [step.stage for step in result.trace][-2:] == ["descent", "warm start"]


def test_a_sample_takes_the_long_steps_and_lends_its_hessian(rows_multiplied):
    X, y, group = biased(rows=250_000, width=40)
    result = elc.Problem(X, y, sensitive_features=group, constraints=PROBABILITIES).solve()
    assert result.ok and (result.solver, result.trace[0].stage) == ("newton", "sample")
    assert sum(rows_multiplied["gram"]) < len(y) and sum(rows_multiplied["left_times"]) < 7.5 * len(y)


def test_a_sample_takes_the_long_steps_of_a_calibration_too(rows_multiplied):
    X, y, group = biased(rows=250_000, width=40)
    result = elc.Problem(X, y, sensitive_features=group).solve()
    assert result.ok and sum(rows_multiplied["gram"]) < len(y) and sum(rows_multiplied["left_times"]) < 13 * len(y)
    assert 0.05 <= elc.covariance_test(result.predict(X).astype(float), group).p_value < 0.2


@pytest.mark.parametrize("first", [0.1, 1e-12])
def test_a_path_goes_on_from_its_neighbour_to_the_same_optimum(rows_multiplied, first):
    X, y, group = biased(rows=20_000, width=16)
    problem = elc.Problem(X, y, sensitive_features=group, constraints=PROBABILITIES)
    neighbour = problem.with_constraints(elc.EmpiricalLikelihood(first, score="probability")).solve()
    rows_multiplied["left_times"].clear()
    warm = problem.solve(start=neighbour)
    assert first < 0.1 or len(rows_multiplied["left_times"]) == warm.iterations  # none at the start
    assert warm.ok and warm.objective == pytest.approx(problem.solve("slsqp").objective, abs=1e-7)


def test_single_precision_features_give_the_same_answer():
    X, y, group = biased(rows=110_000, width=8)
    X = (X + 20 + 50 * X[:, :1]).astype(np.float32)  # off centre and nearly collinear
    single, double = (
        elc.Problem(each, y, sensitive_features=group, constraints=PROBABILITIES) for each in (X, X.astype(float))
    )
    ours = single.solve()
    assert (ours.ok, ours.solver) == (True, "newton")
    assert ours.objective == pytest.approx(double.solve("ipopt").objective, abs=1e-8)


def test_the_order_of_many_rows_does_not_matter():
    X, y, group = biased(rows=120_000, width=6)
    order = np.lexsort([y, group])
    decisions = [
        elc.Problem(X[at], y[at], sensitive_features=group[at]).solve().predict(X) for at in (slice(None), order)
    ]
    assert np.mean(decisions[0] != decisions[1]) < 0.002


@pytest.mark.parametrize("without", [None, "rescaling", "reweighting"])
def test_heavy_tails_at_a_tiny_level_need_wald_steps_and_reweighting(monkeypatch, without):
    """The answer at a stricter level passes this one, so an objective above it is a poor local optimum."""
    table = shared_table("crime.csv").drop(columns="state_fips")
    problem = elc.Problem(table, "ViolentCrimesPerPop", sensitive_features="racepctblack", loss="squared")
    stricter = problem.with_constraints(elc.EmpiricalLikelihood(1e-70)).solve()
    if without == "rescaling":
        monkeypatch.setattr(start, "RESCALINGS", 1)
    if without == "reweighting":
        monkeypatch.setattr(start, "reweighted", lambda program, state, deadline: (state, 0))
    result = problem.with_constraints(elc.EmpiricalLikelihood(1e-110)).solve()
    assert {"Wald", "reweighting"} <= set(stages(result))
    assert (result.objective < stricter.objective and result.iterations < 10) == (without is None)


def test_a_second_solve_repeats_the_first():
    X, y, group = biased(rows=3000)
    problem = elc.Problem(X, y, sensitive_features=group)
    assert np.array_equal(problem.solve().coef, problem.solve().coef)


@pytest.mark.parametrize("l2", [0, 1])
def test_l1_agrees_with_clarabel_on_collinear_categories(l2):
    X, y, group = biased(rows=800, width=12)
    table = pd.DataFrame(X).assign(**{k: np.random.default_rng(ord(k)).choice(list("abcdefg"), 800) for k in "uv"})
    threshold = elc.CovarianceThreshold(0.02)
    problem = elc.Problem(table, y, sensitive_features=group, constraints=threshold, penalties=[elc.L1(4)], l2=l2)
    ours, theirs = problem.solve(), problem.solve("clarabel")
    assert ours.solver == "newton" and ours.objective == pytest.approx(theirs.objective, abs=1e-7)
    assert (ours.coef == 0).sum() >= (theirs.coef.abs() < 1e-6).sum() >= 5


@pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")
@pytest.mark.parametrize("score", ["probability", "decision"])
def test_a_lasso_that_leaves_nothing_is_the_answer(score):
    X, y, group = biased()
    constraint = elc.EmpiricalLikelihood(score=score)
    result = elc.Problem(X, y, sensitive_features=group, constraints=constraint, penalties=[elc.L1(1e4)]).solve()
    assert result.termination == "optimal" and not result.coef.any()
    assert result.predict_proba(X)[:, 1] == pytest.approx(y.mean())


def test_a_threshold_on_many_rows_converges():
    X, y, group = biased(rows=350_000, width=10)
    result = elc.Problem(X, y, sensitive_features=group, constraints=elc.CovarianceThreshold(0.1)).solve("newton")
    assert result.ok and result.iterations < 8
    assert np.cov(group, result.decision_function(X), ddof=0)[0, 1] == pytest.approx(0.1, abs=1e-8)


def test_bounds_agree_with_bounded_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30)) + rng.normal(size=(400, 1))
    y = X @ rng.normal(size=30) + rng.normal(size=400)
    rising = {f"x{j}": 1 for j in range(30)}
    result = elc.Problem(X, y, loss="squared", l2=0, monotone=rising, constraints=[]).solve("newton")
    known = lsq_linear(np.c_[X, np.ones(400)], y, (np.append(np.zeros(30), -np.inf), np.inf), method="bvls").x
    assert result.coef.to_numpy() == pytest.approx(known[:-1], abs=1e-6)
    assert np.array_equal(result.coef == 0, known[:-1] == 0)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_very_wide_data_form_no_hessian(rows_multiplied, fit_intercept):
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(sparse.random_array((8000, 6000), density=0.003, rng=rng) > 0, dtype=float)
    y = X @ rng.normal(size=6000) * 0.4 + rng.logistic(size=8000) > 0
    problem = elc.Problem(X, y, sensitive_features=y ^ (rng.random(8000) < 0.4), fit_intercept=fit_intercept)
    free = problem.with_constraints([]).solve()
    known = LogisticRegression(tol=1e-10, max_iter=1000, fit_intercept=fit_intercept).fit(X, y)
    assert free.predict_proba(X) == pytest.approx(known.predict_proba(X), abs=2e-3)
    fair = problem.solve()
    assert fair.ok and fair.constraints[0].active and "newton" in fair.summary() and not rows_multiplied["gram"]
    with pytest.raises(elc.InputError, match="at most 5,000.*newton"):
        problem.solve("ipopt")


def test_wide_data_give_ipopts_answer():
    X, y, group = biased(rows=3000)
    X = np.c_[X, np.random.default_rng(1).normal(size=(3000, 420)).cumsum(axis=1)]
    problem = elc.Problem(X, y, sensitive_features=group, constraints=PROBABILITIES)
    ours, theirs = problem.solve(), problem.solve("ipopt")
    assert ours.solver == "newton" and ours.objective == pytest.approx(theirs.objective, abs=1e-8)
    assert ours.constraints[0].price == pytest.approx(theirs.constraints[0].price, rel=1e-2)


def test_ipopt_takes_over_where_the_newton_steps_fail(monkeypatch):
    monkeypatch.setattr("elconstraint.fitting.fitter.MANY_ROWS", 0)
    monkeypatch.setattr("elconstraint.solvers.newton.DEFAULTS", {"max_iter": 1, "tol": 1e-8})
    X, y, group = biased()
    result = elc.Problem(X, y, sensitive_features=group, constraints=PROBABILITIES).solve()
    assert result.ok and result.solver == "ipopt" and stages(result)["newton"].note == "iteration_limit"


def test_more_groups_than_features_converge():
    rng = np.random.default_rng(0)
    group, X = rng.integers(0, 60, 12_000), rng.normal(size=(12_000, 10))
    X[:, :3] += 0.4 * rng.normal(size=(60, 3))[group]
    y = X.sum(axis=1) / 2 + rng.logistic(size=12_000) > 0
    problem = elc.Problem(X, y, sensitive_features=group.astype(str), constraints=PROBABILITIES)
    ours = problem.solve("newton")
    assert ours.ok and ours.objective == pytest.approx(problem.solve("ipopt").objective, abs=1e-8)


def test_a_hopeless_offset_is_given_up_early():
    X, y, group = biased()
    program = elc.Problem(X, y, sensitive_features=group, constraints=PROBABILITIES)._plan.one_program()[0]
    descent, trace = start.prepared(program.under(program.conditions[0].moved(np.ones(1))), None, np.inf)
    assert start.advance(descent, trace, "descent") == "failed" and descent.steps < 20
    assert program.objective(descent.state.beta) < 4 * program.constant_loss()


def test_the_time_limit_covers_the_start(rows_multiplied):
    X, y, group = biased(rows=120_000)
    result = elc.Problem(X, y, sensitive_features=group).solve(time_limit=0)
    assert result.termination == "time_limit" and sum(rows_multiplied["left_times"]) <= 2 * len(y)


@pytest.mark.parametrize("value", [1e6, 1e9])
@pytest.mark.parametrize("score", ["probability", "decision"])
def test_one_extreme_cell_costs_no_more_than_its_column(score, value):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 12_000)
    X = rng.normal(size=(12_000, 4)) + np.outer(group, [1, 1, 0, 0])
    y = X @ [0.3, 1, 1, 0.5] + rng.logistic(size=12_000) > 0.5
    rule = elc.EmpiricalLikelihood(score=score)

    def fit(X):
        return elc.Problem(X, y, sensitive_features=group, constraints=rule).solve("newton")

    assert fit(X).coef.iloc[0] < 0  # fairness turns this column round, and the extreme row will not let it
    X[np.flatnonzero(y)[3], 0] = value
    with pytest.warns(elc.DataWarning, match=rf"One cell .*'x0' \({value:.0f}\)"):
        result = fit(X)
    assert result.termination == "locally_optimal" and result.objective < fit(X[:, 1:]).objective + 2e-3


def test_heavy_tailed_counts_need_no_hessian():
    rng = np.random.default_rng(0)
    rows, columns = np.arange(8000).repeat(20), (40 * rng.pareto(0.7, 160_000)).astype(int) % 6000
    counts = sparse.csr_array((np.ceil(rng.pareto(1.1, 160_000)), (rows, columns)), shape=(8000, 6000))
    y = (counts > 0) @ rng.normal(size=6000) / 2 + rng.logistic(size=8000) > 0
    result = elc.Problem(counts, y).solve(options={"max_iter": 150})
    scaled = counts @ sparse.diags_array(1 / result.model.encoding.scales)
    peer = LogisticRegression(solver="newton-cg", tol=1e-6, max_iter=300).fit(scaled, y)
    losses = np.logaddexp(0, np.where(y, -1, 1) * peer.decision_function(scaled))
    assert result.ok and result.objective < (losses.sum() + (peer.coef_**2).sum() / 2) / len(y) + 1e-6
