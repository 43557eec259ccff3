"""Curves, monotone effects, base scores, pooled categories, and the columns that are no features."""

import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from sklearn.metrics import roc_auc_score
from support import adult

import elconstraint as elc

GRADES = ["poor", "fair", "good", "fine", "best"]
SMOOTH = elc.EmpiricalLikelihood(score="probability")


def applicants(rows=3000, seed=0):
    """The truth has a hump in age, a step in gain, and a dip at the grade "good"."""
    rng = np.random.default_rng(seed)
    sex, grade = rng.integers(0, 2, rows), rng.integers(0, 5, rows)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows).astype(float),
            "income": np.exp(rng.normal(10 + 0.4 * sex, 0.6)),
            "gain": np.where(rng.random(rows) < 0.85, 0, rng.uniform(100, 9000, rows)),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "town": rng.choice(["north", "south", "east"], rows),
            "sex": np.where(sex, "m", "f"),
        }
    )
    margin = 1 - ((table["age"] - 50) / 18) ** 2 + 1.5 * (np.log(table["income"]) - 10.2) + 2 * (table["gain"] > 5000)
    margin += np.array([-1, 0.3, -0.5, 0.6, 1])[grade]
    return table.assign(y=(margin + rng.logistic(size=rows) > 0) * 1), margin


TABLE, TRUTH = applicants()
NEW, NEW_TRUTH = applicants(seed=1)


def problem(table=TABLE, constraints=(), sensitive_features="sex", **options):
    return elc.Problem(table, "y", sensitive_features=sensitive_features, constraints=constraints, **options)


def fit(table=TABLE, **options):
    result = problem(table, **options).solve()
    assert result.ok
    return result


def features(table, **options):
    return problem(table, **options).data.design.encoding.columns


def test_curves_find_the_truth_where_lines_cannot():
    curved, straight = (np.std(fit(shapes=each).decision_function(NEW) - NEW_TRUTH) for each in (True, False))
    assert curved < 0.35 < 0.8 < straight


def test_curves_cost_little_where_the_truth_is_straight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5400, 5))
    y = X.sum(axis=1) + rng.logistic(size=len(X)) > 0
    fits = (elc.Problem(X[:400], y[:400], shapes=each).solve() for each in (True, False))
    curved, straight = (roc_auc_score(y[400:], each.decision_function(X[400:])) for each in fits)
    assert curved > straight - 0.005


def test_a_common_value_leaves_the_knots_to_the_rest_and_no_knot_is_one_rows_extreme():
    encoding = problem(shapes=["gain", "income"]).data.design.encoding
    gain, income = (np.array(encoding.feature(name).knots) for name in ("gain", "income"))
    assert gain[0] == 0 and len(gain) >= 6 and np.diff(gain).max() < 2500
    assert (TABLE["income"] > income[-1]).sum() >= 4 and (TABLE["income"] < income[0]).sum() >= 4
    assert not encoding.feature("age").knots


def test_a_curve_is_flat_beyond_the_data():
    rows = TABLE.iloc[[0] * 4].assign(age=[-1e300, 18, 79, 1e9])
    margins = fit(shapes=True).decision_function(rows)
    assert margins[0] == margins[1] != margins[2] == margins[3]


@pytest.mark.parametrize(("factor", "offset"), [(1e-7, 0), (1, 1e9), (-3, 0)])
def test_a_curve_does_not_depend_on_the_unit(factor, offset):
    changed = TABLE.assign(income=TABLE["income"] * factor + offset)
    before, after = (fit(each, shapes=True).predict_proba(each) for each in (TABLE, changed))
    np.testing.assert_allclose(after, before, atol=0.01)


@cache
def monotone_fit(shapes):
    table = TABLE.assign(age=TABLE["age"].mask(TABLE.index % 40 == 0))
    return fit(table, constraints=None, shapes=shapes, monotone={"age": -1, "income": 1, "gain": -1, "grade": 1})


@given(st.booleans(), st.integers(0, 99), st.lists(st.floats(-100, 1e5) | st.floats(-1e100, 1e100), min_size=2))
def test_a_monotone_effect_is_monotone_for_every_input(shapes, row, values):
    result, rows = monotone_fit(shapes), NEW.iloc[[row] * len(values)]
    for name, sign in [("age", -1), ("income", 1), ("gain", -1)]:
        margins = result.decision_function(rows.assign(**{name: sorted(values)}))
        assert (sign * np.diff(margins) >= -1e-13 * (1 + np.abs(margins[1:]))).all()
    assert (np.diff(result.decision_function(NEW.iloc[[row] * 5].assign(grade=GRADES))) >= 0).all()


