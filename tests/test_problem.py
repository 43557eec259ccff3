import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from support import adult, awkward, biased, shared_table

import elconstraint as elc

X, Y, GROUP = biased()
PROBABILITIES = elc.EmpiricalLikelihood(score="probability")
seeds = st.integers(0, 2**32 - 1)


def fit(X=X, y=Y, sensitive_features=GROUP, **more):
    return elc.Problem(X, y, sensitive_features=sensitive_features, **more).solve()


def selection_ratio(selected, groups):
    rates = pd.Series(selected).groupby(np.asarray(groups)).mean()
    return rates.min() / rates.max()


def comparable(sensitive):
    """Two groups of which one has under 10 rows are refused, so such a column becomes a quantity."""
    return sensitive.apply(lambda s: s + 0.5 if s.nunique() < 13 and (s.value_counts() >= 10).sum() < 2 else s)


@pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")
@pytest.mark.parametrize("seed", range(200))
def test_stricter_is_never_cheaper(seed):
    X, y, sensitive, score, l2 = awkward(seed)
    problem = elc.Problem(X, y, sensitive_features=comparable(sensitive), l2=l2)
    levels = (0, 0.001, 0.05, 0.3, 0.7, 0.99, 1)
    results = [problem.with_constraints(elc.EmpiricalLikelihood(alpha, score=score)).solve() for alpha in levels]
    separable = results[0].objective < 1e-6  # then no optimum exists, and saying so is a right answer
    assert all(result.ok or (separable and "separable" in result.message) for result in results)
    assert np.diff([result.objective for result in results if result.ok]).min() >= -1e-7


def test_no_constraint_is_scikit_learns_model():
    binary = (X > 0).astype(float)  # scaled by their gap of 1, so the two penalties are the same
    ours, theirs = fit(binary, constraints=[], l2=2), LogisticRegression(C=0.5, tol=1e-10).fit(binary, Y)
    assert ours.coef.to_numpy() == pytest.approx(theirs.coef_[0], abs=1e-6)
    assert ours.predict_proba(binary) == pytest.approx(theirs.predict_proba(binary), abs=1e-6)
    assert ours.termination == "optimal"


def test_alpha_one_is_a_threshold_of_zero():
    strict = fit(constraints=elc.EmpiricalLikelihood(1, score="margin"))
    assert strict.loss == pytest.approx(fit(constraints=elc.CovarianceThreshold(0)).loss)
    assert np.cov(GROUP, strict.decision_function(X))[0, 1] == pytest.approx(0, abs=1e-9)


def test_a_threshold_for_each_column(german):
    features, y, sensitive = german
    for c in ([0.005, 0.3], {"age": 0.3, "sex": 0.005}):
        result = fit(features, y, sensitive, constraints=elc.CovarianceThreshold(c))
        z = result.decision_function(features)
        found = [np.cov(s, z, ddof=0)[0, 1] for s in (sensitive.sex == "male", sensitive.age)]
        assert found == pytest.approx([0.005, 0.3]) == result.constraints[0].covariance
    with pytest.raises(elc.InputError, match="one for each of 'sex', 'age'"):
        fit(features, y, sensitive, constraints=elc.CovarianceThreshold([1, 2, 3]))


def test_the_result_reports_the_test_that_users_can_repeat(german):
    features, y, sensitive = german
    result = fit(features, y, sensitive, constraints=PROBABILITIES)
    again, (reported,) = (elc.covariance_test(result.predict_proba(features)[:, 1], sensitive), result.constraints)
    assert (reported.statistic, reported.df, reported.p_value) == pytest.approx((again.statistic, 2, 0.05))
    assert reported.multiplier == pytest.approx(again.multiplier)


class TestAdult:
    def test_default_settings(self):
        X, y, X_test, y_test = adult()
        result = fit(X, y, "sex")
        predicted = result.predict(X_test)
        assert (predicted == y_test).mean() >= 0.828
        assert np.ptp(pd.Series(predicted == ">50K").groupby(X_test.sex).mean()) <= 0.012
        assert roc_auc_score(y_test, result.decision_function(X_test)) >= 0.87
        assert "reverses a disparity in the true-positive rate" in result.summary()
        assert result.coef.equals(fit(X, y, "sex").coef)

    def test_presentation_changes_no_decision(self):
        X, y, X_test, _ = adult()
        expected = fit(X, y, "sex").predict(X_test) == ">50K"

        def disguise(table):
            return table.assign(capital_gain=table.capital_gain * 1e6, age=table.age + 1e9).iloc[:, ::-1]

        order = np.random.default_rng(0).permutation(len(X))
        result = fit(disguise(X).iloc[order], y.map({">50K": "a", "<=50K": "b"}).iloc[order], "sex")
        assert np.array_equal(result.predict(disguise(X_test)) == "a", expected)

    @pytest.mark.parametrize(("column", "row"), [("age", 0), ("age", 7), ("hours_per_week", 8), ("education_num", 4)])
    def test_one_mistyped_value(self, column, row):
        X, y, X_test, _ = adult()
        X.loc[row, column] *= 10**6
        assert selection_ratio(fit(X, y, "sex").predict(X_test) == ">50K", X_test.sex) >= 0.8

    @pytest.mark.parametrize(
        "constraint", [elc.EmpiricalLikelihood(score="margin"), elc.CovarianceThreshold(0)], ids=repr
    )
    def test_extreme_margins_are_named(self, constraint):
        X, y, *_ = adult()
        with pytest.warns(elc.FairnessWarning, match="extreme margins, through '.*=.*'"):
            assert "extreme margins" in fit(X, y, "sex", constraints=constraint, l2=0).summary()


