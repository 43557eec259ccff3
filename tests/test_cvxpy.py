import itertools
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import chi2
from sklearn.svm import LinearSVC
from support import biased, reference_problems

import elconstraint as elc
import elconstraint.cvxpy as elx
from elconstraint.cvxpy.approximation import Approximation
from elconstraint.cvxpy.convex import TIME_OPTIONS, ConvexSolver
from elconstraint.cvxpy.sequence import ConvexSequence

X, Y, GROUP = biased(rows=400)
TWO = np.column_stack([GROUP, X[:, 3] + X[::-1, 0]])
FAIR = elc.EmpiricalLikelihood(0.05, score="margin")


def logistic(X, y):
    theta = cp.Variable(X.shape[1])
    z = X @ theta + cp.Variable()
    return theta, z, cp.sum(cp.logistic(cp.multiply(1 - 2 * y, z))) / len(y)


def test_a_hand_written_model_reaches_the_known_optima():
    for name, arguments, known in reference_problems():
        features = pd.get_dummies(arguments["X"], drop_first=True, dtype=float)
        _, z, loss = logistic(
            (features / features.std()).to_numpy(), (arguments["y"] == arguments["pos_label"]).to_numpy()
        )
        constraints = [
            c for each in arguments["constraints"] for c in elx.constrain(z, arguments["sensitive_features"], each)
        ]
        problem = cp.Problem(cp.Minimize(loss), constraints)
        assert problem.solve(method="elconstraint", solver="CLARABEL") == pytest.approx(known["loss"], abs=1e-6), name
        assert all(constraint.value(1e-6) for constraint in constraints), name


def test_a_plain_solve_is_right_or_refuses():
    _, z, loss = logistic(X, Y)
    with pytest.raises(cp.DCPError, match='method="elconstraint"'):
        cp.Problem(cp.Minimize(loss), elx.constrain(z, GROUP, FAIR)).solve()
    cp.Problem(cp.Minimize(loss), elx.constrain(z, GROUP, elc.CovarianceThreshold(0.02))).solve()
    assert np.cov(GROUP, z.value, ddof=0)[0, 1] == pytest.approx(0.02, abs=1e-6)


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_linear_programming_solvers_work_with_several_columns(score):
    sensitive = TWO
    theta = cp.Variable(4)
    z = X @ theta + cp.Variable()
    gain = cp.Maximize(-cp.sum(cp.pos(1 - cp.multiply(2 * Y - 1, z))) - cp.norm1(theta))
    problem = cp.Problem(gain, elx.constrain(z, sensitive, elc.EmpiricalLikelihood(0.05, score=score)))
    values = [problem.solve(method="elconstraint", solver=solver) for solver in ("CLARABEL", "SCIPY")]
    assert values[0] == pytest.approx(values[1], rel=1e-3) and problem.status == cp.OPTIMAL
    scores = z.value if score == "margin" else 1 / (1 + np.exp(-z.value))
    assert 0.05 - 1e-6 <= elc.covariance_test(scores, sensitive).p_value < 0.052


def test_the_users_constraints_hold_and_have_duals():
    theta, z, loss = logistic(X, Y)
    floor = theta[1] >= 0.5
    problem = cp.Problem(cp.Minimize(loss), [floor, *elx.constrain(z, GROUP, FAIR)])
    problem.solve(method="elconstraint")
    assert theta.value[1] == pytest.approx(0.5, abs=1e-5) and floor.dual_value > 0
    assert elc.covariance_test(z.value, GROUP).p_value == pytest.approx(0.05, abs=1e-4)


def test_infeasible_and_limited_problems_say_so():
    theta, z, loss = logistic(X, Y)
    problem = cp.Problem(cp.Minimize(loss), [theta == 1, *elx.constrain(z, GROUP, FAIR)])
    with pytest.warns(UserWarning, match="inaccurate"):
        assert problem.solve(method="elconstraint") == np.inf
    assert problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE) and theta.value is None
    problem = cp.Problem(cp.Minimize(loss), elx.constrain(z, GROUP, FAIR))
    with pytest.warns(UserWarning, match="user_limit"):
        problem.solve(method="elconstraint", max_solves=2)
    assert problem.status == cp.USER_LIMIT
    theta.value = None
    with pytest.warns(UserWarning, match="no feasible point"):
        problem.solve(method="elconstraint", max_solves=1)
    assert problem.status == cp.USER_LIMIT and theta.value is None  # and not the unfair optimum


