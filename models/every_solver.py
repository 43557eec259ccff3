"""One problem on every solver that is installed."""

import elconstraint as elc

credit = elc.german_credit().drop(columns="personal_status")
problem = elc.Problem(credit, "credit", sensitive_features=["sex", "age"], constraints=[elc.EmpiricalLikelihood(0.05)])

results = {name: problem.solve(solver=name) for name in elc.available_solvers()}
for name, result in results.items():
    statistic = result.constraints[0].statistic
    print(
        f"{name:12} {result.termination:16} objective {result.objective:.7f}  T {statistic:.4f}  {result.seconds:.2f} s"
    )
