"""Sensitive columns, each read as groups or as a continuous quantity."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import Argument, InputError
from .levels import count_missing, encode_levels, name_levels
from .spread import Distribution, distribution, pool, sample_positions
from .table import MAX_CODES, Factor, Table, is_quantity

MAX_GROUPS = 200


@dataclass(frozen=True)
class SensitiveColumn:
    name: str
    groups: tuple[str, ...] = ()  # empty for a continuous column
    knots: tuple[float, ...] = ()  # a continuous column's least value, terciles and greatest value
    missing: int = 0

    def encode(self, table: Table) -> Array:
        """Each row's group number, or its value."""
        return encode_levels(table.factor(self.name), self.groups) if self.groups else table.finite(self.name)

    @property
    def bands(self) -> tuple[str, ...]:
        """The groups, or for a continuous column the thirds in which its rates are shown."""
        if self.groups:
            return self.groups
        cuts = self._cuts()
        middle = [f"over {cuts[0]:g} to {cuts[1]:g}"] if len(cuts) == 2 else []
        return (f"up to {cuts[0]:g}", *middle, f"over {cuts[-1]:g}")

    def band(self, values: Array) -> Array:
        return values if self.groups else np.searchsorted(self._cuts(), values)

    def describe(self) -> str:
        if not self.groups:
            return f"{self.name}: continuous"
        missing = f", {self.missing:,} missing" if self.missing else ""
        return f"{self.name}: {len(self.groups)} group{'s' * (len(self.groups) > 1)}{missing}"

    def _cuts(self) -> list[float]:
        return sorted({knot for knot in self.knots[1:-1] if knot < self.knots[-1]}) or [self.knots[0]]


def _tally(table: Table, name: str, as_groups: bool) -> dict[Any, float]:
    """The column's levels, or the key `Ellipsis` where this block already shows it to be continuous."""
    column = table.column(name)
    if not (isinstance(column, Factor) or as_groups):
        for part in (column[:200], column):  # the first rows usually settle it
            present = part[~np.isnan(part)]
            if (present != np.round(present)).any() or len(np.unique(present)) > MAX_CODES:
                return {...: 1}
    return table.factor(name).tally()


def _is_continuous(tally: dict[Any, float], is_text: bool) -> bool:
    levels = [level for level in tally if level is not None]
    if ... in tally or len(levels) <= MAX_CODES:
        return ... in tally
    return not is_text or is_quantity(levels)


def _sampled(table: Table, mass: Array | None, name: str, rows: int) -> Distribution:
    at = sample_positions(table.offset, table.rows, rows)
    return distribution(table.finite(name)[at], None if mass is None else mass[at])


def read_sensitive(
    tables: Blocks[Table],
    names: Sequence[str],
    mass: Blocks[Array | None],
    rows: int,
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
) -> list[SensitiveColumn]:
    def survey(table: Table) -> list[tuple[dict[Any, float], int]]:
        return [
            (
                {...: 1} if name in continuous else _tally(table, name, name in categorical),
                int(isinstance(table.column(name), Factor)),
            )
            for name in names
        ]

    columns = []
    for name, (tally, is_text) in zip(names, tables.sum(survey), strict=True):
        if name not in categorical and _is_continuous(tally, bool(is_text)):
            values = pool(tables.collect(_sampled, mass, name, rows))
            columns.append(SensitiveColumn(name, knots=tuple(values.quantiles([0, 1 / 3, 2 / 3, 1]).tolist())))
            continue
        groups = name_levels(tally)
        if len(groups) > MAX_GROUPS:
            raise InputError(
                f"The sensitive column {name!r} has {len(groups):,} groups, and the limit is {MAX_GROUPS}. "
                "Merge its groups, or name it under ",
                Argument("continuous"),
                " if it is a quantity.",
            )
        columns.append(SensitiveColumn(name, tuple(groups), missing=count_missing(groups)))
    return columns