def test_to_cvxpy_and_back():
    problem = elc.Problem(X * [1, 1e4, 1, 1] + [0, 0, 500, 0], Y, sensitive_features=GROUP)
    model, expected = problem.to_cvxpy(), problem.solve()
    assert problem.result_from(model).termination == "unsolved"
    model.solve(method="elconstraint")
    assert model.var_dict["theta"].value == pytest.approx(expected.coef.to_numpy(), rel=2e-3)
    assert problem.result_from(model).loss == pytest.approx(expected.loss, abs=1e-5)


def test_hinge_and_l1():
    signs = np.sign(X)  # two-valued, so that the penalties' scale is known to be 2
    hinge = elc.Problem(signs, Y, loss="hinge", fit_intercept=False).solve()
    peer = LinearSVC(loss="hinge", C=0.25, fit_intercept=False, tol=1e-9, max_iter=10**6).fit(signs, Y)
    assert hinge.solver == "clarabel" and hinge.coef.to_numpy() == pytest.approx(peer.coef_[0], abs=1e-4)
    noise = np.random.default_rng(1).normal(size=(400, 6))
    fair = elc.Problem(
        np.hstack([X, noise]), Y, sensitive_features=GROUP, constraints=FAIR, loss="hinge", penalties=elc.L1(30), l2=0
    )
    result = fair.solve()
    assert result.ok and result.constraints[0].active and (result.coef.abs() < 1e-6).sum() >= 4
    with pytest.raises(elc.InputError, match="smooth"):
        fair.solve("ipopt")
    with pytest.raises(elc.InputError, match="no probabilities"):
        hinge.predict_proba(signs)


def test_memory_is_linear_in_the_rows():
    peaks = []
    for rows in (500, 500, 5000):
        X, y, group = biased(rows=rows)
        tracemalloc.start()
        assert elc.Problem(X, y, sensitive_features=group).solve("clarabel").ok
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 13 * peaks[1]


@pytest.mark.parametrize("level", [200, 30, 0])
def test_a_saturated_sigmoid_is_an_error_that_names_the_score(level):
    fitted = X @ cp.Variable(4) + cp.Variable()
    loss = cp.Minimize(cp.sum_squares(fitted - (level + (10 if level else 1000) * X.sum(axis=1))))
    with pytest.raises(elc.InputError, match="score='margin'"):
        cp.Problem(loss, elx.constrain(fitted, GROUP, elc.EmpiricalLikelihood())).solve(method="elconstraint")


@pytest.mark.parametrize("seed", range(4))
def test_integer_points_claim_only_what_is_proved(seed):
    X, y, group = biased(seed, rows=60, width=3)
    points = cp.Variable(3, integer=True)
    z = X @ points / 3
    hinge = cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(2 * y - 1, z))))
    problem = cp.Problem(hinge, [points <= 3, points >= -3, *elx.constrain(z, group, FAIR)])
    with pytest.warns(UserWarning, match="The optimum lies between"):
        value = problem.solve(method="elconstraint", solver="SCIPY")
    assert problem.status == cp.OPTIMAL_INACCURATE and not problem.solver_stats.extra_stats["proved"]
    assert elc.covariance_test(z.value, group).p_value >= 0.05 - 1e-6
    margins = [X @ each / 3 for each in itertools.product(range(-3, 4), repeat=3)]
    margins.sort(key=lambda z: np.maximum(1 - (2 * y - 1) * z, 0).sum())
    best = next(z for z in margins if not z.any() or elc.covariance_test(z, group).p_value >= 0.05)
    assert problem.solver_stats.extra_stats["bound"] <= np.maximum(1 - (2 * y - 1) * best, 0).sum() <= value + 1e-9

    slack = cp.Problem(hinge, [points <= 3, points >= -3, *elx.constrain(z, group, elc.EmpiricalLikelihood(1e-30))])
    slack.solve(method="elconstraint", solver="SCIPY")
    assert slack.status == cp.OPTIMAL and slack.solver_stats.extra_stats["proved"]


