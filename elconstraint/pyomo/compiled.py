"""A Pyomo model as the callbacks of a non-linear program.

Sums over rows are substituted by the chain rule. As variables of their own, tied by equalities, they keep
IPOPT from converging.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.block import BlockData
from pyomo.dae import ContinuousSet
from pyomo.network import Port

from ..base.blocks import Array, Blocks
from ..base.errors import InputError
from ..fairness.scores import Smooth
from ..program.derivatives import SumsAtPoint
from .algebraic import Algebraic
from .block import FairnessBlock
from .shared_pass import shared_passes
from .sum_over_rows import SumOverRows

# Components that ask nothing of a solver. Any other must be transformed away or deactivated.
UNDERSTOOD = {
    *(pyo.Block, pyo.Constraint, pyo.Expression, pyo.Objective, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf),
    *(pyo.Suffix, pyo.Var, pyo.BooleanVar, pyo.ExternalFunction, pyo.BuildAction, pyo.BuildCheck, Port, ContinuousSet),
}


class _Evaluated(NamedTuple):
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


class CompiledModel:
    """Row 0 is the objective, as a minimum, and the other rows are `constraints`. Nothing is scaled here.

    The first `dense` variables, which the sums over rows touch, have dense derivatives. The rest are sparse.
    """

    def __init__(self, model: Any) -> None:
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            raise InputError(f"The model has more than one active objective: {', '.join(o.name for o in objectives)}.")
        self.objective: Any = objectives[0] if objectives else None
        self.sense = int(self.objective.sense) if self.objective is not None else 1
        self.constraints = list(model.component_data_objects(pyo.Constraint, active=True))
        triples = [constraint.to_bounded_expression(evaluate_bounds=True) for constraint in self.constraints]
        self.row_bounds = _bounds([(lower, upper) for lower, _, upper in triples])
        bodies = [self.sense * objectives[0].expr if objectives else 0, *(body for _, body, _ in triples)]
        blocks = FairnessBlock.all_in(model)
        offsets = [offset for each in blocks for offset in each.offsets]
        floors = {id(tilt): floor for each in blocks for tilt, floor in each.floors}
        self.algebra = Algebraic(bodies, lambda row: [self.objective, *self.constraints][row].name, floors, offsets)
        self.passes = shared_passes(self.algebra.sums)
        self._number_variables()
        self._lay_out_derivatives()
        self._last: _Evaluated | None = None

    def reread_numbers(self) -> None:
        """What a fairness block may change between solves: its terms, its offsets, and the bounds of its rows."""
        for shared in self.passes:
            shared.reread_terms()
        if self.algebra.symbolic:
            self.algebra.symbolic.reread_parameters()
        self.row_bounds = _bounds([(constraint.lb, constraint.ub) for constraint in self.constraints])
        self._last = None

    def _number_variables(self) -> None:
        algebra = self.algebra
        dense = {id(variable): variable for shared in self.passes for variable in shared.variables}
        is_sum = np.array([isinstance(leaf, SumOverRows) for leaf in algebra.leaves], dtype=bool)
        pairs = algebra.hessian_index
        for place in pairs[:, is_sum[pairs].any(axis=0)].ravel().tolist():
            if not is_sum[place]:
                dense[id(algebra.leaves[place])] = algebra.leaves[place]
        others = {id(leaf): leaf for leaf, summed in zip(algebra.leaves, is_sum, strict=True) if not summed}
        self.variables, self.dense = list((dense | others).values()), len(dense)
        for variable in self.variables:
            if not (variable.is_continuous() or variable.is_integer()):
                raise InputError(f"The domain of {variable.name} is neither an interval nor a range of whole numbers.")
        self.integer = np.array([not variable.is_continuous() for variable in self.variables], dtype=bool)
        self.bounds = _bounds([variable.bounds for variable in self.variables])
        sums = [node for shared in self.passes for node in shared.nodes]
        self.position = {id(leaf): k for k, leaf in enumerate([*self.variables, *sums])}
        self._leaf_positions = self.positions(algebra.leaves)
        self._pass_positions = [self.positions(shared.variables) for shared in self.passes]
        self._sum_count = len(sums)
        users = Counter(id(variable) for shared in self.passes for variable in shared.variables)
        for shared in self.passes:
            # An intercept that nothing else reads can stand for the centred model's, which is better conditioned.
            alone = users[id(shared.intercept)] == 1 and not algebra.uses(shared.intercept)
            shared.absorbed = alone and shared.intercept.is_continuous() and shared.intercept.bounds == (None, None)

    def row_name(self, constraint: int) -> str:
        return self.constraints[constraint].name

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

    def load(self, x: Array) -> None:
        for variable, value in zip(self.variables, self.model_values(x), strict=True):
            variable.set_value(value, skip_validation=True)

    def scores(self, node: SumOverRows, x: Array, score: Smooth) -> Blocks[Array]:
        """Of the margins under this sum."""
        k = next(k for k, shared in enumerate(self.passes) if any(each is node for each in shared.nodes))
        shared = self.passes[k]
        return shared.features.work.scores(shared.shifted(x[self._pass_positions[k]])[: shared.width], score)

    def _absorb(self, x: Array, sign: int) -> Array:
        for shared, positions in zip(self.passes, self._pass_positions, strict=True):
            if shared.absorbed:
                x[self.position[id(shared.intercept)]] += sign * shared.offset(x[positions])
        return x

    def first(self, x: Array) -> _Evaluated:
        """Every row's value, and the Jacobian's entries in the order of `jacobian_index`."""
        if self._last is not None and self._last.x == x.tobytes():
            return self._last
        dense, row = self.dense, 0
        evaluations, extended, sum_jacobian = [], [x], np.zeros((self._sum_count, dense))
        for shared, positions in zip(self.passes, self._pass_positions, strict=True):
            at, outputs, derivatives = shared.first(x[positions])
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
        self._last = _Evaluated(x.tobytes(), leaves, evaluations, sum_jacobian, values, block[:, dense:], jacobian)
        return self._last

    def second(self, x: Array, multipliers: Array, exact: bool = False) -> Array:
        """The lower triangle of the Hessian of Σ multiplier · row, in the order of `hessian_index`."""
        first, dense, row = self.first(x), self.dense, 0
        by_sum = multipliers[self._dense_rows] @ first.by_sum
        block = np.zeros((dense, dense))
        for shared, positions, at in zip(self.passes, self._pass_positions, first.evaluations, strict=True):
            own = shared.second(at, by_sum[row : row + len(shared.nodes)], exact)
            block[(slice(len(positions)),) * 2 if row == 0 else np.ix_(positions, positions)] += own
            row += len(shared.nodes)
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


def refuse_other_components(model: Any) -> None:
    if not isinstance(model, BlockData):
        kind = "A pyomo.kernel model" if type(model).__module__.startswith("pyomo.core.kernel") else repr(model)
        raise InputError(f"{kind} is not supported. Write the model as a ConcreteModel of pyomo.environ.")
    if not model.is_constructed():
        raise InputError("The model is abstract. Call create_instance() first.")
    for kind in model.collect_ctypes(active=True) - UNDERSTOOD:
        for component in model.component_data_objects(kind, active=True):
            raise InputError(
                f"{component.name} is a {kind.__name__}, which IPOPT cannot handle. Transform the model first."
            )
