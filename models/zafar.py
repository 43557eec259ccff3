"""Problem (2), of Zafar et al., through CVXPY. Each threshold has the units of its column."""

import elconstraint as elc

credit = elc.german_credit().drop(columns="personal_status")

problem = elc.Problem(
    credit,
    "credit",
    sensitive_features=["sex", "age"],
    constraints=[elc.CovarianceThreshold(c={"sex": 0.02, "age": 0.5})],
    l2=0,
)
result = problem.solve(solver="clarabel")
print(result.summary())
