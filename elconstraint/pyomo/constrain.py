"""A fairness constraint as a Pyomo block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array, weighted
from ..constraints import Constraint
from ..constraints.conditions import Box, Condition, Likelihood
from ..fairness.moments import gathered
from ..fairness.scores import MARGIN
from ..program.plugin import make_condition
from ..program.start import Guess
from .expressions import PYOMO, Margins, as_margins, dot, score_sums
from .rowsum import Shared


@dataclass(frozen=True)
class _Rows(Shared):
    condition: Condition


class BlockOrigin:
    """What a block was built from, which lets SolverFactory("elconstraint") find it a safe start."""

    def __init__(self, margins: Margins, condition: Condition) -> None:
        self.margins, self._rows = margins, _Rows(condition)
        self.chi2: Any = None  # as built; a user may rewrite it
        self.prices: Array | None = None  # known once the variables hold a good start or a solution

    @property
    def condition(self) -> Condition:
        return self._rows.condition


def constrain(
    margins: Any,
    sensitive_features: Any,
    constraint: Constraint,
    *,
    y: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    weight_type: str = "sampling",
    categorical: Any = None,
    continuous: Any = None,
) -> pyo.Block:
    """A block that makes the model meet `constraint`. Give `y` where the criterion picks rows by class.

    `margins` come from `margins()`, or are any Pyomo expressions, one for each row.
    """
    z = as_margins(margins)
    population = z.population(
        sensitive_features=sensitive_features,
        y=y,
        pos_label=pos_label,
        sample_weight=sample_weight,
        weight_type=weight_type,
        categorical=categorical,
        continuous=continuous,
    )
    return condition_block(z, make_condition(population, constraint))


def condition_block(z: Margins, condition: Condition | None) -> pyo.Block:
    block = pyo.Block(concrete=True)
    if condition is None:
        return block
    block._fairness = BlockOrigin(z, condition)
    block.columns = pyo.Set(initialize=condition.names)
    if isinstance(condition, Box):
        _add_box(block, z, condition)
        return block
    block.lam = pyo.Var(block.columns, initialize=0.0)
    block.bound = pyo.Param(initialize=condition.bound, mutable=True)
    statistic, equations = (_vectorized if z.expressions is None else _algebraic)(block, z, condition)
    block.chi2 = pyo.Constraint(expr=statistic <= block.bound)
    block._fairness.chi2 = block.chi2.expr
    block.lambda_equation = pyo.Constraint(block.columns, rule={name: each == 0 for name, each in equations.items()})
    return block


def apply_guess(block: pyo.Block, guess: Guess, loss_weight: float = 1.0) -> None:
    block._fairness.prices = guess.prices * loss_weight
    if len(guess.lam):
        block.lam.set_values(dict(zip(block.columns, guess.lam.tolist(), strict=True)))
    for k, equation in getattr(block, "mean_equation", {}).items():
        block.mean_score[k] = pyo.value(block.mean_score[k] - equation.body)


def _add_box(block: pyo.Block, z: Margins, box: Box) -> None:
    covariances = [
        total / moment.size
        for moment in box.moments
        for total in score_sums(z, "sum_g", moment.rows, len(moment.names), box.score)
    ]
    rows = {
        name: covariance == upper if lower == upper else (lower, covariance, upper)
        for name, covariance, lower, upper in zip(
            box.names, covariances, box.lower.tolist(), box.upper.tolist(), strict=True
        )
    }
    block.covariance = pyo.Constraint(block.columns, rule=rows)


def _vectorized(block: pyo.Block, z: Margins, condition: Likelihood) -> tuple[Any, dict[str, Any]]:
    statistic: Any = 0
    equations: dict[str, Any] = {}
    for moment, term in zip(condition.moments, condition.terms(), strict=True):
        first, *rest = z.row_sums("empirical_likelihood", term, [block.lam[name] for name in moment.names])
        statistic = statistic + first
        equations.update(zip(moment.names, rest, strict=True))
    return statistic, equations


def _algebraic(block: pyo.Block, z: Margins, condition: Likelihood) -> tuple[Any, dict[str, Any]]:
    """(8) as the paper writes it. Named parts are shared, so the model grows linearly with the rows."""
    block.rows = pyo.RangeSet(0, len(z) - 1)
    block.score = pyo.Expression(block.rows, rule={i: condition.score(each, PYOMO) for i, each in enumerate(z)})
    means = [dot(weighted(np.ones(len(z)), gathered(m.rows).mass) / m.size, block.score) for m in condition.moments]
    if condition.score == MARGIN and z.features and z.are_variables:
        block.mean_score = pyo.Expression(range(len(means)), rule=dict(enumerate(means)))
    else:  # a non-linear mean inside every row's term would cost a solver rows² for each Hessian
        block.mean_score = pyo.Var(range(len(means)), initialize=0.0)
        defined = {k: block.mean_score[k] == mean for k, mean in enumerate(means)}
        block.mean_equation = pyo.Constraint(range(len(means)), rule=defined)
    block.tilt = pyo.Expression(block.rows, initialize=1)  # 1 + λ'g
    logs, equations = [], {}
    for k, moment in enumerate(condition.moments):
        rows = gathered(moment.rows)
        counts, mass = weighted(np.ones(len(z)), rows.counts), weighted(np.ones(len(z)), rows.mass)
        lam, ratios = [block.lam[name] for name in moment.names], {}
        for i in np.flatnonzero(mass).tolist():
            centred = block.score[i] - block.mean_score[k]
            block.tilt[i] = 1 + dot(rows.columns[:, i], lam) * centred
            logs.append(float(counts[i]) * pyo.log(block.tilt[i]))
            ratios[i] = centred / block.tilt[i]
        for name, column in zip(moment.names, rows.columns, strict=True):
            equations[name] = dot(counts * column, ratios)
    return 2 * pyo.quicksum(logs), equations
