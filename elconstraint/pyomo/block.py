"""A fairness condition as a Pyomo block, whose numbers can change between solves."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr.numeric_expr import NPV_UnaryFunctionExpression
from pyomo.core.expr.numvalue import NumericValue

from ..base.blocks import Array, weighted
from ..base.errors import InputError
from ..constraints import Constraint
from ..constraints.conditions import Box, Condition, Likelihood
from ..fairness.moments import gathered
from ..program import Program
from ..program.applied import AppliedConstraint
from ..program.start import Guess
from .expressions import PYOMO, Margins, dot
from .sum_over_rows import Shared, SummedTerm, SumOverRows


@dataclass(frozen=True)
class _Rows(Shared):
    """All that holds the data's rows."""

    applied: AppliedConstraint | None = None
    program: Program | None = None
    condition: Condition | None = None  # the last one that was not None


class FairnessBlock:
    """A block, and what it was built from. That lets SolverFactory("elconstraint") start it safely and calibrate it."""

    def __init__(self, margins: Margins, applied: AppliedConstraint | None, program: Program | None = None) -> None:
        self.margins, self.block = margins, pyo.Block(concrete=True)
        self.block._fairness = self
        self.constraint: Constraint | None = applied and applied.constraint  # a clone's holds the clone's Param
        self._rows, self._is_on, self.score_was_named = _Rows(applied, program), False, program is not None
        self._components: list[str] = []
        self._built: list[tuple[Any, Any]] = []  # each row and its expression, which a user may rewrite
        self.sums: list[list[SumOverRows]] = []  # of each term, if the margins are vectorised
        self.floors: list[tuple[Any, float]] = []  # in plain algebra, each 1 + λ'g and the least that it can be
        self.prices: Array | None = None  # known once the variables hold a good start or a solution

    @staticmethod
    def all_in(model: Any) -> "list[FairnessBlock]":
        return [block._fairness for block in model.block_data_objects(active=True) if hasattr(block, "_fairness")]

    @property
    def applied(self) -> AppliedConstraint:
        """At the present value of its level."""
        assert self._rows.applied and self.constraint
        return self._rows.applied._replace(constraint=self.constraint.at_current_level())

    @property
    def program(self) -> Program | None:
        """That of the `Problem` that the block came from."""
        return self._rows.program

    @property
    def condition(self) -> Condition | None:
        return self._rows.condition if self._is_on else None

    @property
    def rows(self) -> list[Any]:
        """For a likelihood: chi2, then the λ equation."""
        return [row for row, _ in self._built]

    @property
    def lam(self) -> list[Any]:
        return list(self.block.lam.values()) if "lam" in self._components else []

    @property
    def offsets(self) -> list[Any]:
        return list(self.block.offset.values()) if "offset" in self._components else []

    @property
    def is_as_built(self) -> bool:
        """One with a row switched off or rewritten, or λ fixed, is solved as it stands."""
        rows_kept = all(row.active == self._is_on and row.expr is built for row, built in self._built)
        return rows_kept and not any(each.fixed for each in self.lam)

    @property
    def is_calibrated(self) -> bool:
        """Not once the user has set its limits by hand."""
        limits = _limits(self.condition).items()
        untouched = all([each.value for each in self.block.component(name).values()] == own for name, own in limits)
        return self.constraint is not None and self.applied.is_calibrated and self.is_as_built and untouched

    def declared_condition(self) -> Condition | None:
        applied = self.applied
        return applied.constraint.condition(applied.moments, applied.stand_in)

    def leave_to_our_solver(self) -> None:
        """Until it has a condition, a Param without a value stops other solvers from passing the block over."""
        block = self.block
        block.needs_the_solver_elconstraint, block.placeholder = pyo.Param(mutable=True), pyo.Var()
        block.pending = pyo.Constraint(expr=block.placeholder <= block.needs_the_solver_elconstraint)
        self._components = list(block.component_map())

    def set_condition(self, condition: Condition | None) -> bool:
        """Hold this condition from now on. Says whether more has changed than a compiled model can read again."""
        old, was_on = self._rows.condition, self._is_on
        self._rows, self._is_on = _Rows(self._rows.applied, self.program, condition or old), condition is not None
        if condition is None and old is not None:
            self._switch(False)
            return was_on
        if condition is None or old is None or not self._has_room_for(old, condition):
            self._build()
            return True
        self._switch(True)
        for nodes, term in zip(self.sums, condition.terms(), strict=False):
            source = SummedTerm(nodes[0].source.label, nodes[0].source.features, term)
            for node in nodes:
                node.source = source
        if new_scores := not self.sums and condition.score != old.score:
            for score, margin in zip(self.block.score.values(), self.margins, strict=True):
                score.expr = condition.score(margin, PYOMO)
        self._set_numbers(condition)
        return new_scores or not was_on

    def apply_guess(self, guess: Guess, loss_weight: float = 1.0) -> None:
        self.prices = guess.prices * loss_weight
        for variable, value in zip(self.lam, guess.lam.tolist(), strict=True):
            variable.value = value
        for k, equation in getattr(self.block, "mean_equation", {}).items():
            self.block.mean_score[k] = pyo.value(self.block.mean_score[k] - equation.body)

    def _has_room_for(self, old: Condition, new: Condition) -> bool:
        if type(old) is not type(new) or [m.names for m in old.moments] != [m.names for m in new.moments]:
            return False
        if self.sums:
            return np.array_equal(old.sizes, new.sizes)
        same_rows = all(one.rows is other.rows for one, other in zip(old.moments, new.moments, strict=True))
        return same_rows and bool(self.offsets) == (getattr(new, "offset", None) is not None)

    def _switch(self, on: bool) -> None:
        for component in map(self.block.component, self._components):
            if component.ctype is pyo.Constraint:
                component.activate() if on else component.deactivate()

    def _set_numbers(self, condition: Condition) -> None:
        for name, values in _limits(condition).items():
            for parameter, value in zip(self.block.component(name).values(), values, strict=True):
                parameter.value = value
        for k, offset in enumerate(self.offsets):
            offset.expr = float(condition.offset[k])  # type: ignore[union-attr, index]

    def _limit(self, name: str, k: int) -> Any:
        """The block's own Param, or a function of the user's, which other solvers then follow too."""
        level = self.constraint and self.constraint.level
        if isinstance(level, NumericValue) and not level.is_potentially_variable() and not self.applied.is_calibrated:
            return NPV_UnaryFunctionExpression((level,), name, partial(self._limit_now, name, k))
        return self.block.component(name)[None if name == "bound" else self.block.columns.at(k + 1)]

    def _limit_now(self, name: str, k: int, _: float) -> float:
        built, now = self._rows.condition, self.declared_condition()
        if now is None:
            return -np.inf if name == "lower" else np.inf
        if built is None or type(now) is not type(built) or now.names != built.names:
            raise InputError('At this level the block needs other rows. SolverFactory("elconstraint") rebuilds it.')
        return _limits(now)[name][k]

    def _build(self) -> None:
        block, condition = self.block, self.condition
        for name in reversed(self._components):
            block.del_component(name)
        others = set(block.component_map())
        self.sums, self.floors, self.prices, rows = [], [], None, []
        if condition is not None:
            block.columns = pyo.Set(initialize=condition.names)
            if self.margins.expressions is not None:
                block.rows = pyo.RangeSet(0, len(self.margins) - 1)
                block.score = pyo.Expression(
                    block.rows, rule=dict(enumerate(condition.score(z, PYOMO) for z in self.margins))
                )
            rows = self._add_box(condition) if isinstance(condition, Box) else self._add_likelihood(condition)
        self._built = [(row, row.expr) for row in rows]
        self._components = [name for name in block.component_map() if name not in others]
        if condition is not None:
            self._set_numbers(condition)

    def _add_box(self, box: Box) -> list[Any]:
        block = self.block
        if self.margins.expressions is None:
            totals = self.sums = [self.margins.sums_over_rows("sum_g", term) for term in box.terms()]
        else:
            whole = [gathered(moment.rows) for moment in box.moments]
            totals = [[dot(column, block.score) for column in weighted(rows.columns, rows.counts)] for rows in whole]
        covariances = [total / m.size for m, own in zip(box.moments, totals, strict=True) for total in own]
        block.lower, block.upper = (
            pyo.Param(block.columns, mutable=True, initialize=0.0, within=pyo.Any) for _ in range(2)
        )
        rows = [(self._limit("lower", k), each, self._limit("upper", k)) for k, each in enumerate(covariances)]
        block.covariance = pyo.Constraint(block.columns, rule=dict(zip(box.names, rows, strict=True)))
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
            statistic, equations, self.floors = _as_algebra(block, condition)
        block.chi2 = pyo.Constraint(expr=statistic <= self._limit("bound", 0))
        block.lambda_equation = pyo.Constraint(
            block.columns, rule={name: each == 0 for name, each in zip(block.columns, equations, strict=True)}
        )
        return [block.chi2, *block.lambda_equation.values()]


