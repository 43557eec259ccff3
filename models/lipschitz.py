"""Individual and group fairness together in CVXPY: similar applicants get similar margins, and the EL test passes."""

import cvxpy as cp
import numpy as np
import pandas as pd

import elconstraint as elc
import elconstraint.cvxpy as fair

credit = elc.german_credit()
X = pd.get_dummies(credit.drop(columns=["credit", "sex", "age", "personal_status"]), dtype=float)
X = ((X - X.mean()) / X.std()).to_numpy()
signs = np.where(credit["credit"] == "good", 1, -1)
LIPSCHITZ = 0.5

theta, intercept = cp.Variable(X.shape[1]), cp.Variable()
margins = X @ theta + intercept
problem = cp.Problem(
    cp.Minimize(cp.sum(cp.logistic(-cp.multiply(signs, margins)))),
    [
        cp.norm2(theta) <= LIPSCHITZ,  # so |z − z'| ≤ LIPSCHITZ · ‖x − x'‖ for every two people
        *fair.constrain(margins, credit[["sex", "age"]], elc.EmpiricalLikelihood(0.2)),
    ],
)
problem.solve(method="elconstraint", solver="CLARABEL")

test = elc.covariance_test(1 / (1 + np.exp(-margins.value)), credit[["sex", "age"]])
print(f"{problem.status}: ‖θ‖ = {np.linalg.norm(theta.value):.3f}, {test}")
