"""FairClassifier."""

import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, special
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import ROOT

import elconstraint as elc
from elconstraint.fitting.certify import split


def people(rows, seed):
    """The label rests on a product, which no additive model can learn, and on a column that differs by sex."""
    rng = np.random.default_rng(seed)
    sex = rng.integers(0, 2, rows)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X["c"] += 1.5 * sex
    y = 4 * X["a"] * X["b"] + X["c"] - 0.75 + rng.logistic(size=rows) > 0
    return X, y * 1, pd.Series(np.where(sex, "m", "f"), name="sex")


X, Y, SEX = people(3000, 0)
NEW, NEW_Y, NEW_SEX = people(10_000, 1)


def gap(model):
    return np.ptp(pd.Series(model.predict(NEW)).groupby(NEW_SEX).mean())


def fit(estimator, rows=X, labels=Y, **options):
    return elc.FairClassifier(estimator, **options).fit(rows, labels, sensitive_features=SEX)


def boosted(library):
    if library == "sklearn":
        return HistGradientBoostingClassifier(max_iter=40)
    module = pytest.importorskip(library)
    if library == "xgboost":
        return module.XGBClassifier(n_estimators=30, n_jobs=1)
    return module.LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1)


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_it_keeps_what_boosted_trees_learn_and_closes_their_gap(library):
    model, free = fit(boosted(library)), boosted(library).fit(X, Y)
    assert gap(model) < 0.06 < 0.12 < gap(free)
    assert model.score(NEW, NEW_Y) > 0.76  # the true probabilities give 0.79 at a gap of 0.06, and a line 0.5


def test_a_classifier_that_memorises_does_not_fool_the_constraint():
    """On its own training rows a forest makes no errors, so there it seems to have equal odds."""

    def odds_gap(model):
        decided = pd.Series(model.predict(NEW))
        return max(np.ptp(decided[label == NEW_Y].groupby(NEW_SEX).mean()) for label in (0, 1))

    forest = RandomForestClassifier(40, random_state=0)
    honest = fit(forest, criterion="equalized_odds")
    with pytest.warns(elc.FairnessWarning, match="almost no error on these rows"):
        fooled = fit(FrozenEstimator(forest.fit(X, Y)), criterion="equalized_odds")
    assert odds_gap(honest) < 0.07 < 0.1 < odds_gap(fooled)


def test_the_correction_is_the_problem_on_out_of_fold_scores():
    folds = KFold(4)
    model = fit(LogisticRegression(), cv=folds, constraint_score="probability")
    scores = cross_val_predict(LogisticRegression(), X, Y, cv=folds, method="predict_proba")[:, 1]
    constraint = elc.EmpiricalLikelihood(score="probability")
    problem = elc.Problem(X.assign(p=scores), Y, sensitive_features=SEX, base_score="p", constraints=constraint)
    np.testing.assert_allclose(model.result_.coef, problem.solve().coef, atol=1e-6)
    whole = LogisticRegression().fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(special.logit(model.with_base_score(NEW)["base_score"]), whole, atol=1e-9)


def test_the_classifier_never_sees_a_sensitive_column_or_its_copy():
    table = X.assign(sex=SEX, SEX=(SEX == "m") + 1, id=np.arange(len(X)))
    model = elc.FairClassifier(LogisticRegression(), sensitive_features="sex", drop="id").fit(table, Y)
    assert list(model.estimator_.feature_names_in_) == list("abcd")
    np.testing.assert_array_equal(model.predict(X[list("dcba")]), model.predict(table))
    assert model.predict(X.iloc[0]) == model.predict(X.iloc[0].to_dict()) == model.predict(X[:1])
    with pytest.raises(elc.InputError, match="lacks the column 'a'"):
        model.predict(X.drop(columns="a"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_array_may_come_with_its_sensitive_column_or_without(form):
    both = form(np.column_stack([X, SEX == "m"]))
    model = elc.FairClassifier(LogisticRegression(), sensitive_features=-1).fit(both, Y)
    np.testing.assert_allclose(model.predict_proba(form(X.to_numpy())), model.predict_proba(both))
    assert model.estimator_.n_features_in_ == 4 and model.result_.constraints[0].p_value > 0.049


def test_a_frozen_classifier_is_not_fitted_again():
    other, labels, sex = people(3000, 2)
    incumbent = boosted("sklearn").fit(other[list("cab")], labels)
    model = fit(FrozenEstimator(incumbent))
    np.testing.assert_allclose(model.with_base_score(X)["base_score"], incumbent.predict_proba(X[list("cab")])[:, 1])
    assert gap(model) < 0.06 and elc.covariance_test(model.predict(X), SEX).p_value > 0.049

    knows_sex = FrozenEstimator(LogisticRegression().fit(other.assign(male=sex == "m"), labels))
    with pytest.raises(elc.InputError, match="reads 'male'.*aware=True"):
        fit(knows_sex, X.assign(male=SEX == "m"))
    assert fit(knows_sex, X.assign(male=SEX == "m"), aware=True).result_.ok


def test_text_labels_and_columns_with_a_classifier_that_has_no_probabilities():
    table, words = (
        X.assign(ab=X["a"] * X["b"], town=np.resize(["north", "south"], len(X))),
        Y.map({1: "approved", 0: "denied"}),
    )
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"), LinearSVC())
    model = fit(pipeline, table, words, pos_label="approved", selection_rate=0.7)
    assert list(model.classes_) == ["approved", "denied"]
    assert (model.predict(table) == "approved").mean() == pytest.approx(0.7, abs=0.03)
    assert model.with_base_score(table)["base_score"].corr(Y) > 0.5
    assert model.result_.reasons(model.with_base_score(table[:3])).shape == (3, 4)


def test_a_pickle_holds_no_training_rows():
    few, many = (
        elc.FairClassifier(LogisticRegression()).fit(NEW[:rows], NEW_Y[:rows], sensitive_features=NEW_SEX[:rows])
        for rows in (500, 10_000)
    )
    assert len(pickle.dumps(many)) < len(pickle.dumps(few)) + 3000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(many)).predict_proba(X), many.predict_proba(X))


