"""A block of audited rows, and the ways in which blocks are merged, totalled and moved."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, take, weighted

MAX_PARTS = 16  # moving rows between k partitions takes k² tasks
MAX_CELLS = 20_000


class AuditRows(NamedTuple):
    y: Array  # NaN where the outcome is not known
    decision: Array  # zeros where there are only scores
    score: Array | None
    sensitive: dict[str, Array]
    weights: Array | None  # sampling weights
    counts: Array | None  # how many identical rows each stands for
    stratum: Array | None
    cluster: Array | None  # a cluster's rows lie together, in one block

    @property
    def mass(self) -> Array:
        if self.weights is None:
            return np.ones(len(self.y)) if self.counts is None else self.counts
        return weighted(self.weights, self.counts)

    def where(self, chosen: Array) -> "AuditRows":
        return self if chosen.all() else take(self, np.flatnonzero(chosen))

    def by_stratum(self, values: Sequence[Array], strata: int) -> Array:
        """A row of sums for each of `values`."""
        if self.stratum is None:
            return np.array([[each.sum()] for each in values])
        return np.array([np.bincount(self.stratum, each, strata) for each in values], dtype=float)

    def of_stratum(self, table: Array) -> Array:
        """Each row's entry in a table whose last axis is the strata."""
        return table if self.stratum is None else table[..., self.stratum]

    def units_within(self, codes: Array | None) -> Array | None:
        """A number for each cluster's rows that share a code. None where each row is a unit of its own."""
        if self.cluster is None:
            return None
        return cell_numbers([self.cluster] if codes is None else [self.cluster, codes])[0]

    def unit_mass(self, mass: Array, units: Array | None) -> Array:
        """The weight of each row's unit, where `mass` is that of the rows that count."""
        return weighted(mass > 0, self.weights) if units is None else np.bincount(units, mass)[units]


def quotient(numerator: Array, denominator: Array) -> Array:
    """Zero where the denominator is: an empty cell adds nothing."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def restoring_factor(share: Array) -> Array:
    """A unit with this share of a mean pulls the mean towards itself. The factor gives back its residual's spread."""
    return np.where(share < 1 - 1e-9, 1 - share, 1.0) ** -0.5


def unit_totals(values: Array, counts: Array | None, cluster: Array | None) -> Array:
    """`values` for each independent unit: a row as it is, or the sum over a cluster's rows."""
    if cluster is None or not len(cluster):
        return values
    starts = np.flatnonzero(np.append(True, cluster[1:] != cluster[:-1]))
    return np.add.reduceat(weighted(values, counts), starts, axis=-1)


def unit_counts(counts: Array | None, cluster: Array | None) -> Array | None:
    return counts if cluster is None else None


def cell_numbers(columns: Sequence[Array]) -> tuple[Array, Array]:
    """A number for each distinct combination of values, and one row that has it."""
    cell = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        codes, levels = pd.factorize(column)
        cell = pd.factorize(cell * len(levels) + codes)[0]
    example = np.empty(cell.max(initial=-1) + 1, dtype=np.intp)
    example[cell] = np.arange(len(cell))
    return cell, example


def _can_count(rows: AuditRows) -> bool:
    return rows.weights is None and rows.cluster is None and all(each.ndim == 1 for each in rows.sensitive.values())


def _counted(rows: AuditRows) -> AuditRows:
    rows = rows._replace(score=None)
    if not _can_count(rows):
        return rows
    decided = (2 * np.nan_to_num(rows.y, nan=2) + rows.decision).astype(np.intp)
    cell, example = cell_numbers(
        [decided if rows.stratum is None else 6 * rows.stratum + decided, *rows.sensitive.values()]
    )
    return take(rows, example)._replace(counts=np.bincount(cell, rows.counts).astype(float))


def counted_cells(rows: Blocks[AuditRows], *, tabulate: bool) -> Blocks[AuditRows]:
    """Rows without their scores, those that are alike merged. `tabulate` adds up the workers' tables of counts."""
    cells = rows.map(_counted).keep()
    if tabulate and not cells.in_memory and cells.sum(lambda b: len(b.y) if _can_count(b) else np.inf) <= MAX_CELLS:
        return Blocks([_counted(join(*cells.collect(lambda block: block)))])
    return cells


def join(*parts: Any) -> Any:
    """Blocks end to end: the opposite of `take`."""
    first = parts[0]
    if isinstance(first, dict):
        return {key: join(*(part[key] for part in parts)) for key in first}
    if isinstance(first, AuditRows):
        return AuditRows(*map(join, *parts))
    return None if first is None else np.concatenate(parts, axis=-1)


def part_count(rows: Blocks[AuditRows]) -> int:
    return min(len(rows.items), MAX_PARTS)


def regroup(rows: Blocks[AuditRows], destination: Callable[[AuditRows], Array]) -> Blocks[AuditRows]:
    """Each row moved, from worker to worker, to the block that `destination` numbers below `part_count`."""
    parts = part_count(rows)
    if parts == 1:
        return rows
    from dask import delayed

    def deal(block: AuditRows) -> list[AuditRows]:
        numbers = destination(block)
        return [block.where(numbers == part) for part in range(parts)]

    dealt = rows.map(deal).items
    return type(rows)([delayed(join)(*(hand[part] for hand in dealt)) for part in range(parts)])