@settings(max_examples=15)
@given(seeds)
def test_counts_are_repeated_rows(seed):
    counts = np.random.default_rng(seed).integers(0, 4, len(Y))
    counted = fit(sample_weight=counts, weight_type="frequency")
    repeated = fit(*(each.repeat(counts, axis=0) for each in (X, Y, GROUP)))
    assert counted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-6)


def test_sampling_weights_have_no_scale_and_keep_the_test_honest():
    weights = np.random.default_rng(0).lognormal(size=len(Y))
    small, large = (fit(sample_weight=weights * unit, constraints=PROBABILITIES) for unit in (1e-3, 1e3))
    assert small.loss == pytest.approx(large.loss)
    assert elc.covariance_test(small.predict_proba(X)[:, 1], GROUP, sample_weight=weights).p_value == pytest.approx(
        0.05
    )


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.ndarray.tolist, np.float32])
def test_every_container_gives_one_model(convert):
    thin = np.where(np.abs(X) > 1, X, 0)
    thin[3, 1] = np.nan
    assert fit(convert(thin)).decision_function(convert(thin)) == pytest.approx(
        fit(thin).decision_function(thin), abs=1e-5
    )


def test_many_rows_take_the_short_cuts_to_the_same_answer():
    X, y, group = biased(rows=140_000, width=20)
    table = pd.DataFrame(X).assign(kind=np.random.default_rng(0).zipf(2, len(y)).clip(max=60).astype(str))
    problem = elc.Problem(table, y, sensitive_features=group, constraints=PROBABILITIES)
    result, peer = (problem.solve(name) for name in ("ipopt", "slsqp"))
    assert result.ok and result.objective == pytest.approx(peer.objective, abs=1e-10)
    assert elc.covariance_test(result.predict_proba(table)[:, 1], group).p_value == pytest.approx(0.05)


def test_separable_classes():
    y = (X[:, 3] > 0).astype(int)
    for l2 in (0, 1):
        result = fit(y=y, l2=l2)
        assert result.ok and (result.predict(X) == y).mean() > 0.98
        assert ("separable" in result.summary()) == (l2 == 0)


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_more_sensitive_columns_than_features(score):
    result = fit(X[:, :1], sensitive_features=X[:, :3], constraints=elc.EmpiricalLikelihood(score=score), aware=True)
    assert result.ok and not result.coef.any()
    assert "model is constant" in result.summary() and "nearly everyone one decision" in result.summary()


def test_repeated_and_constant_sensitive_columns():
    result = fit(sensitive_features=np.column_stack([GROUP, GROUP, np.ones(len(Y))]))
    assert result.constraints[0].df == 1 and result.loss == pytest.approx(fit().loss)


def test_a_small_group_is_named():
    assert (
        "sensitive_features=rare (7 rows)"
        in fit(sensitive_features=np.where(np.arange(600) < 7, "rare", GROUP)).summary()
    )


def test_the_summary_compares_with_the_unconstrained_model():
    result, free = fit(), fit(constraints=[])
    rates = result.evidence.rates.set_index(["model", "group"])
    for name, model in {"fair": result, "unconstrained": free}.items():
        selected, row = model.predict(X), rates.loc[name, "1"]
        assert row.selection_rate == pytest.approx(selected[GROUP == 1].mean())
        assert row.false_positive_rate == pytest.approx(selected[(GROUP == 1) & (Y == 0)].mean())
        assert row.predicted == pytest.approx(model.predict_proba(X)[GROUP == 1, 1].mean())
        assert f"{(selected == Y).mean():.3f}" in result.summary()


def test_regression():
    target = 5e4 + 1e4 * (X.sum(axis=1) + np.random.default_rng(0).normal(size=600))
    free, peer = fit(y=target, loss="squared", constraints=[], l2=0), LinearRegression().fit(X, target)
    assert free.predict(X) == pytest.approx(peer.predict(X))
    for constraint in (None, elc.CovarianceThreshold(500)):
        problem = elc.Problem(X, target, sensitive_features=GROUP, loss="squared", constraints=constraint)
        result = problem.solve()
        assert result.constraints[0].active and "observed" in result.summary()
        assert result.loss == pytest.approx(np.mean((result.predict(X) - target) ** 2))
        assert result.objective == pytest.approx(problem.solve("clarabel").objective, rel=1e-5)


