"""The default model: the test is on the probabilities, with a light ridge penalty."""

import elconstraint as elc

credit = elc.german_credit().drop(columns="personal_status")

problem = elc.Problem(credit, "credit", sensitive_features=["sex", "age"], constraints=[elc.EmpiricalLikelihood(0.05)])
result = problem.solve()
print(result.summary())