def test_monotone_steps_are_the_bounded_optimum():
    """Against L-BFGS-B on columns built here. The dip at "good" makes one bound bind."""
    steps = (TABLE["grade"].cat.codes.to_numpy()[:, None] >= np.arange(5)) * 1.0
    signs = 2 * TABLE["y"].to_numpy() - 1
    best = optimize.minimize(
        lambda beta: np.logaddexp(0, -signs * (steps @ beta)).sum(),
        np.zeros(5),
        bounds=[(None, None), *[(0, None)] * 4],
    ).x
    result = fit(TABLE[["grade", "sex", "y"]], monotone={"grade": 1}, l2=0)
    assert list(result.coef.index) == [f"grade>={grade}" for grade in GRADES[1:]] and best[2] == 0
    np.testing.assert_allclose([result.intercept, *result.coef], best, atol=2e-3)


def test_a_missing_grade_stands_outside_the_order_and_an_unseen_one_is_the_median():
    table = TABLE.assign(grade=TABLE["grade"].mask((TABLE["y"] == 0) & (TABLE.index % 5 == 0)))
    result = fit(table, monotone={"grade": 1})
    with pytest.warns(elc.DataWarning, match="'superb'"):
        margins = result.decision_function(NEW.iloc[[0] * 4].assign(grade=[None, "poor", "good", "superb"]))
    assert margins[0] < margins[1] - 1 and margins[2] == margins[3]


def test_booleans_and_numeric_codes_have_an_order():
    table = TABLE.assign(old=TABLE["age"] > 70, grade=TABLE["grade"].cat.codes.astype(str)).drop(columns="age")
    result = fit(table, monotone={"old": 1, "grade": 1}, categorical="grade")
    assert 0 <= result.coef["old>=True"] < 1e-5
    assert (np.diff(result.decision_function(table.iloc[[0] * 6].assign(grade=[0, 1, 2, 2.5, 3, 9]))) >= 0).all()


def test_a_base_score_enters_as_log_odds_and_is_corrected_without_the_group():
    table, new = TABLE.assign(old=special.expit(TRUTH)), NEW.assign(old=special.expit(NEW_TRUTH)).drop(columns="sex")
    assert fit(table[["old", "sex", "y"]], base_score="old").coef["logit(old)"] == pytest.approx(1, abs=0.1)
    corrected, alone = fit(table, base_score="old", constraints=None), fit(constraints=None)
    assert np.ptp(pd.Series(corrected.predict(new)).groupby(NEW["sex"]).mean()) < 0.07
    assert (corrected.predict(new) == NEW["y"]).mean() > (alone.predict(NEW) == NEW["y"]).mean() + 0.02
    assert np.isfinite(corrected.decision_function(new[:2].assign(old=[0, 1]))).all()
    with pytest.raises(elc.InputError, match="'old' of X has a value below 0 or above 1 in row 1"):
        corrected.predict(new[:2].assign(old=[0.5, 50]))


def test_in_regression_a_base_score_is_a_prediction():
    table = TABLE.assign(y=TRUTH + np.random.default_rng(0).normal(size=len(TABLE)), old=TRUTH)
    assert fit(table, base_score="old", loss="squared").coef["old"] == pytest.approx(1, abs=0.05)


RICH = TABLE[:600].assign(old=special.expit(TRUTH), gain=TABLE["gain"].mask(TABLE.index % 30 == 0))
FORM = {"shapes": True, "monotone": {"income": 1, "grade": 1}, "base_score": "old"}


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": elc.EmpiricalLikelihood(score="margin")},
        {"constraints": elc.EmpiricalLikelihood(criterion="equalized_odds")},
        {"constraints": elc.CovarianceThreshold(0.01)},
        {"constraints": elc.TargetGap(0.03), "selection_rate": 0.7},
        {"constraints": elc.LossBudget(0.02)},
    ],
    ids=repr,
)
def test_they_combine_with_every_constraint(options):
    coef = fit(RICH, **FORM, **options).coef
    assert (coef.filter(regex="^(income|grade)") >= 0).all() and coef["logit(old)"] > 0


def test_the_pyomo_model_has_the_same_optimum():
    import pyomo.environ as pyo

    declared = problem(RICH, constraints=SMOOTH, **FORM)
    model = declared.to_pyomo(vectorized=True)
    edited = declared.result_from(model, pyo.SolverFactory("elconstraint").solve(model))
    assert model.theta["grade>=good"].lb == 0
    assert edited.ok and edited.objective == pytest.approx(declared.solve().objective, rel=1e-6)