def test_missing_and_unseen_values(german):
    features, y, sensitive = german
    gaps = features.assign(credit_amount=features.credit_amount.mask(features.index % 10 == 0))
    gaps.loc[:39, "purpose"] = None
    result = fit(gaps, y, sensitive.assign(sex=sensitive.sex.mask(features.index < 50)))
    assert {"credit_amount=(missing)", "purpose=(missing)"} <= set(result.coef.index)
    assert "credit_amount 100, purpose 40" in result.summary() and "2 groups, 50 missing" in result.summary()
    filled = gaps.fillna({"credit_amount": gaps.credit_amount.median()})
    difference = result.decision_function(gaps) - result.decision_function(filled)
    assert difference[::10] == pytest.approx(result.coef["credit_amount=(missing)"])
    with pytest.warns(elc.DataWarning, match="'purpose' has an unseen category in 3 rows"):
        result.predict(gaps.head(3).assign(purpose="yacht"))
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(result.predict(gaps.iloc[:, ::-1].assign(extra=1)), result.predict(gaps))
    with pytest.raises(elc.InputError, match="lacks the column 'savings'"):
        result.predict(gaps.drop(columns="savings"))


def test_how_columns_are_read_can_be_overruled(german):
    features, y, _ = german
    assert fit(features, y, "installment_rate").constraints[0].df == 3
    result = fit(features, y, "installment_rate", continuous="installment_rate", categorical="dependents", drop="job")
    assert (
        result.constraints[0].df == 1
        and "dependents=2" in result.coef
        and not any(result.coef.index.str.startswith("job"))
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: {"sensitive_features": "Sexx"}, "Did you mean 'sex'"),
        (lambda t: {"sensitive_features": ["sex", "agee"]}, "Did you mean 'age'"),
        (lambda t: {"sensitive_features": ["male", "female"]}, "a value for each row"),
        (lambda t: {"sensitive_features": np.ones(1000)}, "constant"),
        (lambda t: {"sensitive_features": t.age.mask(t.index == 5)}, "'age'.*missing value.*row 5"),
        (lambda t: {"sensitive_features": t.sex.sample(frac=1, random_state=0)}, "indexes"),
        (lambda t: {"sensitive_features": None, "constraints": elc.EmpiricalLikelihood()}, "needs sensitive_features"),
        (lambda t: {"y": np.ones(1000)}, "only one class"),
        (lambda t: {"y": t.job}, "more than two values"),
        (lambda t: {"y": t.credit.mask(t.index == 9), "drop": "credit"}, "missing label.*row 9"),
        (lambda t: {"y": t.credit[:10]}, "10 rows"),
        (lambda t: {"y": t.credit == "good"}, "'credit' of X repeats the label"),
        (lambda t: {"pos_label": "great"}, "not one of"),
        (lambda t: {"X": t.assign(number=np.arange(1000) + 500)}, "'number' looks like a row identifier.*drop="),
        (lambda t: {"X": t.assign(name=[f"p{i}" for i in t.index])}, "'name' looks like a row identifier"),
        (
            lambda t: {"X": t.assign(age=t.age.astype(float).mask(t.index == 2, np.inf))},
            "'age'.*infinite value in row 2",
        ),
        (lambda t: {"X": t.assign(age=t.age.astype(str).mask(t.index == 4, "old"))}, "'age'.*'old'.*row 4"),
        (lambda t: {"X": t.assign(day=pd.Timestamp("2020-01-01"))}, "'day'"),
        (lambda t: {"X": t[["sex", "credit"]]}, "no feature columns"),
        (lambda t: {"constraints": 0.05}, "objects such as"),
        (lambda t: {"l2": -1}, "l2 must be"),
        (lambda t: {"loss": "squared", "y": "age", "constraints": PROBABILITIES}, "score='margin'"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    table = elc.german_credit()
    with pytest.raises(elc.InputError, match=cause):
        elc.Problem(**{"X": table, "y": "credit", "sensitive_features": "sex"} | change(table))


def test_the_width_limit_names_the_column():
    table = pd.DataFrame({"postcode": [f"p{i % 6000}" for i in range(20_000)], "x": np.arange(20_000) % 50})
    with pytest.raises(elc.InputError, match="limit is 5,000.*'postcode'"):
        elc.Problem(table, np.arange(20_000) % 7 == 0, min_rows=1, shapes=True)


def test_tiny_levels_on_heavy_tails():
    table = shared_table("crime.csv").drop(columns="state_fips")
    problem = elc.Problem(table, "ViolentCrimesPerPop", sensitive_features="racepctblack", loss="squared")
    levels = [elc.EmpiricalLikelihood(alpha, score="margin") for alpha in (1e-110, 1e-70, 1e-30, 1e-10, 0.05)]
    results = [problem.with_constraints(level).solve() for level in levels]
    assert all(result.ok for result in results) and np.diff([result.objective for result in results]).min() > 0


@pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")
def test_separated_categories_without_a_penalty(german):
    """On halves of the data some categories hold one class, and their coefficients are free to drift."""
    features, y, sensitive = german
    paper = {"score": "margin", "l2": 0, "min_rows": 1, "fit_intercept": False, "alphas": [0.05], "thresholds": []}
    runs = elc.compare(features, y, sensitive_features=sensitive, test_size=0.5, repeats=100, **paper).runs
    assert (runs["status"] == "ok").all()
