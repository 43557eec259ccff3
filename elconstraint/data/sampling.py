"""A sample of many rows that depends on what they hold, and not on where they stand.

Each row gets a number in [0, 1) that is a hash of its values, and the rows with the least are taken. The values
enter as shares of their column's range, so a change of units takes the same rows.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array, Blocks

EXACT_ROWS = 65_536  # up to here, all rows are taken
SAMPLE_ROWS = 15_000
FEW_COLUMNS = 4  # as many as usually tell the rows apart, at a fraction of the cost of all
TURNS = 1e5  # of the hash, over a column's range: enough to scatter neighbours, too few to show rounding errors
BUCKETS = 1_024


class RowHash(NamedTuple):
    columns: slice
    factors: Array
    start: float

    def __call__(self, matrix: Any) -> Array:
        part = _part(matrix, self.columns)
        if sparse.issparse(part):
            sums = np.nan_to_num(part @ self.factors)
        else:
            sums = np.einsum("ij,j->i", part, self.factors)
            gaps = ~np.isfinite(sums)
            sums[gaps] = np.nan_to_num(part[gaps], posinf=0, neginf=0) @ self.factors
        sums += self.start
        return sums - np.floor(sums)


def choose_rows(matrices: Blocks[Any], rows: int) -> Callable[[Any], Array] | None:
    """A function from a block to its rows in the sample, or None if all rows are needed."""
    if rows <= EXACT_ROWS:
        return None
    for columns in (slice(FEW_COLUMNS), slice(None)):
        parts = matrices.map(_part, columns).keep() if columns.stop else matrices
        hashed = _row_hash(parts, columns)
        counts = parts.sum(_bucket_counts, hashed)
        # Equal rows are taken or left together, so the sample must grow with their number. The buckets show it.
        copies = 2 ** round(math.log2(max(counts.var() / counts.mean(), 1)))
        if (share := copies * SAMPLE_ROWS / rows) < 0.25 and (copies <= 2 or columns.stop is None):
            return partial(_rows_below, hashed, share)
    return None


def _row_hash(matrices: Blocks[Any], columns: slice) -> RowHash:
    ends = np.concatenate(matrices.collect(_extremes, columns), dtype=float)
    low, high = np.nan_to_num([np.fmin.reduce(ends), np.fmax.reduce(ends)], posinf=0, neginf=0)
    near, far = np.where(np.abs(low) <= np.abs(high), [low, high], [high, low])
    turns = TURNS * np.random.default_rng(0).uniform(1, 2, len(low))
    factors = np.divide(turns, far - near, out=np.zeros(len(low)), where=high - low > 1e-100)
    return RowHash(columns, factors, math.pi - near @ factors)


def _extremes(matrix: Any, columns: slice) -> Array:
    part = _part(matrix, columns)
    if sparse.issparse(part):
        ends = np.zeros((2, part.shape[1]))  # 0 counts as in every column's range
        np.fmin.at(ends[0], part.indices, part.data)
        np.fmax.at(ends[1], part.indices, part.data)
        return ends
    return np.array([np.fmin.reduce(part), np.fmax.reduce(part)])


def _part(matrix: Any, columns: slice) -> Any:
    if columns.stop is None:
        return matrix
    return matrix[:, columns] if sparse.issparse(matrix) else np.asfortranarray(matrix[:, columns])


def _bucket_counts(matrix: Any, hashed: RowHash) -> Array:
    return np.bincount((hashed(matrix) * BUCKETS).astype(np.intp) % BUCKETS, minlength=BUCKETS)


def _rows_below(hashed: RowHash, share: float, matrix: Any) -> Array:
    return np.flatnonzero(hashed(matrix) < share)
