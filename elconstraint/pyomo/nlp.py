"""A Pyomo model as the callbacks of a non-linear program.

Sums over rows are substituted by the chain rule. As variables of their own, tied by equalities, they keep
IPOPT from converging.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array
from ..base.errors import InputError
from ..program.derivatives import SumsAtPoint
from .algebraic import Algebraic
from .rowsum import RowSum
from .vectorized import group_sums

UNDERSTOOD = {
    *(pyo.Block, pyo.Constraint, pyo.Expression, pyo.Objective, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf),
    *(pyo.Suffix, pyo.Var, pyo.ExternalFunction, pyo.BuildAction, pyo.BuildCheck),
}


class _First(NamedTuple):
    x: bytes
    leaves: Array
    evaluations: list[SumsAtPoint]
    sum_jacobian: Array  # sums × dense variables
    values: Array
    by_sum: Array  # dense rows × sums
    jacobian: Array


class _Merged:
    """Triplets that may repeat, added up onto distinct places."""

    def __init__(self, rows: Array, columns: Array, width: int) -> None:
        keys, self._targets = np.unique(rows * width + columns, return_inverse=True)
        self.index = np.array(np.divmod(keys, max(width, 1)))

    def __call__(self, values: Array) -> Array:
        return np.bincount(self._targets, values, self.index.shape[1])


class NLP:
    """Row 0 is the objective, as a minimum, and the other rows are `constraints`. Nothing is scaled here.

    The first `dense` variables, which the sums over rows touch, have dense derivatives. The rest are sparse.
    """

    def __init__(self, model: Any) -> None:
        _refuse_other_components(model)
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            raise InputError(f"The model has more than one active objective: {', '.join(o.name for o in objectives)}.")
        self.objective: Any = objectives[0] if objectives else None
        self.sense = int(self.objective.sense) if self.objective is not None else 1
        self.constraints = list(model.component_data_objects(pyo.Constraint, active=True))
        triples = [constraint.to_bounded_expression(evaluate_bounds=True) for constraint in self.constraints]
        self.row_bounds = _bounds([(lower, upper) for lower, _, upper in triples])
        bodies = [self.sense * objectives[0].expr if objectives else 0, *(body for _, body, _ in triples)]
        self.algebra = Algebraic(bodies, lambda row: [self.objective, *self.constraints][row].name)
        self.groups = group_sums(self.algebra.sums)
        self._number_variables()
        self._lay_out_derivatives()
        self._last: _First | None = None

    def _number_variables(self) -> None:
        algebra = self.algebra
        dense = {id(variable): variable for group in self.groups for variable in group.variables}
        is_sum = np.array([isinstance(leaf, RowSum) for leaf in algebra.leaves], dtype=bool)
        pairs = algebra.hessian_index
        for place in pairs[:, is_sum[pairs].any(axis=0)].ravel().tolist():
            if not is_sum[place]:
                dense[id(algebra.leaves[place])] = algebra.leaves[place]
        others = {id(leaf): leaf for leaf, summed in zip(algebra.leaves, is_sum, strict=True) if not summed}
        self.variables, self.dense = list((dense | others).values()), len(dense)
        for variable in self.variables:
            if not variable.is_continuous():
                raise InputError(f"{variable.name} is an integer variable. IPOPT needs it continuous or fixed.")
        self.bounds = _bounds([variable.bounds for variable in self.variables])
        sums = [node for group in self.groups for node in group.nodes]
        self.position = {id(leaf): k for k, leaf in enumerate([*self.variables, *sums])}
        self._leaf_positions = self.positions(algebra.leaves)
        self._group_positions = [self.positions(group.variables) for group in self.groups]
        self._sum_count = len(sums)
        users = Counter(id(variable) for group in self.groups for variable in group.variables)
        for group in self.groups:
            # An intercept that nothing else reads can stand for the centred model's, which is better conditioned.
            alone = users[id(group.intercept)] == 1 and not algebra.uses(group.intercept)
            group.absorbed = alone and group.intercept.bounds == (None, None)

    def positions(self, leaves: Any) -> Array:
        return np.array([self.position[id(leaf)] for leaf in leaves], dtype=int)

    def _lay_out_derivatives(self) -> None:
        count, dense = len(self.variables), self.dense
        # Where each leaf stands among the dense variables and then the sums, or −1.
        places = self._leaf_positions
        inner = np.where(places >= count, places - count + dense, np.where(places < dense, places, -1))
        span = dense + self._sum_count

        rows, leaves = self.algebra.jacobian_index
        self._dense_rows = np.unique(rows[places[leaves] >= count])
        self._in_jacobian = np.isin(rows, self._dense_rows) & (inner[leaves] >= 0)
        self._jacobian_cells = (np.searchsorted(self._dense_rows, rows) * span + inner[leaves])[self._in_jacobian]
        self._sparse_jacobian = _Merged(rows[~self._in_jacobian], places[leaves][~self._in_jacobian], count)
        block = [self._dense_rows.repeat(dense), np.tile(np.arange(dense), len(self._dense_rows))]
        self.jacobian_index = np.hstack([block, self._sparse_jacobian.index])

        pairs = self.algebra.hessian_index
        self._in_hessian = (inner[pairs] >= 0).all(axis=0)
        self._hessian_cells = np.sort(inner[pairs][:, self._in_hessian], axis=0)[::-1]
        lower, upper = np.sort(places[pairs][:, ~self._in_hessian], axis=0)
        self._sparse_hessian = _Merged(upper, lower, count)
        self._triangle = np.tri(dense, dtype=bool)
        self.hessian_index = np.hstack([np.nonzero(self._triangle), self._sparse_hessian.index])

    def current(self) -> Array:
        """The variables' present values."""
        return self._absorb(np.array([variable.value or 0.0 for variable in self.variables], dtype=float), 1)

    def model_values(self, x: Array) -> list[float]:
        return self._absorb(x.copy(), -1).tolist()

    def _absorb(self, x: Array, sign: int) -> Array:
        for group, positions in zip(self.groups, self._group_positions, strict=True):
            if group.absorbed:
                x[self.position[id(group.intercept)]] += sign * group.offset(x[positions])
        return x

    def first(self, x: Array) -> _First:
        """Every row's value, and the Jacobian's entries in the order of `jacobian_index`."""
        if self._last is not None and self._last.x == x.tobytes():
            return self._last
        dense, row = self.dense, 0
        evaluations, extended, sum_jacobian = [], [x], np.zeros((self._sum_count, dense))
        for group, positions in zip(self.groups, self._group_positions, strict=True):
            at, outputs, derivatives = group.first(x[positions])
            sum_jacobian[row : row + len(outputs), positions] = derivatives
            evaluations.append(at)
            extended.append(outputs)
            row += len(outputs)
        leaves = np.concatenate(extended)[self._leaf_positions]
        values, entries = self.algebra.first(leaves)
        shape = len(self._dense_rows), dense + self._sum_count
        block = np.bincount(self._jacobian_cells, entries[self._in_jacobian], shape[0] * shape[1]).reshape(shape)
        chained = block[:, :dense] + block[:, dense:] @ sum_jacobian
        jacobian = np.append(chained, self._sparse_jacobian(entries[~self._in_jacobian]))
        self._last = _First(x.tobytes(), leaves, evaluations, sum_jacobian, values, block[:, dense:], jacobian)
        return self._last

    def second(self, x: Array, multipliers: Array, exact: bool = False) -> Array:
        """The lower triangle of the Hessian of Σ multiplier · row, in the order of `hessian_index`."""
        first, dense, row = self.first(x), self.dense, 0
        by_sum = multipliers[self._dense_rows] @ first.by_sum
        block = np.zeros((dense, dense))
        for group, positions, at in zip(self.groups, self._group_positions, first.evaluations, strict=True):
            own = group.second(at, by_sum[row : row + len(group.nodes)], exact)
            block[(slice(len(positions)),) * 2 if row == 0 else np.ix_(positions, positions)] += own
            row += len(group.nodes)
        entries = self.algebra.second(first.leaves, multipliers)
        (rows, columns), inside = self._hessian_cells, entries[self._in_hessian]
        plain = rows < dense
        np.add.at(block, (rows[plain], columns[plain]), inside[plain])
        if not plain.all():  # the algebra is not linear in the sums
            gradients = np.vstack([np.eye(dense), first.sum_jacobian])
            halved = (inside / (1 + (rows == columns)))[~plain]
            half = (gradients[rows[~plain]].T * halved) @ gradients[columns[~plain]]
            block += half + half.T
        return np.append(block[self._triangle], self._sparse_hessian(entries[~self._in_hessian]))


def _bounds(pairs: list[tuple[float | None, float | None]]) -> Array:
    """A row of lower bounds and a row of upper ones."""
    bounds = np.array(pairs, dtype=float).reshape(-1, 2).T
    return np.where(np.isnan(bounds), [[-np.inf], [np.inf]], bounds)


def _refuse_other_components(model: Any) -> None:
    if not model.is_constructed():
        raise InputError("The model is abstract. Call create_instance() first.")
    for kind in model.collect_ctypes(active=True) - UNDERSTOOD:
        for component in model.component_objects(kind, active=True):
            raise InputError(f"{component.name} is a {kind.__name__}, which IPOPT cannot handle.")