def test_a_feasible_start_is_never_lost():
    theta = cp.Variable(4)
    z = X @ theta
    problem = cp.Problem(cp.Maximize((Y - 0.5) @ z), [cp.norm2(theta) <= 1, *elx.constrain(z, TWO, FAIR)])
    best = problem.solve(method="elconstraint")
    theta.value = start = 0.9 * theta.value
    for limit in ({"max_solves": 1}, {"time_limit": 0}, {"max_iter": 1}):
        with pytest.warns(UserWarning, match="may be your start"):
            assert problem.solve(method="elconstraint", solver="CLARABEL", **limit) == pytest.approx(0.9 * best)
        assert problem.status == cp.USER_LIMIT and theta.value == pytest.approx(start)
    assert problem.solve(method="elconstraint") == pytest.approx(best) and problem.status == cp.OPTIMAL


def test_a_start_in_the_better_half_of_the_cone_is_followed():
    X, _, group = biased(4, rows=100, width=2)
    theta, gain = cp.Variable(2), np.array([-0.65, -0.175])
    rules = [theta <= [2.9, 0.2], theta >= [-1.8, -1.1], *elx.constrain(X @ theta, group, FAIR)]
    problem = cp.Problem(cp.Maximize(gain @ theta), rules)
    unaided = problem.solve(method="elconstraint")
    theta.value = start = np.array([0.1, -0.95])
    assert all(rule.value() for rule in rules) and gain @ start > unaided
    assert problem.solve(method="elconstraint") > gain @ start + 0.04 and problem.status == cp.OPTIMAL


@pytest.mark.parametrize("score", ["margin", "probability"])
@pytest.mark.parametrize(("sense", "solver"), [(1, "CLARABEL"), (-1, "CLARABEL"), (1, "OSQP")])
def test_the_dual_value_is_the_slope_in_the_bound(score, sense, solver):
    z, alpha = X @ cp.Variable(4) + cp.Variable(), cp.Parameter()
    loss = cp.sum_squares(z - (4 * Y - 2))
    (fair,) = elx.constrain(z, TWO, elc.EmpiricalLikelihood(alpha, score=score))
    problem = cp.Problem(cp.Minimize(loss) if sense > 0 else cp.Maximize(-loss), [fair])
    assert problem.parameters() == [alpha] and fair.dual_value is None
    with pytest.raises(cp.error.ParameterError):
        problem.solve(method="elconstraint")
    values = []
    for bound in (5.8, 6.2, 6):
        alpha.value = chi2.sf(bound, 2)
        values.append(sense * problem.solve(method="elconstraint", solver=solver))
    assert fair.dual_value == pytest.approx((values[0] - values[1]) / 0.4, rel=0.01)
    alpha.value = 0
    problem.solve(method="elconstraint", solver=solver)
    assert fair.dual_value == 0
    with pytest.raises(elc.InputError, match="Parameter"):
        elx.constrain(z, TWO, elc.EmpiricalLikelihood(cp.Variable()))


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_a_threshold_takes_a_parameter_and_has_a_price(score):
    _, z, loss = logistic(X, Y)
    c = cp.Parameter(nonneg=True)
    (fair,) = elx.constrain(z, TWO, elc.CovarianceThreshold(c, score=score))
    problem = cp.Problem(cp.Minimize(loss), [fair])
    assert problem.is_dcp(dpp=True) == (score == "margin")
    method, values = None if score == "margin" else "elconstraint", []
    for c.value in (0.019, 0.021, 0.02):
        values.append(problem.solve(method=method))
    (plain,) = elx.constrain(z, TWO, elc.CovarianceThreshold(0.02, score=score))
    assert cp.Problem(cp.Minimize(loss), [plain]).solve(method=method) == pytest.approx(values[2])
    slope = (values[0] - values[1]) / 0.002
    assert [np.sum(fair.dual_value), np.sum(plain.dual_value)] == pytest.approx([slope, slope], rel=0.01)


def test_a_vector_parameter_holds_a_threshold_for_each_column():
    _, z, loss = logistic(X, Y)
    c = cp.Parameter(2, value=[0.01, 0.05])
    cp.Problem(cp.Minimize(loss), elx.constrain(z, TWO, elc.CovarianceThreshold(c))).solve()
    assert np.cov(z.value, TWO.T, ddof=0)[0, 1:] == pytest.approx(c.value, abs=1e-6)


