"""A fairness condition as a Pyomo block, whose numbers can change between solves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array, weighted
from ..constraints.conditions import Box, Condition, Likelihood
from ..fairness.moments import gathered
from ..program.start import Guess
from .expressions import PYOMO, Margins, dot, score_sums
from .sum_over_rows import Shared, SummedTerm, SumOverRows


@dataclass(frozen=True)
class _SharedCondition(Shared):
    condition: Condition | None


class FairnessBlock:
    """A block, and what it was built from. That lets SolverFactory("elconstraint") find it a safe start."""

    def __init__(self, margins: Margins, condition: Condition | None) -> None:
        self.margins, self.block = margins, pyo.Block(concrete=True)
        self.block._fairness = self
        self._shared = _SharedCondition(None)
        self._components: list[str] = []
        self._built: list[tuple[Any, Any]] = []  # each row and its expression, which a user may rewrite
        self.sums: list[list[SumOverRows]] = []  # of each term, if the margins are vectorised
        self.floors: list[tuple[Any, float]] = []  # in plain algebra, each 1 + λ'g and the least that it can be
        self.prices: Array | None = None  # known once the variables hold a good start or a solution
        self.set_condition(condition)

    @staticmethod
    def all_in(model: Any) -> "list[FairnessBlock]":
        return [block._fairness for block in model.block_data_objects(active=True) if hasattr(block, "_fairness")]

    @property
    def condition(self) -> Condition | None:
        return self._shared.condition

    @property
    def rows(self) -> list[Any]:
        """For a likelihood: chi2, then the λ equation."""
        return [row for row, _ in self._built]

    @property
    def lam(self) -> list[Any]:
        return list(self.block.lam.values()) if isinstance(self.condition, Likelihood) else []

    @property
    def is_as_built(self) -> bool:
        """One with a row switched off or rewritten, or λ fixed, is solved as it stands."""
        return all(row.active and row.expr is built for row, built in self._built) and not any(
            each.fixed for each in self.lam
        )

    def set_condition(self, condition: Condition | None) -> bool:
        """Hold this condition from now on. Says whether the block had to be built anew for it."""
        old, self._shared = self.condition, _SharedCondition(condition)
        rebuilt = not (self.sums and _same_shape(old, condition))
        if rebuilt:
            self._build(keep_lam=_same_shape(old, condition))
        elif condition is not None:
            for nodes, term in zip(self.sums, condition.terms(), strict=True):
                source = SummedTerm(nodes[0].source.label, nodes[0].source.features, term)
                for node in nodes:
                    node.source = source
            self._set_limits()
        return rebuilt

    def apply_guess(self, guess: Guess, loss_weight: float = 1.0) -> None:
        self.prices = guess.prices * loss_weight
        for variable, value in zip(self.lam, guess.lam.tolist(), strict=True):
            variable.value = value
        for k, equation in getattr(self.block, "mean_equation", {}).items():
            self.block.mean_score[k] = pyo.value(self.block.mean_score[k] - equation.body)

    def _set_limits(self) -> None:
        block, condition = self.block, self.condition
        if isinstance(condition, Likelihood):
            block.bound = condition.bound
        elif condition is not None:
            for limits, values in ((block.lower, condition.lower), (block.upper, condition.upper)):
                limits.store_values(dict(zip(block.columns, values.tolist(), strict=True)))

    def _build(self, keep_lam: bool) -> None:
        block, condition = self.block, self.condition
        values = {
            name: block.component(name).extract_values() for name in ("lam", "mean_score") if name in self._components
        }
        for name in reversed(self._components):
            block.del_component(name)
        others = set(block.component_map())
        self.sums, self.floors, self._built = [], [], []
        if condition is not None:
            block.columns = pyo.Set(initialize=condition.names)
            rows = self._add_box(condition) if isinstance(condition, Box) else self._add_likelihood(condition)
            self._built = [(row, row.expr) for row in rows]
            self._set_limits()
        self._components = [name for name in block.component_map() if name not in others]
        for name in values if keep_lam else ():
            block.component(name).set_values(values[name])
        self.prices = self.prices if keep_lam else None

    def _add_box(self, box: Box) -> list[Any]:
        block = self.block
        totals = [score_sums(self.margins, "sum_g", term) for term in box.terms()]
        self.sums = totals if self.margins.expressions is None else []
        covariances = [total / m.size for m, own in zip(box.moments, totals, strict=True) for total in own]
        block.lower, block.upper = (pyo.Param(block.columns, mutable=True, initialize=0.0) for _ in range(2))
        rows = zip(block.columns, covariances, strict=True)
        block.covariance = pyo.Constraint(
            block.columns, rule={name: (block.lower[name], each, block.upper[name]) for name, each in rows}
        )
        return list(block.covariance.values())

    def _add_likelihood(self, condition: Likelihood) -> list[Any]:
        block = self.block
        block.lam = pyo.Var(block.columns, initialize=0.0)
        block.bound = pyo.Param(initialize=condition.bound, mutable=True)
        if self.margins.expressions is None:
            self.sums = [
                self.margins.sums_over_rows("empirical_likelihood", term, [block.lam[name] for name in moment.names])
                for moment, term in zip(condition.moments, condition.terms(), strict=True)
            ]
            statistic, equations = sum(own[0] for own in self.sums), [each for own in self.sums for each in own[1:]]
        else:
            statistic, equations, self.floors = _as_algebra(block, self.margins, condition)
        block.chi2 = pyo.Constraint(expr=statistic <= block.bound)
        block.lambda_equation = pyo.Constraint(
            block.columns, rule={name: each == 0 for name, each in zip(block.columns, equations, strict=True)}
        )
        return [block.chi2, *block.lambda_equation.values()]


def _same_shape(old: Condition | None, new: Condition | None) -> bool:
    if old is None or new is None or type(old) is not type(new):
        return False
    return old.names == new.names and np.array_equal(old.sizes, new.sizes)


def _as_algebra(block: pyo.Block, z: Margins, condition: Likelihood) -> tuple[Any, list[Any], list[tuple[Any, float]]]:
    """(8) as the paper writes it.

    Each mean score is a variable with its own equation. Written out inside every row's term, it would make a
    model file, and each Hessian, grow as the square of the rows.
    """
    block.rows = pyo.RangeSet(0, len(z) - 1)
    block.score = pyo.Expression(block.rows, rule={i: condition.score(each, PYOMO) for i, each in enumerate(z)})
    means = [dot(weighted(np.ones(len(z)), gathered(m.rows).mass) / m.size, block.score) for m in condition.moments]
    block.mean_score = pyo.Var(range(len(means)), initialize=0.0)
    defined = {k: block.mean_score[k] - mean == 0 for k, mean in enumerate(means)}
    block.mean_equation = pyo.Constraint(range(len(means)), rule=defined)
    block.tilt = pyo.Expression(block.rows, initialize=1)  # 1 + λ'g
    logs, equations, floors = [], [], []
    for k, moment in enumerate(condition.moments):
        rows = gathered(moment.rows)
        counts, mass = weighted(np.ones(len(z)), rows.counts), weighted(np.ones(len(z)), rows.mass)
        lam, ratios = [block.lam[name] for name in moment.names], {}
        for i in np.flatnonzero(mass).tolist():
            centred = block.score[i] - block.mean_score[k]
            block.tilt[i] = 1 + dot(rows.columns[:, i], lam) * centred
            logs.append(float(counts[i]) * pyo.log(block.tilt[i]))
            ratios[i] = centred / block.tilt[i]
            floors.append((block.tilt[i], float(counts[i]) / moment.size))
        equations += [dot(counts * column, ratios) for column in rows.columns]
    return 2 * pyo.quicksum(logs), equations, floors
