"""A points scorecard in Pyomo: whole points from -3 to 3 on at most four yes-or-no questions, under the EL test."""

import pandas as pd
import pyomo.environ as pyo

import elconstraint as elc
import elconstraint.pyomo as fair

credit = elc.german_credit()
questions = pd.get_dummies(credit[["checking_account", "housing"]]).assign(
    over_two_years=credit["duration_months"] > 24,
    over_5000_DM=credit["credit_amount"] > 5000,
    little_saved=credit["savings"] == "below_100_DM",
)
MOST_QUESTIONS, MOST_POINTS, LOG_ODDS_PER_POINT = 4, 3, 0.5

model = pyo.ConcreteModel()
model.questions = pyo.Set(initialize=fair.feature_names(questions))
model.points = pyo.Var(model.questions, domain=pyo.Integers, bounds=(-MOST_POINTS, MOST_POINTS))
model.asked = pyo.Var(model.questions, domain=pyo.Binary)
model.base = pyo.Var()
margins = fair.margins(LOG_ODDS_PER_POINT * questions, model.points, model.base)

model.loss = pyo.Objective(expr=fair.log_loss(margins, credit["credit"], pos_label="good"))
model.only_if_asked = pyo.Constraint(
    model.questions, [-1, 1], rule=lambda m, name, sign: sign * m.points[name] <= MOST_POINTS * m.asked[name]
)
model.short = pyo.Constraint(expr=sum(model.asked.values()) <= MOST_QUESTIONS)
model.fair = fair.constrain(margins, credit["age"], elc.EmpiricalLikelihood(0.05, score="probability"))

results = pyo.SolverFactory("elconstraint").solve(model, timelimit=60)
print(results.solver.message)
for name, points in model.points.items():
    if points.value:
        print(f"{points.value:+.0f}  {name}")
print(f"Approve above {-model.base.value / LOG_ODDS_PER_POINT:.1f} points.")