def test_cvxpys_own_keywords_and_solver_objects(capsys):
    class Mine(cp.reductions.solvers.conic_solvers.clarabel_conif.CLARABEL):
        def name(self):
            return "MINE"

    _, z, loss = logistic(X, Y)
    problem = cp.Problem(cp.Minimize(loss), elx.constrain(z, GROUP, FAIR))
    expected = problem.solve("clarabel", method="elconstraint")
    usual = {"gp": False, "qcp": False, "requires_grad": False, "bibtex": False, "warm_start": False}
    for keywords in (usual, {"ignore_dpp": True, "canon_backend": "SCIPY"}, {"solver_path": ["SCIPY", "CLARABEL"]}):
        assert problem.solve(method="elconstraint", **keywords) == pytest.approx(expected)
    assert problem.solve(method="elconstraint", solver=Mine()) == pytest.approx(expected)
    assert problem.solver_stats.solver_name == "MINE" and not capsys.readouterr().out
    with pytest.raises(elc.InputError, match="qcp=True"):
        problem.solve(method="elconstraint", qcp=True)
    if hasattr(cp.error, "DNLPError"):
        with pytest.raises(cp.error.DNLPError, match='method="elconstraint"'):
            problem.solve(nlp=True)


@pytest.mark.parametrize("solver", sorted({*cp.installed_solvers()} & {*TIME_OPTIONS}))
def test_the_time_limit_reaches_each_solver(solver, monkeypatch):
    """A solver refuses an option that it does not know, so a wrong name would fail here."""
    chain, given = cp.reductions.solvers.solving_chain.SolvingChain, []
    run = chain.solve_via_data
    monkeypatch.setattr(chain, "solve_via_data", lambda *args: given.append(repr(args[-1])) or run(*args))
    theta = cp.Variable(4)
    z = X[:60] @ theta
    loss = cp.Minimize(cp.sum_squares(z - Y[:60]) if solver == "OSQP" else cp.norm1(z - Y[:60]))
    problem = cp.Problem(loss, elx.constrain(z, GROUP[:60], elc.CovarianceThreshold(0.02)))
    expected, theta.value = problem.solve("CLARABEL"), None
    found = problem.solve(method="elconstraint", solver=solver, time_limit=60)
    assert found == pytest.approx(expected, rel=1e-3)
    assert TIME_OPTIONS[solver][-1] in given[-1]


@pytest.mark.parametrize("score", ["margin", "probability"])
@pytest.mark.parametrize("reference", [False, True])
def test_a_matrix_of_margins_gets_one_joint_test(score, reference):
    labels = np.digitize(X[:, 0] + X[:, 1] + np.random.default_rng(0).logistic(size=400), [-1, 1])
    theta = cp.Variable((5, 3 - reference))
    given = np.column_stack([X, np.ones(400)]) @ theta
    z = cp.hstack([np.zeros((400, 1)), given]) if reference else given
    loss = cp.sum(cp.log_sum_exp(z, axis=1)) - cp.sum(cp.multiply(np.eye(3)[labels], z))
    loss += cp.sum_squares(theta) / 2  # without a reference class, the loss alone has no single optimum
    problem = cp.Problem(cp.Minimize(loss), elx.constrain(given, TWO, elc.EmpiricalLikelihood(0.1, score=score)))
    problem.solve(method="elconstraint", solver="CLARABEL", canon_backend="SCIPY")
    scores = softmax(z.value, axis=1)[:, :2] if score == "probability" else np.diff(z.value)
    g = ((TWO - TWO.mean(axis=0))[:, :, None] * (scores - scores.mean(axis=0))[:, None]).reshape(400, 4)
    assert problem.status == cp.OPTIMAL and 0.1 - 1e-6 <= elc.el_test(g).p_value < 0.101
    with pytest.raises(elc.InputError, match="joint test"):
        elx.constrain(given, GROUP, elc.CovarianceThreshold(0.1))


@pytest.mark.parametrize(
    ("rule", "room_used"),
    [
        (elc.TargetGap(0.1), lambda rates, _: np.ptp(rates) / 0.1),
        (elc.TargetRatio(0.8), lambda rates, _: (1 - min(rates) / max(rates)) / 0.2),
        (elc.EmpiricalLikelihood(score="decision"), lambda _, test: (test.statistic / chi2.isf(0.05, 1)) ** 0.5),
    ],
    ids=["gap", "ratio", "test"],
)
def test_decisions_in_a_users_own_model(rule, room_used):
    theta, z, loss = logistic(X, Y)
    (fair,) = elx.constrain(z, GROUP, rule)
    problem = cp.Problem(cp.Minimize(loss), [theta[1] >= 0.3, fair])
    problem.solve(method="elconstraint", solver="CLARABEL")
    chosen = z.value > 0
    rates = [chosen[k == GROUP].mean() for k in (0, 1)]
    assert problem.status == cp.OPTIMAL and theta.value[1] >= 0.3 - 1e-7 and fair.value() and fair.dual_value > 0
    assert 0.8 <= room_used(rates, elc.covariance_test(chosen, GROUP)) <= 1


