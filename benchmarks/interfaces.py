"""Each interface that users call, beside the plain fit or its nearest peer."""

import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import cvxpy as cp
import inputs
import numpy as np
import pyomo.environ as pyo
from measure import Timed, row, timed

import elconstraint as elc
import elconstraint.cvxpy
import elconstraint.pyomo


def executable():
    X, y, S = inputs.dense(5000, 50)
    problem = elc.Problem(X, y, sensitive_features=S, constraints=elc.EmpiricalLikelihood(score="margin"), l2=0)
    ours, theirs = timed(lambda: problem.solve("ipopt")), timed(lambda: problem.solve("pyomo:ipopt"))
    assert abs(ours.value.loss - theirs.value.loss) < 1e-7
    row("(8) at 5,000 × 50", ours, "`to_pyomo()` under the `ipopt` executable", theirs.seconds, 1 / 100, 1 / 200)


def plugins():
    X, y, S = inputs.adult()
    plain = timed(lambda: elc.Problem(X, y, sensitive_features=S).solve())
    names = elc.pyomo.feature_names(X)

    def scorecard():
        model = pyo.ConcreteModel()
        model.points, model.base, model.rules = pyo.Var(names), pyo.Var(), pyo.ConstraintList()
        z = elc.pyomo.margins(X, model.points, model.base)
        ridge = sum(model.points[name] ** 2 for name in names if "=" in name) / 2
        model.loss = pyo.Objective(expr=elc.pyomo.log_loss(z, y) + ridge)
        for name in ("age", "capital_gain", "hours_per_week"):
            model.points[name].setlb(0)
        for less, more in pairwise(["HS-grad", "Some-college", "Bachelors", "Masters", "Doctorate"]):
            model.rules.add(model.points[f"education={less}"] <= model.points[f"education={more}"])
        model.budget = pyo.Constraint(expr=elc.pyomo.mean_score(z) <= 0.2)
        model.fair = elc.pyomo.constrain(z, S, elc.EmpiricalLikelihood(0.05))
        pyo.assert_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))
        return model

    ours = timed(scorecard)
    assert abs(pyo.value(ours.value.budget.body) - 0.2) < 1e-6
    row("Pyomo scorecard, Adult", ours, "`Problem(...).solve()`", plain.seconds, 2)
    estimator = timed(lambda: elc.FairLogisticRegression().fit(X, y, sensitive_features=S))
    assert estimator.value.result_.loss == plain.value.loss
    row("Estimator, Adult", estimator, "`Problem(...).solve()`", plain.seconds)

    matrix = inputs.one_hot(X, True)

    def through_cvxpy(constraint):
        theta = cp.Variable(matrix.shape[1])
        z = matrix @ theta + cp.Variable()
        loss = cp.sum(cp.logistic(cp.multiply(np.where(y, -1, 1), z))) + cp.sum_squares(theta) / 2
        problem = cp.Problem(cp.Minimize(loss), elc.cvxpy.constrain(z, S, constraint))
        problem.solve(method="elconstraint", solver=cp.CLARABEL)
        assert problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) and all(c.value(1e-6) for c in problem.constraints)

    zafar = timed(lambda: through_cvxpy(elc.CovarianceThreshold(0.01))).seconds
    for score in ("margin", "probability"):
        ours = timed(lambda score=score: through_cvxpy(elc.EmpiricalLikelihood(score=score)))
        row(f"EL on the {score} in a CVXPY model, Adult", ours, "Zafar in the same model", zafar, 8)


def path():
    X, y, S = inputs.adult()
    single = timed(lambda: elc.Problem(X, y, sensitive_features=S).solve())

    X_test, y_test, S_test = inputs.adult("test")
    path = {"score": "probability", "alphas": np.linspace(0.01, 0.96, 20), "thresholds": [], "progress": False}
    twenty = timed(lambda: elc.compare(X, y, sensitive_features=S, test=(X_test, y_test, S_test), **path), 6)
    assert twenty.value.table["accuracy"].notna().all()
    row("`compare` on a 20-point path, Adult", twenty, "one fit", single.seconds, 6)


def audit():
    from fairlearn import metrics
    from statsmodels.emplike.descriptive import DescStat

    (X, y, _), (X_test, y_test, S) = inputs.adult(), inputs.adult("test")
    scores = elc.Problem(X, y).solve().predict_proba(X_test)[:, 1]
    ours = timed(lambda: elc.audit(y_test, scores > 0.5, scores, sensitive_features=S).to_dict())
    rates = {name: getattr(metrics, name) for name in ("selection_rate", "true_positive_rate", "false_positive_rate")}
    data = {"y_true": y_test, "y_pred": scores > 0.5, "sensitive_features": S}
    theirs = timed(lambda: metrics.MetricFrame(metrics=rates, **data, n_boot=100, ci_quantiles=[0.025, 0.975]))
    groups = elc.audit(y_test, scores > 0.5, sensitive_features=S).groups
    assert np.allclose(sorted(groups["selection_rate"]), sorted(theirs.value.by_group["selection_rate"]))
    row("Audit, Adult's test set", ours, "fairlearn MetricFrame, 100 draws", theirs.seconds, 1 / 200)

    values = np.random.default_rng(0).exponential(size=10**6)
    ours = timed(lambda: elc.el_test(values, 1.0).interval())
    theirs = timed(lambda: (DescStat(values).test_mean(1.0), DescStat(values).ci_mean())[1])
    assert np.allclose(ours.value, theirs.value, atol=1e-6)
    row("`el_test` and its interval, 10⁶ values", ours, "statsmodels", theirs.seconds, 1 / 4)


PANDAS_SCRIPT = """
import sys, pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler
table = pd.read_csv(sys.argv[1]).fillna(0)
steps = [("c", OneHotEncoder(), ["OCCP", "POBP"]), ("n", StandardScaler(), "AGEP COW SCHL MAR RELP WKHP".split())]
X = ColumnTransformer(steps, sparse_threshold=1).fit_transform(table)
LogisticRegression(solver="newton-cholesky").fit(X, table["income_over_50k"])
"""
PEAK_OF = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"


def command_line():
    def run(*words):
        # Through a small process, whose record of its child's peak memory leaves out this one's.
        found = subprocess.run([sys.executable, "-c", PEAK_OF, *map(str, words)], capture_output=True, check=True)
        return int(found.stdout.split()[-1]) / 1000

    program, data = Path(sys.executable).with_name("elconstraint"), inputs.DATA / "acs_income.csv.gz"
    ours = timed(lambda: subprocess.run([program, "--help"], capture_output=True, check=True))
    row("`elconstraint --help`", Timed(ours.seconds), "the target", 0.3, 1)
    with tempfile.TemporaryDirectory() as folder:
        options = "--label income_over_50k --sensitive sex --drop state,race,married,SEX,RAC1P --categorical OCCP,POBP"
        ours = timed(lambda: run(program, "fit", data, *options.split(), "--out", f"{folder}/model.json"), 12)
        assert elc.load(f"{folder}/model.json").ok
    theirs = timed(lambda: run(sys.executable, "-c", PANDAS_SCRIPT, data), 12).seconds
    row("`elconstraint fit`, ACS", ours._replace(megabytes=ours.value), "a pandas and scikit-learn script", theirs, 1)
