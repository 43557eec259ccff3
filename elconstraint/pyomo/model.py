"""A Program as a Pyomo model, and its coefficients read back."""

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array
from ..base.errors import InputError
from ..program import Program
from ..program.start import Start
from .constrain import apply_guess, condition_block
from .expressions import Margins, loss_sum
from .rowsum import Features


def build_model(program: Program, start: Start, vectorized: bool) -> pyo.ConcreteModel:
    names = program.design.encoding.names
    model = pyo.ConcreteModel(name="elconstraint")
    model.features = pyo.Set(initialize=names)
    model.theta = pyo.Var(model.features, initialize=dict(zip(names, start.beta.tolist(), strict=False)))
    model.intercept = pyo.Var(initialize=float(start.beta[-1]))
    model.intercept.fixed = not program.fit_intercept
    theta = list(model.theta.values())
    if program.bounds is not None:
        for variable, bounds in zip(theta, program.bounds.T.tolist(), strict=True):
            variable.bounds = bounds

    z = Margins(Features(program.design, program.work, program.target.unit), [*theta, model.intercept])
    if not vectorized:
        model.rows = pyo.RangeSet(0, len(z) - 1)
        model.margin = pyo.Expression(model.rows, rule=dict(enumerate(z)))
        z.expressions = list(model.margin.values())
    model.margins = z

    penalty = [ridge / 2 * t**2 for ridge, t in zip(program.ridge.tolist(), theta, strict=True) if ridge]
    if program.quadratic is not None:
        folded = np.triu(program.quadratic) + np.triu(program.quadratic, 1)
        penalty += [float(folded[j, k]) * (theta[j] * theta[k]) for j, k in np.argwhere(folded).tolist()]
    model.objective = pyo.Objective(expr=pyo.quicksum([loss_sum(z, program.target), *penalty]))

    for k, (condition, guess) in enumerate(zip(program.conditions, start.guesses, strict=True)):
        block = condition_block(z, condition)
        model.add_component("fair" if k == 0 else f"fair_{k + 1}", block)
        apply_guess(block, guess)
    return model


def read_beta(model: pyo.ConcreteModel, names: list[str]) -> Array:
    try:
        return np.array([*(model.theta[name].value for name in names), model.intercept.value], dtype=float)
    except (AttributeError, KeyError):
        raise InputError("The model lacks this problem's theta and intercept. Start from its to_pyomo().") from None
