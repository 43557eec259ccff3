"""Each interface that users call, beside the plain fit or its nearest peer."""

import sys
import tempfile
from itertools import pairwise

import inputs
import numpy as np
import pyomo.environ as pyo
from measure import process, row, shell, timed

import elconstraint as elc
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


def clarabel():
    X, y, S = inputs.adult()
    problem = elc.Problem(X, y, sensitive_features=S)
    zafar = timed(lambda: problem.with_constraints(elc.CovarianceThreshold(0.01)).solve("clarabel"))
    for score in ("margin", "probability"):
        tested = problem.with_constraints(elc.EmpiricalLikelihood(score=score))
        ours = timed(lambda tested=tested: tested.solve("clarabel"))
        assert zafar.value.ok and ours.value.ok and abs(ours.value.objective - tested.solve().objective) < 1e-5
        row(f'`solver="clarabel"`, EL on the {score}, Adult', ours, "Zafar by Clarabel", zafar.seconds, 2.5, 1.5)


def path():
    (X, y, S), test = inputs.adult(), inputs.adult("test")
    for score in ("decision", "probability"):
        levels = [elc.EmpiricalLikelihood(alpha, score=score) for alpha in np.linspace(0.01, 0.96, 20)]

        def walk(levels):
            problem, results = elc.Problem(X, y, sensitive_features=S, constraints=[]), [None]
            for level in levels:
                results.append(problem.with_constraints(level).solve(start=results[-1]))
            return results[1:]

        single, twenty = timed(lambda levels=levels: walk(levels[1:2])), timed(lambda levels=levels: walk(levels))
        assert all(result.ok for result in twenty.value) and twenty.value[0].objective < twenty.value[-1].objective
        row(f"A 20-point path on the {score}, Adult", twenty, "one fit", single.seconds, 6, 4)
    path = {"score": "probability", "alphas": [level.alpha for level in levels], "thresholds": [], "progress": False}
    compared = timed(lambda: elc.compare(X, y, sensitive_features=S, test=test, **path))
    assert compared.value.table["accuracy"].notna().all()
    row("The latter by `compare`, with its measures on test rows", compared, "one fit", single.seconds)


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


def command_line():
    data = inputs.DATA / "acs_income.csv.gz"
    row("`elconstraint --help`", shell("--help", budget=1), "the target", 0.3, 1)
    with tempfile.TemporaryDirectory() as folder:
        options = "--label income_over_50k --sensitive sex --drop state,race,married,SEX,RAC1P --categorical OCCP,POBP"
        ours = shell("fit", data, *options.split(), "--out", f"{folder}/model.json")
        assert elc.load(f"{folder}/model.json").ok
    theirs = process(sys.executable, "-c", PANDAS_SCRIPT, data).seconds
    row("`elconstraint fit`, ACS", ours, "a pandas and scikit-learn script", theirs, 1)
