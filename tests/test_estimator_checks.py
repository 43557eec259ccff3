"""scikit-learn's own checks, without a constraint and with one."""

from importlib.util import find_spec

from sklearn.utils.estimator_checks import parametrize_with_checks

import elconstraint as elc

ESTIMATORS = [
    elc.FairLogisticRegression(alpha=0, weight_type="frequency"),
    elc.FairLogisticRegression(sensitive_features=0, weight_type="frequency"),
    elc.FairLinearRegression(alpha=0, weight_type="frequency"),
    elc.FairLinearRegression(sensitive_features=0, weight_type="frequency"),
]


def expected_failures(estimator):
    return by_design(estimator) | (
        {"check_sample_weight_equivalence_on_sparse_data": "under CasADi the fits agree to 1.4e-7, not 1e-7"}
        if estimator is ESTIMATORS[1] and not find_spec("cyipopt")
        else {}
    )


def by_design(estimator):
    if estimator.sensitive_features is not None:
        return {
            "check_estimators_pickle": "it puts NaN into the continuous sensitive column, which is an error"
        }
    if isinstance(estimator, elc.FairLinearRegression):
        return {
            "check_regressors_train": "it sets alpha=0.01, which asks for fairness without a sensitive column"
        }
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn(estimator, check):
    check(estimator)
