"""A fair choice in Pyomo: the 10 best of 40 candidates, such that being chosen shows no link with sex or age.

Nothing is learnt here. The 0/1 variables themselves are the margins.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import elconstraint as elc
import elconstraint.pyomo as fair

random = np.random.default_rng(0)
people = pd.DataFrame({"sex": random.choice(["female", "male"], 40), "age": random.uniform(22, 65, 40)})
merit = random.normal(size=40) + (people["sex"] == "male") - people["age"] / 20

model = pyo.ConcreteModel()
model.chosen = pyo.Var(people.index, domain=pyo.Binary)
model.merit = pyo.Objective(expr=sum(merit[i] * model.chosen[i] for i in people.index), sense=pyo.maximize)
model.places = pyo.Constraint(expr=sum(model.chosen.values()) == 10)
model.fair = fair.constrain(model.chosen, people, elc.EmpiricalLikelihood(0.5, score="margin"))
pyo.assert_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))

chosen = np.array([each.value for each in model.chosen.values()])
test = elc.covariance_test(chosen, people)
print(people.assign(merit=merit)[chosen == 1].round(1))
print(f"merit {pyo.value(model.merit):.2f}, against {merit.nlargest(10).sum():.2f} without the constraint; {test}")
