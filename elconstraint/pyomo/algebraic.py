"""The algebra of a model's objective and constraints, with sparse derivatives in its leaves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.blocks import Array
from .polynomial import PolynomialTerms
from .sum_over_rows import SumOverRows


class Algebraic:
    """Leaves are the free variables and the sums over rows. Derivatives are triplets, which may repeat."""

    def __init__(
        self, bodies: list[Any], names: Callable[[int], str], floors: dict[int, float], parameters: list[Any]
    ) -> None:
        self.leaves: list[Any] = []
        self._places: dict[int, int] = {}
        split = PolynomialTerms(bodies)
        self.constants = np.array(split.constants)
        self.linear = self._columns(split.linear, 1)
        self.quadratic = self._columns(split.quadratic, 2)
        (_, rows, leaves), (_, squared_rows, left, right) = self.linear, self.quadratic
        jacobian = [(rows, leaves), (squared_rows, left), (squared_rows, right)]
        hessian = [(left, right)]
        self.symbolic = None
        if split.rest:
            from .symbolic import Symbolic

            self.symbolic = Symbolic(split.rest, names, self.place, floors, parameters)
            jacobian.append(self.symbolic.jacobian_index)
            hessian.append(self.symbolic.hessian_index)
        self.jacobian_index: Array = np.concatenate(jacobian, axis=1)
        self.hessian_index: Array = np.concatenate(hessian, axis=1)  # each pair once, in either order
        self.sums = [leaf for leaf in self.leaves if isinstance(leaf, SumOverRows)]

    def place(self, leaf: Any) -> int:
        if id(leaf) not in self._places:
            self._places[id(leaf)] = len(self.leaves)
            self.leaves.append(leaf)
        return self._places[id(leaf)]

    def uses(self, leaf: Any) -> bool:
        return id(leaf) in self._places

    def _columns(self, terms: list[Any], degree: int) -> tuple[Array, ...]:
        places = np.array([(row, *map(self.place, leaves)) for row, _, *leaves in terms], dtype=int)
        return np.array([term[1] for term in terms]), *places.reshape(-1, degree + 1).T

    def first(self, leaves: Array) -> tuple[Array, Array]:
        (slopes, rows, single), (factors, squared_rows, left, right) = self.linear, self.quadratic
        by_left, by_right = factors * leaves[right], factors * leaves[left]
        values = self.constants + np.bincount(rows, slopes * leaves[single], len(self.constants))
        values += np.bincount(squared_rows, by_left * leaves[left], len(values))
        jacobian = [slopes, by_left, by_right]
        if self.symbolic:
            rest, rest_jacobian = self.symbolic.first(leaves)
            values[self.symbolic.rows] += rest
            jacobian.append(rest_jacobian)
        return values, np.concatenate(jacobian)

    def second(self, leaves: Array, multipliers: Array) -> Array:
        factors, rows, left, right = self.quadratic
        squares = factors * multipliers[rows] * (1 + (left == right))
        return np.append(squares, self.symbolic.second(leaves, multipliers)) if self.symbolic else squares