def _limits(condition: Condition | None) -> dict[str, list[float]]:
    """By the name of their Param."""
    if isinstance(condition, Box):
        return {"lower": condition.lower.tolist(), "upper": condition.upper.tolist()}
    return {} if condition is None else {"bound": [condition.bound]}


def _as_algebra(block: pyo.Block, condition: Likelihood) -> tuple[Any, list[Any], list[tuple[Any, float]]]:
    """(8) as the paper writes it: T, the λ equation, and each 1 + λ'g with its floor.

    Each mean score is a variable with its own equation. Written out inside every row's term, it would make a
    model file, and each Hessian, grow as the square of the rows.
    """
    ones = np.ones(len(block.rows))
    means = [dot(weighted(ones, gathered(m.rows).mass) / m.size, block.score) for m in condition.moments]
    block.mean_score = pyo.Var(range(len(means)), initialize=0.0)
    defined = {k: block.mean_score[k] - mean == 0 for k, mean in enumerate(means)}
    block.mean_equation = pyo.Constraint(range(len(means)), rule=defined)
    if moved := condition.offset is not None:
        block.offset = pyo.Expression(block.columns, initialize=0.0)  # named, so that Pyomo does not fold it away
    block.tilt = pyo.Expression(block.rows, initialize=1)  # 1 + λ'g
    logs, floors = [], []
    equations: list[Any] = []
    for k, moment in enumerate(condition.moments):
        rows = gathered(moment.rows)
        counts, weights = (weighted(ones, each).tolist() for each in (rows.counts, rows.weights))
        lam = [block.lam[name] for name in moment.names]
        terms: list[list[Any]] = [[] for _ in lam]
        offsets = [block.offset[name] for name in moment.names] if moved else []
        shift = sum(each * offset for each, offset in zip(lam, offsets, strict=False))
        for i in np.flatnonzero(weighted(ones, rows.mass)).tolist():
            centred, tilt = block.score[i] - block.mean_score[k], block.tilt[i]
            tilt.expr = 1 + dot(rows.columns[:, i], lam) * centred - weights[i] * shift
            logs.append(counts[i] * pyo.log(tilt))
            floors.append((tilt, counts[i] / moment.size))
            ratio = centred / tilt
            for j, a in enumerate(rows.columns[:, i].tolist()):
                terms[j].append(counts[i] * ((a * centred - weights[i] * offsets[j]) / tilt if moved else a * ratio))
        equations += map(pyo.quicksum, terms)
    return 2 * pyo.quicksum(logs), equations, floors
