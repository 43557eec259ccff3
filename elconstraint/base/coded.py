"""A matrix with a column for each data row, held as a few codes for each: many groups need no rows × groups array."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse
from scipy.linalg import block_diag

from .blocks import Array, weighted


class Coded(NDArrayOperatorsMixin):
    """Column i is Σ_e values[e, i] · table[:, codes[e, i]].

    It takes part in NumPy's arithmetic, so that each formula is written once. Sums, stacks, products and scaling
    keep the codes, and cost O(rows). For anything else it turns into the array that it stands for.
    """

    ndim = 2

    def __init__(self, table: Array, codes: Array, values: Array) -> None:
        self.table, self.codes, self.values = table, codes, values

    @classmethod
    def of(cls, dense: "Array | Coded") -> "Coded":
        """For an array with few lines."""
        if isinstance(dense, Coded):
            return dense
        values = np.atleast_2d(dense)
        return cls(np.eye(len(values)), np.broadcast_to(np.arange(len(values))[:, None], values.shape), values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.table), self.codes.shape[1]

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Array]:
        return (self[line] for line in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return np.asarray(self.take([key[1]]))[key[0], 0] if np.isscalar(key[1]) else np.asarray(self)[key]
        lines = self.table[key]
        return Coded(lines, self.codes, self.values) if lines.ndim == 2 else self._combined(lines)

    def take(self, rows: Any) -> "Coded":
        return Coded(self.table, self.codes[:, rows], self.values[:, rows])

    def sum(self, axis: int, keepdims: bool = False) -> Array:
        sums = self @ np.ones(self.shape[1]) if axis else np.ones(len(self)) @ self
        return np.expand_dims(sums, axis) if keepdims else sums

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self._combined(self.table), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and len(inputs) == 2 and not options:
            left, right = inputs
            other = right if left is self else left
            if ufunc is np.matmul:
                return self._times(right) if left is self else self._combined(left @ self.table)
            if ufunc is np.multiply and np.ndim(other) < 2:
                return Coded(self.table, self.codes, self.values * other)
            if ufunc is np.multiply and np.shape(other)[1] == 1:
                return Coded(self.table * other, self.codes, self.values)
            if ufunc is np.add and isinstance(other, Coded):
                return _joined([left, right], np.hstack([left.table, right.table]))
        return getattr(ufunc, method)(*map(_dense, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function is np.dot:
            return args[0] @ args[1]
        if function is np.vstack:
            parts = [Coded.of(part) for part in args[0]]
            return _joined(parts, block_diag(*(part.table for part in parts)))
        if function in (np.ndim, np.shape):
            return getattr(self, function.__name__)
        return function(*map(_dense, args), **options)

    def _combined(self, lines: Array) -> Array:
        entries = zip(self.codes, self.values, strict=True)
        return reduce(np.add, (lines.take(codes, axis=-1) * values for codes, values in entries))

    def _times(self, other: Any) -> Array:
        cells = self.table.shape[1]
        if isinstance(other, _Transposed):
            table, theirs = other.matrix.table, list(zip(other.matrix.codes, other.matrix.values, strict=True))
            pairs = product(zip(self.codes * table.shape[1], self.values, strict=True), theirs)
            cross = sum(np.bincount(a + b, u * v, cells * table.shape[1]) for (a, u), (b, v) in pairs)
            return self.table @ np.reshape(cross, (cells, -1)) @ table.T
        if other.ndim == 1:
            return self.table @ np.bincount(self.codes.ravel(), (self.values * other).ravel(), cells)
        starts = np.arange(0, self.codes.size + 1, len(self.codes))
        by_cell = sparse.csc_array((self.values.T.ravel(), self.codes.T.ravel(), starts), (cells, self.shape[1]))
        return self.table @ (by_cell @ other)


class _Transposed(NamedTuple):
    matrix: Coded

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.matrix, dtype).T


def minus_outer(matrix: Any, column: Array, weights: Array | None) -> Any:
    """`matrix` less `column` times each row's weight."""
    if not isinstance(matrix, Coded):
        return matrix - weighted(column[:, None], weights)
    return matrix + Coded.of(weighted(np.ones(matrix.shape[1]), weights)) * -column[:, None]


def _joined(parts: Sequence[Coded], table: Array) -> Coded:
    starts = np.cumsum([0, *(part.table.shape[1] for part in parts)])
    codes = np.vstack([part.codes + start for part, start in zip(parts, starts, strict=False)])
    return Coded(table, codes, np.vstack([part.values for part in parts]))


def _dense(value: Any) -> Any:
    if isinstance(value, Coded | _Transposed):
        return np.asarray(value)
    return [_dense(each) for each in value] if isinstance(value, list | tuple) else value
