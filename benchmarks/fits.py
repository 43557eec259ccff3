"""Default fits beside scikit-learn, fairlearn, scikit-lego and hand-written CVXPY."""

from functools import partial

import cvxpy as cp
import inputs
import numpy as np
from measure import fastest_sklearn, formats, row, timed
from sklearn.linear_model import LogisticRegression

import elconstraint as elc

DEFAULT, PROBABILITY = {"must": 1, "aim": 0.5}, {"must": 0.6, "aim": 0.3}


def fair_fit(X, y, S, score=None, budget=3.0, **more):
    """A fit under the 5% test, checked by testing its predictions anew. They must pass, and end near the bound."""
    constraint = elc.EmpiricalLikelihood(score=score)
    ours = timed(lambda: elc.Problem(X, y, sensitive_features=S, constraints=constraint, **more).solve(), budget)
    scores = ours.value.predict_proba(X)[:, 1] if score else ours.value.predict(X).astype(float)
    p_value = elc.covariance_test(scores, S).p_value
    assert ours.value.ok and 0.05 - 1e-6 < p_value < (0.05 + 1e-5 if score else 0.2), p_value
    return ours


def both_scores(name, data, peer):
    ours = fair_fit(*data)
    row(f"Default, {name}", ours, *peer, **DEFAULT)
    row(f"Probabilities, {name}", fair_fit(*data, "probability"), *peer, **PROBABILITY)
    return ours


def on_table(X, y, dense=True, solvers=("newton-cholesky", "lbfgs")):
    return fastest_sklearn(formats(lambda as_sparse: inputs.one_hot(X, as_sparse), dense), y, solvers)


def on_matrix(X, y, solvers=("newton-cholesky", "lbfgs")):
    return fastest_sklearn({"as given": lambda: X}, y, solvers)


def shape(name, data, peer, must, aim):
    """The targets are for probabilities."""
    theirs = peer(*data[:2])
    row(f"Probabilities, {name}", fair_fit(*data, "probability"), *theirs, must, aim)
    row(f"Default, {name}", fair_fit(*data, budget=1.5), *theirs)


def adult():
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    X, y, S = inputs.adult()
    ours = both_scores("Adult", (X, y, S), on_table(X, y))
    matrices = [inputs.one_hot(X, as_sparse) for as_sparse in (False, True)]
    newton = LogisticRegression(solver="newton-cholesky")
    reduction = timed(
        lambda: ExponentiatedGradient(newton, DemographicParity()).fit(matrices[0], y, sensitive_features=S)
    )
    row("Default, Adult", ours, "fairlearn ExponentiatedGradient", reduction.seconds, 1 / 20, 1 / 50)

    threshold = elc.CovarianceThreshold(0.01)
    zafar = timed(lambda: elc.Problem(X, y, sensitive_features=S, constraints=threshold, min_rows=1).solve())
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
    row("Default, German credit", fair_fit(X, y, S), *on_table(X, y))


def acs():
    data = inputs.acs()
    both_scores("ACS, 1.4 million rows", data, on_table(*data[:2], dense=False))


def dense():
    data = inputs.dense(10**6, 100)
    both_scores("dense 10⁶ × 100 (X is 800 MB)", data, on_matrix(*data[:2]))


def heavy_tails():
    shape("heavy tails 30,000 × 20, sex and age", inputs.amounts(30_000, 20), on_table, 1, 0.5)


def wide():
    shape("wide 10,000 × 1,000", inputs.dense(10_000, 1000), on_matrix, 2, 1)


def sparse():
    # One Newton step of scikit-learn's takes longer here than its whole L-BFGS fit.
    shape("sparse 10⁶ × 2,000", inputs.bag_of_words(10**6, 2000), partial(on_matrix, solvers=["lbfgs"]), 1.5, 0.8)


def levels():
    peer = partial(on_table, dense=False, solvers=["newton-cg", "lbfgs"])
    shape("200,000 rows, a category of 30,000 levels", inputs.many_levels(200_000, 30_000), peer, 3, 1)


def tall():
    shape("tall 5·10⁶ × 10", inputs.dense(5 * 10**6, 10), on_matrix, 1, 0.5)


def float32():
    shape("float32 300,000 × 100", inputs.dense(300_000, 100, np.float32), on_matrix, 1, 0.5)


def ten_groups():
    shape("ten groups, 200,000 × 50", inputs.dense(200_000, 50, groups=10), on_matrix, 1, 0.5)


def groups():
    for name, score in (("Default", None), ("Probabilities", "probability")):
        two = fair_fit(*inputs.many_groups(50_000, 2), score, 1).seconds
        for job, sizes in (("200 groups", (200, 1)), ("10 sensitive columns", (2, 10))):
            ours = fair_fit(*inputs.many_groups(50_000, *sizes), score, 2)
            row(f"{name}, {job}, 50,000 × 20", ours, "the same with 2 groups", two, 20, 5)
    X, y, S = inputs.many_groups(1_000_000, 200)
    problem = elc.Problem(X, y, sensitive_features=S)
    cut_short = timed(lambda: problem.solve(time_limit=1), 0)
    assert cut_short.value.termination == "time_limit" or cut_short.value.ok
    row("`time_limit=1`, 200 groups, 10⁶ rows", cut_short, "the limit", 1, 2)


def l1():
    data = inputs.adult()
    ours = fair_fit(*data, penalties=[elc.L1(5)], l2=0)
    assert 0.3 < (ours.value.coef == 0).mean() < 0.9
    row("L1, Adult", ours, "the same with a ridge", fair_fit(*data).seconds, 4, 2)
