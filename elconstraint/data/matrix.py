"""One block of the encoded features, and the three products that a fit needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..base.forks import cached_property
from ..base.linalg import inner

MAX_DENSE_WIDTH = 5_000  # columns up to which a width × width matrix may be formed: 200 MB
BUNDLE_CELLS = 256
SMALL_PRODUCT = 2e7  # below this rows × width², plain 0/1 columns beat codes
FEW_COLUMNS = 16  # below this a plain product beats a symmetric one
CHUNK_VALUES = 2**17  # a scaled copy of this many values stays in cache


class Bundle(NamedTuple):
    """Neighbouring categorical columns under one joint code, so that X'WX has fewer pairs to count."""

    columns: slice  # of the encoded matrix
    cells: int
    expand: Array | None  # cells × columns, 0/1; None for a single column

    def to_columns(self, by_cell: Array) -> Array:
        return by_cell if self.expand is None else by_cell @ self.expand

    def to_cells(self, beta: Array) -> Array:
        return beta[self.columns] if self.expand is None else self.expand @ beta[self.columns]


@dataclass(frozen=True)
class Matrix:
    """Numeric columns (dense or CSR), then one-hot columns held as codes, then a column of ones."""

    numbers: Any
    codes: Array  # bundles × rows
    bundles: tuple[Bundle, ...]

    @classmethod
    def assemble(cls, numbers: Any, codes: Sequence[Array], widths: Sequence[int]) -> "Matrix":
        rows, start = numbers.shape
        if codes and rows * (start + sum(widths)) ** 2 < SMALL_PRODUCT and not sparse.issparse(numbers):
            one_hot = [code == np.arange(width)[:, None] for code, width in zip(codes, widths, strict=True)]
            numbers, codes, widths = np.concatenate([numbers.T, *one_hot], dtype=float).T, [], []
        if codes and start >= FEW_COLUMNS and not sparse.issparse(numbers):
            numbers = np.ascontiguousarray(numbers)  # or SciPy would copy them for every sum by category
        groups: list[list[int]] = []
        for column, width in enumerate(widths):
            if not groups or width * np.prod([widths[j] for j in groups[-1]]) > BUNDLE_CELLS:
                groups.append([])
            groups[-1].append(column)
        joint, bundles = np.zeros((len(groups), rows), dtype=np.intp), []
        for code, group in zip(joint, groups, strict=True):
            shape = [widths[j] for j in group]
            for j in group:
                code *= widths[j]
                code += codes[j]
            cells = np.indices(shape).reshape(len(shape), -1)
            expand = np.hstack([np.eye(w)[c] for w, c in zip(shape, cells, strict=True)]) if group[1:] else None
            bundles.append(Bundle(slice(start, start + sum(shape)), cells.shape[1], expand))
            start += sum(shape)
        return cls(numbers, joint, tuple(bundles))

    @property
    def rows(self) -> int:
        return self.numbers.shape[0]

    @property
    def width(self) -> int:
        return (self.bundles[-1].columns.stop if self.bundles else self.numbers.shape[1]) + 1

    def take(self, rows: slice | Array) -> "Matrix":
        is_run = isinstance(rows, slice) and sparse.issparse(self.numbers)
        return Matrix(_view(self.numbers, rows) if is_run else self.numbers[rows], self.codes[:, rows], self.bundles)

    def times(self, beta: Array) -> Array:
        numbers, theta = self.numbers, beta[: self.numbers.shape[1]]
        if self._is_single and self.rows:  # NumPy would make a double copy of the whole block, outside the cache
            parts = np.array_split(numbers, 1 + numbers.size // CHUNK_VALUES)
            product = np.concatenate([part.astype(float) @ theta for part in parts]) + beta[-1]
        else:
            product = numbers @ theta + beta[-1]
        for bundle, code in zip(self.bundles, self.codes, strict=True):
            product += bundle.to_cells(beta).take(code)
        return product

    def times_matrix(self, betas: Array) -> Array:
        """`times` for each column of `betas`."""
        product = self.numbers @ betas[: self.numbers.shape[1]] + betas[-1]
        for bundle, code in zip(self.bundles, self.codes, strict=True):
            product += bundle.to_cells(betas)[code]
        return product

    def left_times(self, vectors: Array, rough: bool = False) -> Array:
        """vectors · X, for several vectors in one reading of X. With `rough`, in the precision that X has."""
        ones = vectors.sum(axis=1, keepdims=True)
        is_single = rough and self._is_single and isinstance(vectors, np.ndarray)
        product = inner(vectors.astype(np.float32) if is_single else vectors, self.numbers.T)
        return np.hstack([product, *self._category_sums(vectors), ones])

    def gram(self, weights: Array, precision: type = np.float64) -> Array:
        """X'WX. The weights may have either sign. Many dense columns are multiplied in the given `precision`."""
        gram, count = np.zeros((self.width, self.width)), self.numbers.shape[1]
        if count < FEW_COLUMNS and (self.bundles or not sparse.issparse(self.numbers)):
            scaled = np.empty((count + 1, self.rows))
            np.multiply(self._dense_numbers().T, weights, out=scaled[:-1])
            scaled[-1] = weights
            gram[np.r_[:count, -1]] = self.left_times(scaled)
            gram[count:, :count] = gram[:count, count:].T
        else:
            gram[:count, :count] = _numeric_gram(self.numbers, weights, precision)
            gram[-1, :count], gram[-1, -1] = weights @ self.numbers, weights.sum()
            if self.bundles:
                cells = self._cells
                weighted = sparse.csc_array(
                    (weights.repeat(len(self.bundles)), cells.indices, cells.indptr), cells.shape
                )
                by_cell = np.vstack([(weighted @ self._dense_numbers()).T, cells @ weights])
                gram[np.r_[:count, -1], count:-1] = np.hstack(self._to_columns(by_cell))
                gram[count:-1, :count] = gram[:count, count:-1].T
        gram[:, -1] = gram[-1]
        for (one, code), (other, other_code) in combinations(zip(self.bundles, self.codes, strict=True), 2):
            table = np.bincount(code * other.cells + other_code, weights, one.cells * other.cells)
            cross = one.to_columns(other.to_columns(table.reshape(one.cells, other.cells)).T)
            gram[other.columns, one.columns], gram[one.columns, other.columns] = cross, cross.T
        for bundle, code in zip(self.bundles, self.codes, strict=True):
            if bundle.expand is None:
                np.fill_diagonal(gram[bundle.columns, bundle.columns], gram[-1, bundle.columns])
            else:
                by_cell = np.bincount(code, weights, bundle.cells)
                gram[bundle.columns, bundle.columns] = (bundle.expand.T * by_cell) @ bundle.expand
        return gram

    def gram_diagonal(self, weights: Array) -> Array:
        """The diagonal of X'WX, and its last column."""
        both = self.left_times(weights[None]).repeat(2, axis=0)  # a 0/1 column is its own square
        numbers = self.numbers
        if sparse.issparse(numbers):
            squares = weights @ sparse.csr_array((numbers.data**2, numbers.indices, numbers.indptr), numbers.shape)
        else:
            squares = np.einsum("i,ij,ij->j", weights, numbers, numbers)
        both[0, : len(squares)] = squares
        return both

    def gram_cost(self, rows: float, blocks: int, vectors: int) -> float:
        """Of forming and factorising X'WX for so many rows like these, in gradients of so many sums.

        The figures are rough nanoseconds. Only their ratio counts, and only for the speed.
        """
        count, codes = self.numbers.shape[1], len(self.bundles)
        if sparse.issparse(self.numbers):
            stored = self.numbers.nnz / self.rows
            product, gram = 2 * stored, min(4 * stored**2, 3 * count + count**2 / 50)
        else:
            product, gram = count, 5 * count + count**2 / 50
        gram += 3 * codes**2 + 2 * codes * count
        whole = rows * (20 + gram) + self.width**2 * (10 + 4 * blocks + self.width / 100)
        return whole / (3e5 + rows * (20 + 30 * min(vectors, 4) + product + 4 * codes))

    def explicit(self) -> sparse.csr_array:
        """Every column but the ones, for a modelling language."""
        parts = [sparse.csr_array(self.numbers, dtype=float)]
        for bundle, code in zip(self.bundles, self.codes, strict=True):
            expand = sparse.eye_array(bundle.cells) if bundle.expand is None else bundle.expand
            parts.append(sparse.csr_array(expand)[code])
        return sparse.hstack(parts, format="csr")

    @property
    def _is_single(self) -> bool:
        return isinstance(self.numbers, np.ndarray) and self.numbers.dtype == np.float32

    def _dense_numbers(self) -> Array:
        return self.numbers.toarray() if sparse.issparse(self.numbers) else self.numbers

    def _category_sums(self, vectors: Array) -> list[Array]:
        return self._to_columns(vectors @ self._cells.T) if self.bundles else []

    def _to_columns(self, by_cell: Array) -> list[Array]:
        ends = np.cumsum([bundle.cells for bundle in self.bundles])
        return [b.to_columns(by_cell[:, end - b.cells : end]) for b, end in zip(self.bundles, ends, strict=True)]

    @cached_property
    def _cells(self) -> sparse.csc_array:
        """Cells × rows, 0/1."""
        starts = np.cumsum([0, *(bundle.cells for bundle in self.bundles)])
        indices = (self.codes + starts[:-1, None]).T.astype(np.int32, order="C").ravel()
        pointers = np.arange(0, len(indices) + 1, len(self.bundles), dtype=np.int32)
        return sparse.csc_array((np.ones(len(indices)), indices, pointers), shape=(starts[-1], self.rows))


def column_of(numbers: Any, j: int) -> Array:
    return numbers[:, [j]].toarray().ravel() if sparse.issparse(numbers) else numbers[:, j].astype(float, copy=False)


def _view(numbers: sparse.csr_array, rows: Any) -> sparse.csr_array:
    """Consecutive rows that share their entries with the whole. SciPy's own slice copies them."""
    start, stop, _ = rows.indices(numbers.shape[0])
    view, stored = sparse.csr_array((stop - start, numbers.shape[1])), slice(*numbers.indptr[[start, stop]])
    view.data, view.indices = numbers.data[stored], numbers.indices[stored]
    view.indptr = numbers.indptr[start : stop + 1] - numbers.indptr[start]
    return view


def _numeric_gram(numbers: Any, weights: Array, precision: type) -> Array:
    rows, width = numbers.shape
    if sparse.issparse(numbers) and numbers.nnz < 0.1 * rows * width:
        return _sparse_gram(numbers, weights)
    gram, step = np.zeros((width, width)), max(CHUNK_VALUES // max(width, 1), 2048)
    for start in range(0, rows, step):
        chunk, part = numbers[start : start + step], weights[start : start + step]
        chunk = chunk.toarray() if sparse.issparse(chunk) else chunk
        scaled = np.multiply(chunk, np.sqrt(np.abs(part))[:, None], dtype=precision)
        gram += scaled.T @ scaled  # NumPy sees the symmetry and does half the work
        if part.min() < 0:
            negative = scaled[part < 0]
            gram -= 2 * (negative.T @ negative)
    return gram


def _sparse_gram(numbers: sparse.csr_array, weights: Array) -> Array:
    """Adds up each row's pairs of entries, rows of one length at a time.

    The result is dense and symmetric, which SciPy's sparse product does not use: it takes four times as long.
    """
    width, lengths = numbers.shape[1], np.diff(numbers.indptr)
    half = np.zeros(width * width)
    for length in np.unique(lengths[lengths > 0]):
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, 1 + len(alike) * length // CHUNK_VALUES):
            stored = numbers.indptr[rows] + np.arange(length)[:, None]
            columns, values = numbers.indices[stored].astype(np.intp), numbers.data[stored]
            for k, first in enumerate(values * weights[rows]):
                products = first * values[k:]
                products[0] /= 2
                np.add.at(half, (columns[k] * width + columns[k:]).ravel(), products.ravel())
    return half.reshape(width, width) + half.reshape(width, width).T
