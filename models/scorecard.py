"""A credit scorecard in Pyomo: known signs, a monotone scale, an approval budget and one line of fairness."""

from itertools import pairwise

import pyomo.environ as pyo

import elconstraint as elc
import elconstraint.pyomo as fair

credit = elc.german_credit()
X = credit.drop(columns=["credit", "sex", "age", "personal_status"])
savings = ["below_100_DM", "100_to_500_DM", "500_to_1000_DM", "1000_DM_or_more"]

model = pyo.ConcreteModel()
model.points = pyo.Var(fair.feature_names(X))
model.base = pyo.Var()
margins = fair.margins(X, model.points, model.base)

shrinkage = sum(points**2 for name, points in model.points.items() if "=" in name) / 2
model.loss = pyo.Objective(expr=fair.log_loss(margins, credit["credit"], pos_label="good") + shrinkage)

for burden in ("duration_months", "credit_amount", "dependents"):
    model.points[burden].setub(0)
model.more_savings_never_hurt = pyo.ConstraintList()
for less, more in pairwise(savings):
    model.more_savings_never_hurt.add(model.points[f"savings={less}"] <= model.points[f"savings={more}"])
model.budget = pyo.Constraint(expr=fair.mean_score(margins, "probability") <= 0.6)
model.fair = fair.constrain(margins, credit[["sex", "age"]], elc.EmpiricalLikelihood(0.05))

model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
pyo.assert_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))

for level in savings:
    print(f"savings {level:16} {model.points[f'savings={level}'].value:+.3f}")
print(f"expected approvals {pyo.value(model.budget.body):.3f}, at a price of {-model.dual[model.budget]:.1f}")
print(f"EL statistic {pyo.value(model.fair.chi2.body):.3f} against {pyo.value(model.fair.bound):.3f}")