def test_an_edited_default_model_is_calibrated_anew():
    problem = elc.Problem(X, Y, sensitive_features=GROUP)
    model = problem.to_cvxpy()
    edited = cp.Problem(model.objective, [*model.constraints, model.var_dict["intercept"] >= 1])
    edited.solve(method="elconstraint")
    result = problem.result_from(edited)
    assert (
        result.ok
        and result.intercept == pytest.approx(1)
        and elc.covariance_test(result.predict(X), GROUP).p_value >= 0.05
    )


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_the_shared_start_leaves_one_convex_solve(score):
    problem = elc.Problem(X, Y, sensitive_features=TWO, constraints=elc.EmpiricalLikelihood(score=score))
    result = problem.solve("clarabel")
    assert [step.stage for step in result.trace if "clarabel" in step.stage] == ["clarabel, convex problem"]
    assert result.objective == pytest.approx(problem.solve("ipopt").objective, abs=1e-6)


def test_a_missing_solver_says_how_to_get_it():
    problem = elc.Problem(X, Y)
    for name, advice in (("cvxpy:xpress", "pip install xpress"), ("cvxpy:clarable", "CVXPY knows.*CLARABEL")):
        if name[6:].upper() not in cp.installed_solvers():
            with pytest.raises(elc.InputError, match=advice):
                problem.solve(name)


@pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")
@pytest.mark.parametrize("score", ["margin", "probability"])
def test_a_sequence_that_slides_into_the_constant_model_ends_there(score):
    rule, (theta, z, loss) = elc.EmpiricalLikelihood(score=score), logistic(X, Y)
    problem = cp.Problem(cp.Minimize(loss), [theta[0] >= 0, theta[2] <= 0, *elx.constrain(z, TWO, rule)])
    with pytest.warns(UserWarning, match="same margin"):
        problem.solve(method="elconstraint", solver="CLARABEL")
    assert np.ptp(z.value) < 1e-5
    table, signs = pd.DataFrame(X, columns=list("abcd")), {"a": 1, "c": -1}
    result = elc.Problem(table, Y, sensitive_features=TWO, constraints=rule, monotone=signs).solve("clarabel")
    assert result.ok and not result.coef.any() and np.isnan(result.constraints[0].price)


def test_a_point_that_stops_short_of_its_bound_is_not_called_optimal():
    _, z, loss = logistic(X, Y)
    statuses, condition = [], elx.constrain(z, GROUP, FAIR)[0].condition()
    for given_up in (1e-5, 0.2):
        stand_in = Approximation(z, condition)
        stand_in.tighter = given_up
        sequence = ConvexSequence(ConvexSolver("CLARABEL", {}, np.inf), cp.Minimize(loss), [], [stand_in])
        statuses.append(sequence.run(None, 100))
    assert statuses == [cp.OPTIMAL, cp.OPTIMAL_INACCURATE]


def test_many_groups():
    X, y, group = biased(rows=1500, width=4)
    groups = [f"g{k}" for k in 8 * group + np.arange(1500) % 8 + 16 * (np.arange(1500) % 3)]
    problem = elc.Problem(X, y, sensitive_features=groups, constraints=FAIR)
    result, other = problem.solve("clarabel"), problem.solve("ipopt")
    assert result.ok and result.objective == pytest.approx(other.objective, abs=1e-5)
    assert result.constraints[0].price == pytest.approx(other.constraints[0].price, rel=0.02)


def test_a_quadratic_problem_goes_to_clarabel_unless_another_solver_is_named():
    problem = elc.Problem(X, Y, sensitive_features=GROUP, loss="hinge")
    model = problem.to_cvxpy()
    model.solve(method="elconstraint")
    assert model.solver_stats.solver_name == "CLARABEL" and problem.result_from(model).ok