def test_a_search_reaches_the_classifiers_arguments():
    with sklearn.config_context(enable_metadata_routing=True):
        model = elc.FairClassifier(DecisionTreeClassifier(random_state=0))
        search = GridSearchCV(model, {"estimator__max_depth": [1, 6]}, cv=2, error_score="raise")
        assert search.fit(X, Y, sensitive_features=SEX).best_params_ == {"estimator__max_depth": 6}


def test_mistakes_are_named():
    with pytest.raises(elc.InputError, match="must be a scikit-learn classifier, not Ridge"):
        fit(Ridge())
    with pytest.raises(elc.InputError, match="exactly one test fold"):
        fit(LogisticRegression(), cv=ShuffleSplit(3))
    with pytest.raises(elc.InputError, match="needs sensitive_features"):
        elc.FairClassifier(LogisticRegression()).fit(X, Y)
    with pytest.warns(UserWarning, match="Pipeline takes no sample_weight"):
        elc.FairClassifier(make_pipeline(LogisticRegression()), alpha=0).fit(X, Y, sample_weight=1 + Y)


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = runpy.run_path(str(ROOT / "examples/incumbent.py"))
    gaps = made["outcomes"].loc["male"] - made["outcomes"].loc["female"]
    assert abs(gaps["corrected"]) < 0.03 < 0.1 < gaps["incumbent"]
    assert np.ptp(made["outcomes"].loc["accepted who repay"]) < 0.025
    assert made["reasons"]["reason_1"].notna().all()


def test_a_certificate_judges_the_deployed_model_on_rows_that_no_copy_saw():
    constraint = elc.CertifiedGap(0.15)
    model = fit(DecisionTreeClassifier(min_samples_leaf=5, random_state=0), constraints=constraint)
    population = elc.Problem(X, Y, sensitive_features=SEX).data.population
    aside = split(population, constraint)[1].people.items[0].mass > 0
    assert model.estimator_.tree_.n_node_samples[0] == (~aside).sum()
    flipped = fit(clone(model.estimator), X.mask(np.outer(aside, [0, 0, 0, 1]) > 0, 0.0), constraints=constraint)
    np.testing.assert_array_equal(flipped.with_base_score(NEW), model.with_base_score(NEW))
    assert gap(model) < 0.15


@pytest.mark.parametrize("library", ["sklearn", "lightgbm"])
def test_declared_missing_values_and_one_row_reach_the_classifier_as_in_training(library):
    blank = X.assign(a=X["a"].mask(X.index % 20 == 0), d=X["d"].mask(X.index % 30 == 0))
    blank["town"] = pd.Categorical(np.resize(["north", "south", "east"], len(X)))
    coded = blank.assign(a=blank["a"].fillna(999_999_999), d=blank["d"].astype(object).fillna("Exempt"))
    model = fit(boosted(library), coded, missing=[999_999_999, "Exempt"], alpha=0)
    expected = fit(boosted(library), blank, alpha=0).predict_proba(blank)
    np.testing.assert_allclose(model.predict_proba(coded), expected, atol=1e-9)
    for at in (0, 1):
        np.testing.assert_allclose(model.predict_proba(coded.iloc[at]), expected[[at]], atol=1e-9)


def test_the_copies_learn_the_labels_as_problem_reads_them():
    words = Y.map({1: "yes", 0: "no"}).mask((Y == 1) & (X.index % 9 == 0), "yes.")
    ours = fit(LogisticRegression(class_weight={"yes": 3, "no": 1}), labels=words, monotone={"base_score": 1})
    plain = fit(LogisticRegression(class_weight={1: 3, 0: 1}))
    np.testing.assert_allclose(ours.with_base_score(X), plain.with_base_score(X))
    assert ours.result_.coef["logit(base_score)"] >= 0
