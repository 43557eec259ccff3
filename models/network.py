"""A one-hidden-layer network in Pyomo. Its margins are ordinary non-linear expressions."""

import numpy as np
import pyomo.environ as pyo

import elconstraint as elc
import elconstraint.pyomo as fair

credit = elc.german_credit().head(400)
X = credit[["duration_months", "credit_amount", "installment_rate", "residence_since", "existing_credits"]]
X = ((X - X.mean()) / X.std()).to_numpy()
inputs, units = range(X.shape[1]), range(3)
random = np.random.default_rng(0)  # units that start alike stay alike

model = pyo.ConcreteModel()
model.hidden = pyo.Var(units, inputs, initialize=lambda *_: random.normal())
model.output = pyo.Var(units, initialize=lambda *_: random.normal())
model.bias = pyo.Var(initialize=0)
margins = [
    model.bias + sum(model.output[u] * pyo.tanh(sum(model.hidden[u, j] * x[j] for j in inputs)) for u in units)
    for x in X
]

decay = 0.2 * sum(weight**2 for weight in [*model.hidden.values(), *model.output.values()])
model.loss = pyo.Objective(expr=fair.log_loss(margins, credit["credit"]) + decay)
model.fair = fair.constrain(margins, credit[["sex", "age"]], elc.EmpiricalLikelihood(0.5))
pyo.assert_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))

probabilities = 1 / (1 + np.exp([-pyo.value(margin) for margin in margins]))
test = elc.covariance_test(probabilities, credit[["sex", "age"]])
print(f"objective {pyo.value(model.loss):.2f}, {test}")
