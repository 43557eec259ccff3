"""Default fits beside scikit-learn, fairlearn, scikit-lego and hand-written CVXPY."""

import cvxpy as cp
import inputs
import numpy as np
from measure import fastest_sklearn, formats, row, timed
from sklearn.linear_model import LogisticRegression

import elconstraint as elc


def fair_fit(X, y, S, budget=6.0):
    """The default fit, checked by testing its predictions anew."""
    ours = timed(lambda: elc.Problem(X, y, sensitive_features=S).solve(), budget)
    p_value = elc.covariance_test(ours.value.predict_proba(X)[:, 1], S).p_value
    assert ours.value.ok and p_value > 0.05 - 1e-5 and (p_value < 0.05 + 1e-5 or not ours.value.constraints[0].active)
    return ours


def on_table(job, X, y, S, dense=True, **targets):
    ours = fair_fit(X, y, S)
    row(job, ours, *fastest_sklearn(formats(lambda as_sparse: inputs.one_hot(X, as_sparse), dense), y), **targets)
    return ours


def on_matrix(job, X, y, S, solvers=("newton-cholesky", "lbfgs"), **targets):
    row(job, fair_fit(X, y, S), *fastest_sklearn({"as given": lambda: X}, y, solvers), **targets)


def adult():
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    X, y, S = inputs.adult()
    ours = on_table("EL, Adult", X, y, S, must=1, aim=0.5)
    matrices = [inputs.one_hot(X, as_sparse) for as_sparse in (False, True)]
    problem, newton = elc.Problem(X, y, sensitive_features=S), LogisticRegression(solver="newton-cholesky")
    plain = min(timed(lambda matrix=matrix: newton.fit(matrix, y)).seconds for matrix in matrices)
    row("EL, Adult, `solve()` alone", timed(lambda: problem.solve("ipopt")), "newton-cholesky, fit alone", plain, 3)
    reduction = timed(
        lambda: ExponentiatedGradient(newton, DemographicParity()).fit(matrices[0], y, sensitive_features=S)
    )
    row("EL, Adult", ours, "fairlearn ExponentiatedGradient", reduction.seconds, 1 / 20, 1 / 50)

    zafar = timed(lambda: elc.Problem(X, y, sensitive_features=S, constraints=elc.CovarianceThreshold(0.01)).solve())
    scales = zafar.value.model.encoding.scales
    numeric = [feature.name for feature in zafar.value.model.encoding.numeric]
    matrices[1] = matrices[1].multiply(np.append(X[numeric].std(ddof=0), scales[len(numeric) :]) / scales).tocsr()

    def by_hand():
        theta = cp.Variable(matrices[1].shape[1])
        z, centred = matrices[1] @ theta + cp.Variable(), (S == "Male").to_numpy() - (S == "Male").mean()
        loss = cp.sum(cp.logistic(cp.multiply(np.where(y, -1, 1), z))) + cp.sum_squares(theta) / 2
        return cp.Problem(cp.Minimize(loss), [cp.abs(centred @ z) / len(y) <= 0.01]).solve(cp.CLARABEL) / len(y)

    theirs = timed(by_hand)
    assert abs(theirs.value - zafar.value.objective) < 1e-6
    row("Zafar, Adult", zafar, "the same model in CVXPY", theirs.seconds, 1 / 25, 1 / 50)


def german():
    from sklego.linear_model import DemographicParityClassifier

    X, y, S = inputs.german()

    def lego():
        matrix = np.column_stack([S == "male", inputs.one_hot(X, False)])
        return DemographicParityClassifier(0.01, sensitive_cols=[0], penalty="l2").fit(matrix, y)

    theirs = timed(lego).seconds
    zafar = timed(lambda: elc.Problem(X, y, sensitive_features=S, constraints=elc.CovarianceThreshold(0.01)).solve())
    assert abs(np.cov(S == "male", zafar.value.decision_function(X), ddof=0)[0, 1] - 0.01) < 1e-7
    row("Zafar, German credit", zafar, "scikit-lego", theirs, 1 / 10, 1 / 25)
    row("EL, German credit", on_table("EL, German credit", X, y, S), "scikit-lego", theirs, 1 / 10, 1 / 25)


def acs():
    on_table("EL, ACS, 1.4 million rows", *inputs.acs(), dense=False, must=1, aim=0.5)


def dense():
    on_matrix("EL, dense 10⁶ × 100 (X is 800 MB)", *inputs.dense(10**6, 100), must=1, aim=0.5)


def sparse():
    # One Newton step of scikit-learn's takes longer here than its whole L-BFGS fit.
    on_matrix("EL, sparse 10⁶ × 2,000", *inputs.bag_of_words(10**6, 2000), solvers=("lbfgs",), must=3, aim=1)


def shapes():
    on_matrix("EL, dense 10⁵ × 100", *inputs.dense(10**5, 100))
    on_matrix("EL, wide 10,000 × 1,000", *inputs.dense(10_000, 1000))
    on_matrix("EL, tall 5·10⁶ × 10", *inputs.dense(5 * 10**6, 10))
    on_matrix("EL, float32 300,000 × 100", *inputs.dense(300_000, 100, np.float32))
    on_matrix("EL, ten groups, 200,000 × 50", *inputs.dense(200_000, 50, groups=10))
    on_table("EL, 25 text columns, 200,000 rows", *inputs.categories(200_000, 25), dense=False)
