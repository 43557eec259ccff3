"""Small symmetric matrices that may be singular, handled so that their columns' units do not matter."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cholesky, lapack

from .blocks import Array

MANY_COLUMNS = 12  # from which Cholesky's factor is tried first, being ten times faster than eigenvectors
DEPENDENT = 1e-11  # a column is redundant when the others leave this share of its variance


def inner(few: Any, others: Any) -> Array:
    """few @ others.T, for long rows. BLAS repacks both for a matrix product, which two rows do not repay."""
    is_dense = isinstance(few, np.ndarray) and isinstance(others, np.ndarray)
    if is_dense and len(few) == 2 and few.dtype == others.dtype:
        return np.array([others @ row for row in few])
    return few @ others.T


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """`matrix` as scale, correlation, scale. An empty column keeps a scale of 1."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = 1.0
    return matrix / scale / scale[:, None], scale


def inverse_root(matrix: Array, cutoff: float = 1e-13) -> Array:
    """W with W'·matrix·W = I, one column for each direction in which `matrix` is positive."""
    if matrix.shape == (1, 1) and matrix[0, 0] > 0:  # the commonest case, at a tenth of the cost
        return matrix**-0.5
    correlation, scale = unit_diagonal(matrix)
    if len(matrix) >= MANY_COLUMNS:
        with suppress(LinAlgError):
            root = lapack.dtrtri(cholesky(correlation, check_finite=False))[0]
            if np.sum(root**2) * cutoff < 1:  # the trace of the inverse, so no eigenvalue is under the cutoff
                return root / scale[:, None]
    values, vectors = np.linalg.eigh(correlation)
    kept = values > cutoff
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]


def solve_semidefinite(matrix: Array, vector: Array) -> Array:
    root = inverse_root(matrix)
    return root @ (root.T @ vector)


def independent_columns(gram: Array) -> Array:
    """The first columns that span all the others, given their matrix of inner products."""
    rest, _ = unit_diagonal(gram)
    kept = []
    for column in range(len(rest)):
        if rest[column, column] > DEPENDENT:
            kept.append(column)
            rest = rest - np.outer(rest[column], rest[column]) / rest[column, column]
    return np.array(kept, dtype=np.intp)