def test_dask_and_sparse_rows_give_the_same_model():
    frames = pytest.importorskip("dask.dataframe")
    table = RICH.assign(SEX=(RICH["sex"] == "m") + 1).sort_values("sex", ignore_index=True)
    ours, parted = (fit(each, constraints=SMOOTH, **FORM) for each in (table, frames.from_pandas(table, 4)))
    pd.testing.assert_series_equal(parted.coef, ours.coef, atol=1e-4)

    X, form = RICH[["age", "gain", "old"]].to_numpy(), {"shapes": [1], "monotone": {0: 1}, "base_score": 2}
    dense, thin = (elc.Problem(each, RICH["y"], **form).solve() for each in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin.decision_function(sparse.csr_array(X)), dense.decision_function(X), atol=1e-5)


def test_prediction_computes_what_training_did(tmp_path):
    table = RICH.assign(age=RICH["age"] + 1e6, town=RICH["town"].mask(RICH.index < 7, RICH.index.astype(str)))
    declared = problem(table, **FORM | {"shapes": ["gain", "income", "old"]})
    design, result = declared.data.design, declared.solve()
    result.save(tmp_path / "model.json")
    trained = design.explicit() @ result.coef.to_numpy() + result.intercept
    np.testing.assert_allclose(elc.load(tmp_path / "model.json").decision_function(table), trained, atol=1e-8)
    parts = design.encoding.parts(table, result.coef.to_numpy())
    np.testing.assert_allclose(parts.sum(axis=1) + result.intercept, trained, atol=1e-8)


