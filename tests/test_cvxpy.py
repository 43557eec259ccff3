import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC
from support import biased, reference_problems

import elconstraint as elc
import elconstraint.cvxpy as elx

X, Y, GROUP = biased(rows=400)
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
    sensitive = np.column_stack([GROUP, X[:, 3] + X[::-1, 0]])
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
    assert problem.solve(method="elconstraint") == np.inf
    assert problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE) and theta.value is None
    problem = cp.Problem(cp.Minimize(loss), elx.constrain(z, GROUP, FAIR))
    problem.solve(method="elconstraint", max_solves=2)
    assert problem.status == cp.USER_LIMIT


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
