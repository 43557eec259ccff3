import pickle
from inspect import signature

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import biased

import elconstraint as elc
from elconstraint import FairLinearRegression, FairLogisticRegression

X, y, group = biased()
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(
    town=np.resize(["north", "south", "east"], len(y)), sex=np.where(group, "m", "f")
)
FEATURES = TABLE.drop(columns="sex")


def fit(table=TABLE, labels=y, **options):
    return FairLogisticRegression(sensitive_features="sex", **options).fit(table, labels)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_it_is_the_problems_model(german):
    features, labels, sensitive = german
    result = elc.Problem(features, labels, sensitive_features=sensitive).solve()
    model = FairLogisticRegression().fit(features, labels, sensitive_features=sensitive)
    np.testing.assert_array_equal(model.coef_, [result.coef])
    np.testing.assert_array_equal(model.predict_proba(features), result.predict_proba(features))
    assert model.intercept_ == [result.intercept]
    assert model.result_.constraints[0].active


def test_without_a_constraint_they_are_scikit_learns_models():
    ours, theirs = FairLogisticRegression(0, l2=0).fit(X, y), LogisticRegression(C=1e12, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    ours, theirs = FairLinearRegression(0, l2=0).fit(X, y), Ridge(0).fit(X, y)
    np.testing.assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=1e-7)


@pytest.mark.parametrize("kind", [FairLogisticRegression, FairLinearRegression])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_sensitive_column_by_position_is_no_feature_and_not_needed_to_predict(kind, form):
    both = form(np.column_stack([X, group]))
    smooth = {"constraint_score": "probability"} if kind is FairLogisticRegression else {}
    named = kind(sensitive_features=-1, **smooth).fit(both, y)
    passed = kind(**smooth).fit(X, y, sensitive_features=group)
    np.testing.assert_allclose(named.coef_, passed.coef_, atol=1e-7)
    np.testing.assert_allclose(named.predict(form(X)), named.predict(both))
    assert named.result_.constraints[0].statistic == pytest.approx(3.841459, abs=1e-5)


def test_arguments_reach_the_problem():
    weights = np.resize([1, 2, 3], len(y))
    options = {"penalties": [elc.GroupPenalty(0.1)], "l2": 3, "weight_type": "frequency", "drop": "d"}
    model = FairLogisticRegression(
        0.5, criterion="equal_opportunity", constraint_score="margin", solver="slsqp", **options
    ).fit(TABLE, y, sensitive_features=["sex"], sample_weight=weights)
    constraint = elc.EmpiricalLikelihood(0.5, "equal_opportunity", "margin")
    problem = elc.Problem(TABLE, y, sensitive_features="sex", constraints=constraint, sample_weight=weights, **options)
    np.testing.assert_array_equal(model.coef_, [problem.solve("slsqp").coef])
    (zafar,) = fit(constraints=elc.CovarianceThreshold(0.02)).result_.constraints
    assert abs(zafar.covariance[0]) == pytest.approx(0.02)


def test_classes_are_sorted_whichever_is_positive():
    words = np.array(["repaid", "default"])[y]
    model = fit(labels=words, pos_label="default", decision_threshold=0.3, constraint_score="probability")
    assert list(model.classes_) == ["default", "repaid"]
    assert model.result_.classes == ("repaid", "default")
    assert roc_auc_score(words, model.predict_proba(TABLE)[:, 1]) > 0.7
    assert roc_auc_score(words, model.decision_function(TABLE)) > 0.7
    assert list(model.predict(TABLE) == "default") == list(model.predict_proba(TABLE)[:, 0] > 0.3)
    np.testing.assert_allclose(model.coef_, fit(labels=words, constraint_score="probability").coef_, atol=1e-6)


def test_a_search_over_alpha_routes_sensitive_features_to_other_processes(routing):
    pipeline = make_pipeline(StandardScaler(), FairLogisticRegression())
    search = GridSearchCV(pipeline, {"fairlogisticregression__alpha": [0, 0.9]}, cv=2, n_jobs=2, error_score="raise")
    free, fair = search.fit(X, y, sensitive_features=group).cv_results_["mean_test_score"]
    assert free > fair + 0.02


def test_a_feature_selector_cannot_shift_sensitive_values_that_are_passed_to_fit(routing):
    rows = np.column_stack([np.zeros(len(y)), group, X])
    pipeline = make_pipeline(VarianceThreshold(), StandardScaler(), FairLogisticRegression())
    decided = pipeline.fit(rows, y, sensitive_features=group).predict(rows)
    assert elc.covariance_test(decided, group).p_value > 0.049
    rows[:, 1] = 1 - group  # its copy moved and was rescaled, and is still no feature
    np.testing.assert_array_equal(pipeline.predict(rows), decided)


def test_the_estimators_take_every_argument_of_problem():
    given_to_fit = {"X", "y", "sample_weight", "loss"}
    assert set(signature(elc.Problem).parameters) - given_to_fit <= set(FairLogisticRegression().get_params())
    model = fit(shapes=["a"], monotone={1: -1}, selection_rate=0.3, class_weight="balanced")
    assert model.predict(TABLE).mean() == pytest.approx(0.3, abs=0.005)
    assert model.result_.coef["b"] <= 0 and "a" not in model.result_.coef