def test_curves_come_near_boosted_trees_on_adult():
    X, y, X_test, y_test = adult()
    result = elc.Problem(X, y, drop="sex", shapes=True).solve()
    assert roc_auc_score(y_test, result.decision_function(X_test)) > 0.9274 - 0.01  # LightGBM's


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": ["agee"]}, "Did you mean 'age'"),
        ({"shapes": "town"}, "'town' of X holds categories, so it has no curve"),
        ({"monotone": {"town": 1}}, "categories in no order"),
        ({"monotone": {"age": "up"}}, "1 or -1"),
        ({"monotone": ["age"]}, "1 or -1"),
        ({"monotone": {"sex": 1}}, "'sex' of X is sensitive.*aware=True"),
        ({"monotone": {"age": 1}, "drop": "age"}, "'age' of X is no feature"),
        ({"base_score": "age"}, "below 0 or above 1"),
        ({"base_score": "y"}, "'y' of X is no feature"),
        ({"base_score": TRUTH}, "names a column of X"),
        ({"min_rows": 0}, "whole number of at least 1"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(elc.InputError, match=message):
        problem(**options)


@pytest.mark.parametrize(("secrets", "levels"), [(2, 3), (8, 4)])
def test_rare_categories_are_pooled_and_never_named(secrets, levels, tmp_path):
    table = TABLE.assign(town=TABLE["town"].mask(TABLE.index < secrets, "secret" + (TABLE.index // 2).astype(str)))
    result = fit(table)
    result.save(tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()
    assert len(result.coef.filter(like="town")) == levels and ("town=(other)" in result.coef) == (levels == 4)
    with warnings.catch_warnings(action="error"):
        result.predict(table)
    with pytest.warns(elc.DataWarning, match="unseen category in 300 rows"):
        result.predict(table.assign(town=table["town"].mask(table.index < 300, "west")))
    assert "town=secret0" in fit(table, min_rows=1).coef


def test_a_frequency_weight_counts_towards_min_rows():
    table = TABLE[:200].assign(town=["hamlet", *TABLE["town"][1:200]], count=[9, *[1] * 199])
    assert "town=hamlet" in fit(table, sample_weight="count", weight_type="frequency").coef
    assert "town=hamlet" not in fit(table, sample_weight="count").coef


def test_a_column_of_unseen_categories_is_an_error_unless_training_foretold_it():
    recoded = NEW.assign(town=NEW["town"].str[0])
    with pytest.raises(elc.InputError, match="'town' of X has a category that training never saw in 3,000 of"):
        fit().predict(recoded)
    with pytest.warns(elc.DataWarning):
        fit().predict(recoded[:99])
    villages = TABLE.assign(town=TABLE["town"].mask(TABLE.index >= 300, "v" + (TABLE.index // 3).astype(str)))
    assert len(fit(villages).predict(recoded)) == len(recoded)


def test_units_and_missing_values_are_read_again_from_a_saved_model(tmp_path):
    plain = TABLE.assign(
        age=TABLE["age"].mask(TABLE.index % 20 == 0), gain=TABLE["gain"].round().mask(TABLE.index < 50)
    )
    written = plain.assign(age=plain["age"].fillna(999_999_999), gain=plain["gain"].map("${:,.0f}".format))
    written["gain"] = written["gain"].replace("$nan", "Exempt")
    with pytest.raises(elc.InputError, match="'age' of X repeats 999999999"):
        fit(written, missing=["Exempt"])
    fit(written, missing=["Exempt", 999_999_999], shapes=True).save(tmp_path / "model.json")
    expected, loaded = fit(plain, shapes=True).decision_function(plain), elc.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.decision_function(written), expected, atol=1e-9)
    assert json.loads((tmp_path / "model.json").read_text())["model"]["encoding"]["numeric"][2]["unit"] == "$"
    for row in (written.iloc[0], written.iloc[0].to_dict()):
        assert loaded.decision_function(row) == pytest.approx(expected[:1])


USUAL = ["age", "income", "gain", "grade", "town"]
IS_MALE = TABLE["sex"] == "m"


@pytest.mark.parametrize(
    "copy",
    [
        TABLE["sex"],
        IS_MALE + 1,
        IS_MALE,
        (IS_MALE - IS_MALE.mean()) / IS_MALE.std(),
        TABLE["sex"].str.upper().mask(TABLE.index % 3 == 0),
        IS_MALE ^ (TABLE.index < 3),
    ],
    ids=["same", "recoded", "boolean", "scaled", "with gaps", "with slips"],
)
def test_a_copy_of_a_sensitive_column_is_no_feature(copy):
    table = TABLE.assign(copy=copy)
    assert problem(table).data.repeats == {"copy": "sex"} and features(table) == USUAL
    assert features(table, sensitive_features=IS_MALE.mask(TABLE.index % 7 == 0).to_numpy()) == USUAL
    assert features(table, aware=True) == [*USUAL, "sex", "copy"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_groups_indicator_in_an_array_is_no_feature(form):
    town = TABLE["town"].mask(TABLE.index % 200 == 0, "rare")
    X = np.column_stack([TABLE["age"], pd.get_dummies(town), TABLE.index % 100 == 0])
    assert elc.Problem(form(X), TABLE["y"], sensitive_features=town).data.design.encoding.columns == ["x0", "x5"]


def test_the_quantity_behind_a_sensitive_column_is_no_feature():
    table, rest = TABLE.assign(born=2020 - TABLE["age"], log_age=np.log(TABLE["age"])), [*USUAL[1:], "sex"]
    assert features(table, sensitive_features="age") == rest
    assert features(table, sensitive_features=table[["age"]], bands={"age": [25, 62]}) == rest
    assert features(TABLE, sensitive_features=pd.cut(TABLE["age"], [0, 24, 61, 99])) == rest


def test_a_mere_proxy_stays_a_feature():
    noise = np.random.default_rng(0).random(len(TABLE))
    table = TABLE.assign(mostly=IS_MALE ^ (noise < 0.03), men_only=IS_MALE & (noise < 0.5), constant=1.0)
    assert not problem(table).data.repeats
    assert not problem(sensitive_features=TABLE["age"] + 30 * noise > 60).data.repeats  # it keeps the name "age"
    assert not problem(sensitive_features=(TABLE["age"] + 5 * noise).rename("years")).data.repeats


def test_an_integer_is_the_same_column_to_problem_and_the_estimators():
    X, y = np.column_stack([TABLE["age"], IS_MALE, TABLE["income"]]), TABLE["y"]
    for rows, name in [(X, "x1"), (pd.DataFrame(X), "1"), (pd.DataFrame(X, columns=list("abc")), "b")]:
        ours = elc.Problem(rows, y, sensitive_features=1, constraints=[]).solve()
        theirs = elc.FairLogisticRegression(0, sensitive_features=1).fit(rows, y).result_
        assert ours.setting["sensitive"] == theirs.setting["sensitive"] == [f"{name}: 2 groups"]
    with pytest.warns(UserWarning, match="labelled 2, not position 2"):
        model = elc.FairLogisticRegression(0, sensitive_features=2).fit(pd.DataFrame(X, columns=[1, 2, 3]), y)
    assert model.result_.setting["sensitive"] == ["2: 2 groups"]


def test_a_column_that_tells_the_group_is_named():
    with pytest.warns(elc.FairnessWarning, match="'town' tells each row's group"):
        assert "town" in features(TABLE, sensitive_features=(TABLE["town"] == "north").to_numpy())


def test_no_coefficient_rests_on_a_few_rows(tmp_path):
    table = TABLE.assign(**{name: TABLE[name].mask(TABLE.index == 7) for name in ("age", "town", "grade")})
    table["bonus"] = np.where(TABLE.index == 3, 31337, 0)
    with pytest.warns(elc.DataWarning, match="Left out 'bonus'"):
        fit(table, monotone={"grade": 1}).save(tmp_path / "model.json")
    loaded = elc.load(tmp_path / "model.json")
    assert loaded.coef.filter(regex="missing|bonus").empty
    with warnings.catch_warnings(action="error"):
        loaded.predict(table)
    assert len(fit(table, min_rows=1).coef.filter(regex="missing|bonus")) == 4
