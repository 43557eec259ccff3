"""scikit-learn's own checks, without a constraint and with one."""

from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import elconstraint as elc

ESTIMATORS = [
    elc.FairLogisticRegression(alpha=0, weight_type="frequency"),
    elc.FairLogisticRegression(sensitive_features=0, weight_type="frequency"),
    elc.FairLinearRegression(alpha=0, weight_type="frequency"),
    elc.FairLinearRegression(sensitive_features=0, weight_type="frequency"),
    elc.FairClassifier(LogisticRegression(tol=1e-10), alpha=0, weight_type="frequency"),
    elc.FairClassifier(LogisticRegression(tol=1e-10), sensitive_features=0, weight_type="frequency"),
]


def expected_failures(estimator):
    if estimator.sensitive_features is not None and isinstance(estimator, elc.FairClassifier):
        return {"check_estimators_nan_inf": "it puts NaN into the sensitive column, which prediction does not read"}
    if estimator.sensitive_features is not None:
        return {"check_estimators_pickle": "it puts NaN into the continuous sensitive column, which is an error"}
    if isinstance(estimator, elc.FairLinearRegression):
        return {"check_regressors_train": "it sets alpha=0.01, which asks for fairness without a sensitive column"}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn(estimator, check):
    check(estimator)