def test_cross_validation_splits_sensitive_features_and_weights(routing):
    model = FairLogisticRegression().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
    metadata = {"sensitive_features": TABLE["sex"], "sample_weight": 1.0 + y}
    for fold in cross_validate(model, FEATURES, y, params=metadata, cv=3, return_estimator=True)["estimator"]:
        assert fold.result_.constraints[0].active
        assert fold.result_.setting["weights"] == "sampling"


def test_fairlearn_sees_the_gap_shrink():
    metrics = pytest.importorskip("fairlearn.metrics")
    free, fair = (
        metrics.MetricFrame(
            metrics=metrics.selection_rate, y_true=y, y_pred=model.predict(FEATURES), sensitive_features=group
        ).difference()
        for model in (fit(alpha=0), fit(alpha=0.9))
    )
    assert fair < 0.05 < 0.25 < free


def test_clone_pickle_and_a_second_fit():
    model = fit(constraints=[elc.EmpiricalLikelihood(0.5)])
    first, pickled = model.predict_proba(TABLE), pickle.dumps(model)
    assert not any(value.tobytes() in pickled for value in X[:20, 0]), "the pickle holds training rows"
    assert len(pickled) < X.nbytes
    assert pickle.loads(pickled).result_.summary() == model.result_.summary()
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(TABLE), first)
    np.testing.assert_array_equal(clone(model).fit(TABLE, y).predict_proba(TABLE), first)
    model.set_params(sensitive_features=None).fit(X[:, :2], y, sensitive_features=group)
    assert model.coef_.shape == (1, 2)
    assert not hasattr(model, "feature_names_in_")


def test_a_failed_solve_raises_and_leaves_no_model():
    model = fit().set_params(constraints=elc.CertifiedGap(0.001))
    with pytest.raises(elc.SolveError, match="not_certified"):
        model.fit(TABLE, y)
    with pytest.raises(NotFittedError):
        model.predict(TABLE)


def test_dask_input_gives_the_same_model_and_lazy_predictions():
    frames = pytest.importorskip("dask.dataframe")
    parts = frames.from_pandas(TABLE.assign(y=y), npartitions=2)
    model = fit(parts.drop(columns="y"), parts["y"], pos_label=0)
    np.testing.assert_allclose(model.predict_proba(parts).compute(), fit().predict_proba(TABLE), atol=1e-6)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (False, True), ("no", "yes")])
def test_any_two_labels_give_one_model(labels):
    model = fit(labels=np.array(labels)[y])
    np.testing.assert_array_equal(model.predict(TABLE), np.array(labels)[fit().predict(TABLE)])
    assert tuple(model.classes_) == labels


def test_columns_are_matched_by_name_and_a_new_category_is_counted():
    model = fit()
    np.testing.assert_array_equal(model.predict_proba(FEATURES.iloc[:, ::-1]), model.predict_proba(TABLE))
    with pytest.warns(elc.DataWarning, match="'town' has an unseen category in 2 rows"):
        model.predict(FEATURES.head(2).assign(town="west"))


def test_missing_sensitive_values_are_counted():
    model = fit(TABLE.assign(sex=TABLE["sex"].mask(TABLE.index < 40)))
    assert model.result_.setting["sensitive"] == ["sex: 2 groups, 40 missing"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: FairLogisticRegression().fit(X, y), "needs sensitive_features"),
        (lambda: FairLinearRegression().fit(X, y), "needs sensitive_features"),
        (lambda: FairLogisticRegression(sensitive_features="Sexx").fit(TABLE, y), "Did you mean 'sex'"),
        (lambda: FairLogisticRegression(sensitive_features=9).fit(X, y), "no column at position 9"),
        (lambda: FairLogisticRegression(sensitive_features=group).fit(X, y), "Pass values to fit"),
        (lambda: fit().fit(TABLE, y, sensitive_features=group), "both the constructor and fit"),
        (lambda: FairLogisticRegression().fit(X, y, sensitive_features=["f", "m"]), "not list the groups"),
        (lambda: fit(labels=y + group), "more than two values"),
        (lambda: fit(labels=pd.Series(y).sample(frac=1, random_state=0)), "different pandas indexes"),
        (lambda: fit(TABLE.assign(sex=TABLE["a"].mask(TABLE.index == 7))), "'sex'.* missing value.* row 7"),
        (lambda: fit(TABLE.assign(id=TABLE.index)), "'id' looks like a row identifier"),
        (lambda: fit(TABLE.assign(outcome=y)), "'outcome' of X repeats the label"),
        (lambda: fit(alpha=0.5, constraints=elc.CovarianceThreshold(0.1)), "takes the place of"),
        (lambda: fit(alpha=2), "alpha must be"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(elc.InputError, match=message):
        mistake()


def test_an_array_after_a_table_is_taken_by_position_with_a_warning():
    model = fit(TABLE.drop(columns="town"))
    with pytest.warns(UserWarning, match="no feature names"):
        np.testing.assert_array_equal(model.predict(X), model.predict(TABLE))
