"""An L1 support vector machine in CVXPY, under the EL constraint."""

import cvxpy as cp
import numpy as np
import pandas as pd

import elconstraint as elc
import elconstraint.cvxpy as fair

credit = elc.german_credit()
X = pd.get_dummies(credit.drop(columns=["credit", "sex", "age", "personal_status"]), dtype=float)
signs = np.where(credit["credit"] == "good", 1, -1)

theta, intercept = cp.Variable(X.shape[1]), cp.Variable()
margins = (X / X.std()).to_numpy() @ theta + intercept
problem = cp.Problem(
    cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(signs, margins))) + 15 * cp.norm1(theta)),
    fair.constrain(margins, credit["age"], elc.EmpiricalLikelihood(0.2, score="margin")),
)
problem.solve(method="elconstraint", solver="CLARABEL")

test = elc.covariance_test(margins.value, credit["age"])
print(f"{problem.status}: {np.sum(np.abs(theta.value) > 1e-6)} of {theta.size} features used, {test}")
