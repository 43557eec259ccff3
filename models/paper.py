"""Problem (8) exactly as in Liu and Zhao: the test is on the margins, and there is no penalty."""

import elconstraint as elc

credit = elc.german_credit().drop(columns="personal_status")

problem = elc.Problem(
    credit,
    "credit",
    sensitive_features=["sex", "age"],
    constraints=[elc.EmpiricalLikelihood(alpha=0.05, score="margin")],
    l2=0,
)
result = problem.solve(solver="ipopt")
print(result.summary())
