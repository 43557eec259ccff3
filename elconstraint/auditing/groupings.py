"""Ways to divide the rows: by each sensitive column, by the tails of a quantity, and by intersections."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.forks import cached_property
from ..data.sensitive import SensitiveColumn
from .blocks import AuditRows

LEAST_CELL = 10  # rows; a smaller intersection or cell of a stratum could show little, and would weaken the others
MOST_INTERSECTIONS = 500  # of one set of columns, taking the largest: all their pairs are compared
MOST_CROSSED_BY_THREE = 5  # with more columns than this, only pairs of them are crossed


class Division(NamedTuple):
    """One column's groups."""

    column: str
    groups: tuple[str, ...]
    of_slice: Array  # the group of each of the column's groups or slices
    known: Array


@dataclass(frozen=True)
class Grouping:
    """The groups that have rows, among the combinations of some divisions."""

    kind: Literal["column", "tails", "intersection"]
    divisions: tuple[Division, ...]
    keys: Array  # each group's place among all combinations, in order
    rows: Array
    left_out: int = 0  # intersections too small to compare

    @cached_property
    def name(self) -> str:
        return " & ".join(division.column for division in self.divisions)

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """Each group's name in each of the columns."""
        places = np.unravel_index(self.keys, _shape(self.divisions))
        names = ([each.groups[k] for k in at.tolist()] for each, at in zip(self.divisions, places, strict=True))
        return list(zip(*names, strict=True))

    @cached_property
    def groups(self) -> list[str]:
        return [" & ".join(parts) for parts in self.parts]

    @cached_property
    def known(self) -> Array:
        """Whether each group takes part in comparisons."""
        places = np.unravel_index(self.keys, _shape(self.divisions))
        return np.all([each.known[at] for each, at in zip(self.divisions, places, strict=True)], axis=0)

    def codes(self, rows: AuditRows) -> Array:
        """Each row's group number, or −1 if it is in none."""
        return positions(self.keys, _keys(rows, self.divisions))


def positions(ordered: Array, values: Array) -> Array:
    """Where each of the whole numbers `values` stands among `ordered`, or −1."""
    if (size := int(max(ordered.max(initial=0), values.max(initial=0))) + 2) > 4 * len(values) + 1000:
        at = np.searchsorted(ordered, values)
        return np.where(np.append(ordered, -2)[at] == values, at, -1)
    table = np.full(size, -1)
    table[ordered] = np.arange(len(ordered))
    return table[values]


def members(codes: Array) -> dict[int, Array]:
    """The positions of each group's rows, in their order."""
    order = np.argsort(codes.astype(np.int16), kind="stable")  # a radix sort; no grouping has more groups
    places = np.split(order, np.cumsum(np.bincount(codes + 1))[:-1])
    return {group: at for group, at in enumerate(places[1:]) if len(at)}


def tally(blocks: Blocks[AuditRows], key_of: Callable[[AuditRows], Array]) -> tuple[Array, Array]:
    """The keys that occur, in order, and the rows that have each. A negative key is no key."""

    def count(keys: Array, counts: Array | None) -> tuple[Array, Array]:
        found, at = np.unique(keys, return_inverse=True)
        return found[found >= 0], np.bincount(at, counts, len(found))[found >= 0].astype(float)

    parts = blocks.collect(lambda rows: count(key_of(rows), rows.counts))
    return parts[0] if len(parts) == 1 else count(*map(np.concatenate, zip(*parts, strict=True)))


def slice_ends(column: SensitiveColumn) -> Array:
    """A quantity is cut once, finely enough to give its thirds and all its tails."""
    return np.unique([*column.terciles, *column.tails])


def in_slices(rows: AuditRows, columns: Sequence[SensitiveColumn]) -> AuditRows:
    sliced = {c.name: np.searchsorted(slice_ends(c), rows.sensitive[c.name]) for c in columns if not c.groups}
    return rows._replace(sensitive=rows.sensitive | sliced)


def find_groupings(sliced: Blocks[AuditRows], columns: Sequence[SensitiveColumn]) -> list[Grouping]:
    """A grouping for each column, in order, and then those that can only veto."""
    divisions = [_own_division(column) for column in columns]
    if columns[0].is_proxy:
        rows = sliced.sum(lambda block: weighted(block.sensitive[columns[0].name], block.counts).sum(axis=1))
        return [Grouping("column", (divisions[0],), np.flatnonzero(rows), rows[rows > 0].round(1))]

    def grouping(kind: Literal["column", "tails", "intersection"], *crossed: Division) -> Grouping:
        return Grouping(kind, crossed, *tally(sliced, lambda rows: _keys(rows, crossed)))

    found = [grouping("column", division) for division in divisions]
    others = [grouping("tails", division) for column in columns for division in _tail_divisions(column)]
    for count in (2, 3) if len(columns) <= MOST_CROSSED_BY_THREE else (2,):
        others += [_largest(grouping("intersection", *crossed)) for crossed in combinations(divisions, count)]
    return found + [each for each in others if len(each.keys) > 1]


def _shape(divisions: Sequence[Division]) -> list[int]:
    return [len(division.groups) for division in divisions]


def _keys(rows: AuditRows, divisions: Sequence[Division]) -> Array:
    return np.ravel_multi_index([each.of_slice[rows.sensitive[each.column]] for each in divisions], _shape(divisions))


def _cut(column: SensitiveColumn, cuts: Sequence[float], groups: tuple[str, ...]) -> Division:
    of_slice = np.searchsorted(cuts, [*slice_ends(column), np.inf])
    return Division(column.name, groups, of_slice, np.ones(len(groups), bool))


def _own_division(column: SensitiveColumn) -> Division:
    if not column.groups:
        return _cut(column, column.terciles, column.bands)
    numbers = np.arange(len(column.groups))
    return Division(column.name, column.groups, numbers, ~np.isin(numbers, column.unknown))


def _tail_divisions(column: SensitiveColumn) -> Iterator[Division]:
    for low, high in dict.fromkeys(zip(*np.reshape(column.tails, (2, -1)).tolist(), strict=True)):
        yield _cut(column, [low, high], (f"up to {low:g}", f"over {low:g} to {high:g}", f"over {high:g}"))


def _largest(crossed: Grouping) -> Grouping:
    rows = crossed.rows * crossed.known
    kept = np.sort(np.argsort(-rows, kind="stable")[: min(MOST_INTERSECTIONS, (rows >= LEAST_CELL).sum())])
    left_out = int(np.count_nonzero(rows)) - len(kept)
    return replace(crossed, keys=crossed.keys[kept], rows=crossed.rows[kept], left_out=left_out)
