"""A Program as a Pyomo model, and its coefficients read back."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array
from ..base.errors import InputError
from ..program import Program
from ..program.applied import AppliedConstraint
from ..program.start import Start
from .block import FairnessBlock
from .expressions import Margins, loss_sum
from .sum_over_rows import Features

ZERO = 1e-7  # in margins per spread of a column: a solver that stays inside its bounds leaves less than this


def build_model(
    program: Program, start: Start, vectorized: bool, applied: Sequence[AppliedConstraint] = ()
) -> pyo.ConcreteModel:
    """Given the constraint behind each condition, SolverFactory("elconstraint") can calibrate the model anew."""
    model = pyo.ConcreteModel(name="elconstraint")
    model.features = pyo.Set(initialize=program.design.encoding.names)
    model.theta, model.intercept = pyo.Var(model.features), pyo.Var()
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

    penalty = [ridge / 2 * (t * t) for ridge, t in zip(program.ridge.tolist(), theta, strict=True) if ridge]
    if program.quadratic is not None:
        folded = np.triu(program.quadratic) + np.triu(program.quadratic, 1)
        penalty += [float(folded[j, k]) * (theta[j] * theta[k]) for j, k in np.argwhere(folded).tolist()]
    if program.lasso is not None:
        penalty += _split_theta(model, program)
    model.objective = pyo.Objective(expr=pyo.quicksum([loss_sum(z, program.target), *penalty]))

    model._built_constraints = list(model.component_data_objects(pyo.Constraint))
    model._built_variables = [(variable, variable.bounds, variable.fixed) for variable in z.coefficients]
    model._built_blocks = [FairnessBlock(z, each, program) for each, _ in zip_longest(applied, program.conditions)]
    for k, fairness in enumerate(model._built_blocks):
        model.add_component("fair" if k == 0 else f"fair_{k + 1}", fairness.block)
        fairness.set_condition(program.conditions[k])
    set_start(model, start)
    return model


def _split_theta(model: pyo.ConcreteModel, program: Program) -> list[object]:
    """The terms of the L1 penalty, which is smooth in θ = positive − negative. One part is zero at an optimum."""
    assert program.lasso is not None
    model.positive, model.negative = (pyo.Var(model.features, bounds=(0, None)) for _ in range(2))
    model.parts = pyo.Constraint(model.features, rule=lambda m, j: m.theta[j] - m.positive[j] + m.negative[j] == 0)
    model.scaling_factor = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    scales = program.design.encoding.scales * np.sqrt(program.design.rows) / program.target.unit
    for component in (model.positive, model.negative, model.parts):
        model.scaling_factor.update(zip(component.values(), scales.tolist(), strict=True))
    weights = zip(model.features, program.lasso.tolist(), strict=True)
    return [weight * part[name] for name, weight in weights for part in (model.positive, model.negative)]


def set_start(model: pyo.ConcreteModel, start: Start) -> None:
    for variable, value in zip(model.margins.coefficients, start.beta.tolist(), strict=True):
        variable.set_value(value, skip_validation=True)
    for name in getattr(model, "parts", ()):
        value = model.theta[name].value
        model.positive[name], model.negative[name] = max(value, 0.0), max(-value, 0.0)
    for fairness, guess in zip(model._built_blocks, start.guesses, strict=True):
        fairness.apply_guess(guess)


def read_beta(model: pyo.ConcreteModel, program: Program) -> Array:
    encoding = program.design.encoding
    try:
        beta = np.array([*(model.theta[name].value for name in encoding.names), model.intercept.value], dtype=float)
    except (AttributeError, KeyError):
        raise InputError("The model lacks this problem's theta and intercept. Start from its to_pyomo().") from None
    if program.lasso is not None or program.bounds is not None:
        at_rest = True if program.lasso is not None else np.isfinite(program.bounds).any(axis=0)  # type: ignore[arg-type]
        beta[:-1][at_rest & (np.abs(beta[:-1]) * encoding.scales < ZERO * program.target.unit)] = 0
    return beta
