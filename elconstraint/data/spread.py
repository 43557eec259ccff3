"""Medians and robust spreads of numeric columns, from tables of values that blocks can pool."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array, Blocks, total
from ..base.threads import in_order
from .codes import far_values
from .matrix import column_of
from .sampling import SAMPLE_ROWS, choose_rows

AT_ONCE = 10  # columns that one thread sorts, at most: about a cache line of each row
FEW = 30  # a sample with fewer values off the median says too little of the spread


class Distribution(NamedTuple):
    values: Array  # distinct and sorted
    mass: Array

    def quantiles(self, shares: Any) -> Array:
        """Midway between the lower and upper quantile, so that a change of sign mirrors them."""
        cumulative = np.cumsum(self.mass)
        at = np.add.outer([-1e-12, 1e-12], shares) * cumulative[-1]
        at = np.ceil(at).astype(cumulative.dtype) if cumulative.dtype.kind == "i" else at  # or all would be cast
        lower, upper = np.minimum(cumulative.searchsorted(at), len(cumulative) - 1)
        return (self.values[lower] + self.values[upper]) / 2

    def without(self, value: float) -> "Distribution":
        at = np.searchsorted(self.values, value)
        return Distribution(*(np.delete(each, at) for each in self)) if value in self.values[at : at + 1] else self


def distribution(values: Array, weights: Array | None) -> Distribution:
    if weights is None:
        return _counted(np.sort(values))
    distinct, position = np.unique(values, return_inverse=True)
    mass = np.bincount(position, weights, minlength=len(distinct))
    present = np.isfinite(distinct) & (mass > 0)
    return Distribution(distinct[present].astype(float, copy=False), mass[present])


def _counted(ordered: Array) -> Distribution:
    """Of sorted values. What is not finite stands at the ends."""
    ordered = ordered.astype(float, copy=False)
    ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        return Distribution(ordered, np.broadcast_to(1, len(ordered)))
    starts = np.append(0, rises.nonzero()[0] + 1)
    return Distribution(ordered[starts], np.diff(starts, append=len(ordered)))


def pool(parts: Sequence[Distribution]) -> Distribution:
    return parts[0] if len(parts) == 1 else distribution(*map(np.concatenate, zip(*parts, strict=True)))


def column_distributions(matrix: Any, weights: Array | None) -> Iterator[Distribution]:
    if not sparse.issparse(matrix):
        parts = np.array_split(matrix.T, max(math.ceil(matrix.shape[1] / AT_ONCE), 1))

        def of_some(k: int) -> list[Distribution]:
            columns = parts[k].copy()
            if weights is not None:
                return [distribution(column, weights) for column in columns]
            columns.sort()  # in one call, during which other threads can run
            return list(map(_counted, columns))

        yield from chain.from_iterable(in_order(of_some, len(parts), list))
        return
    matrix, everyone = matrix.tocsc(), total(weights, matrix.shape[0])
    for start, stop in pairwise(matrix.indptr):
        stored = distribution(matrix.data[start:stop], None if weights is None else weights[matrix.indices[start:stop]])
        zeros = everyone - (stop - start if weights is None else weights[matrix.indices[start:stop]].sum())
        at = np.searchsorted(stored.values, 0)
        if zeros < 1e-9 * everyone:
            yield stored
        elif 0 in stored.values[at : at + 1]:
            yield Distribution(stored.values, stored.mass + zeros * (stored.values == 0))
        else:
            yield Distribution(np.insert(stored.values, at, 0), np.insert(stored.mass.astype(float), at, zeros))


class Spread(NamedTuple):
    median: float
    scale: float
    sample: Distribution
    sampled: int = 0  # the rows behind `sample`
    codes: tuple[float, ...] = ()  # repeated values that lie so far from the rest that they cannot be amounts
    strays: tuple[float, ...] = ()  # the like, but in one cell only
    gaps: int = 0  # rows without a value
    infinite: int = 0  # rows with an infinite one


def measure_columns(matrices: Blocks[Any], weights: Blocks[Array | None], rows: int) -> list[Spread]:
    """Each column's median and scale, whatever the order of the rows and wherever the blocks were cut.

    A two-valued column's scale is its gap. Any other's is the quartiles' distance from the median among
    the values that differ from it: the standard deviation of a normal column, deaf to outliers, and not
    zero for a column that is mostly zeros.
    """
    chosen = choose_rows(matrices, rows)

    def sample_columns(matrix: Any, mass: Array | None) -> tuple[Array, int, list[Distribution]]:
        totals = _totals(matrix, mass)
        if chosen:
            at = chosen(matrix)
            matrix, mass = matrix[at], None if mass is None else mass[at]
        return totals, matrix.shape[0], list(column_distributions(matrix, mass))

    totals, sizes, blocks = zip(*matrices.collect(sample_columns, weights), strict=True)
    sums, masses, gaps, infinite = np.sum(totals, axis=0)
    spreads = [_spread(pool(parts), sum(sizes)) for parts in zip(*blocks, strict=True)]
    means = sums / np.where(masses > 0, masses, 1)
    if doubtful := [j for j, each in enumerate(spreads) if chosen and _may_mislead(each, means[j])]:
        whole = matrices.collect(lambda matrix, mass: list(column_distributions(matrix[:, doubtful], mass)), weights)
        for j, parts in zip(doubtful, zip(*whole, strict=True), strict=True):
            spreads[j] = _spread(pool(parts), rows)
    for j in np.flatnonzero(gaps + infinite).tolist():
        spreads[j] = spreads[j]._replace(gaps=int(gaps[j]), infinite=int(infinite[j]))
    for j, spread in enumerate(spreads):
        if spread.codes:
            far, repeats = np.array(spread.codes), matrices.sum(_count, j, spread.codes) > 1
            spreads[j] = spread._replace(codes=tuple(far[repeats].tolist()), strays=tuple(far[~repeats].tolist()))
    return spreads


def _may_mislead(spread: Spread, mean: float) -> bool:
    """Whether a sample is too little for a column with this mean. A few rows of 999999999 can slip past one."""
    if _is_thin(spread.sample) or spread.codes:
        return True
    values, mass = spread.sample
    usual = np.average(values, weights=mass)
    return bool(abs(mean - usual) > 0.1 * np.sqrt(np.average((values - usual) ** 2, weights=mass)))


@np.errstate(all="ignore")
def _totals(matrix: Any, weights: Array | None) -> Array:
    """Four rows: the weighted sum of each column's finite values, their weight, its gaps and its infinities."""
    mass = np.ones(matrix.shape[0], matrix.dtype) if weights is None else weights
    totals = np.zeros((4, matrix.shape[1]))
    totals[0], totals[1] = mass @ matrix, total(weights, len(mass))
    for j in np.flatnonzero(~np.isfinite(totals[0])).tolist():
        values = column_of(matrix, j)
        finite = np.isfinite(values)
        totals[:, j] = mass[finite] @ values[finite], mass[finite].sum(), np.isnan(values).sum(), np.isinf(values).sum()
    return totals


def _count(matrix: Any, column: int, values: Sequence[float]) -> Array:
    return np.array([(matrix[:, [column]] == value).sum() for value in values])


def _is_thin(column: Distribution) -> bool:
    if len(column.values) == 2:
        return False
    return len(column.values) < 2 or 1 - column.mass.max() / column.mass.sum() < FEW / SAMPLE_ROWS


def _spread(column: Distribution, sampled: int) -> Spread:
    if len(column.values) == 0:
        return Spread(0.0, 1.0, column, sampled)
    median, span = float(column.quantiles(0.5)), float(column.values[-1] - column.values[0])
    if len(column.values) <= 2:
        return Spread(median, span or abs(median) or 1.0, column, sampled)
    quartiles = column.without(median).quantiles([0.25, 0.75])
    scale = float(np.abs(quartiles - median).sum()) / 1.349 or span
    return Spread(median, scale, column, sampled, far_values(column.values))
