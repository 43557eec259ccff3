"""Bases: the columns of numbers that stand for a sensitive column in a moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ..base.blocks import Array, weighted
from ..base.coded import Coded
from ..base.errors import InputError, listing
from ..base.forks import cached_property
from ..data.people import People
from ..data.sensitive import MAX_GROUPS, SensitiveColumn
from .rates import group_sums

CODED_FROM = 12  # columns, from which group codes beat 0/1 columns


@dataclass(frozen=True)
class Indicators:
    """A 0/1 column for each group of one sensitive column, or each intersection of several."""

    columns: tuple[SensitiveColumn, ...]
    left_out: tuple[int, ...] = field(default=(), kw_only=True)  # groups whose rows are not compared

    @cached_property
    def groups(self) -> list[str]:
        cells = product(*([f"{column.name}={group}" for group in column.groups] for column in self.columns))
        return [" & ".join(cell) for cell in cells]

    @property
    def unknown(self) -> Array:
        """Whether each group stands for rows whose group is not known."""
        marks = ([k in column.unknown for k in range(len(column.groups))] for column in self.columns)
        return np.array([any(cell) for cell in product(*marks)])

    @cached_property
    def compared(self) -> Array:
        """The numbers of the groups that are not left out."""
        return np.setdiff1d(np.arange(len(self.groups)), self.left_out)

    @property
    def encoded(self) -> Array:
        """Those with a column. Of two groups only the second has one: the first would be its mirror image."""
        return self.compared[1:] if len(self.compared) == 2 else self.compared

    @property
    def names(self) -> list[str]:
        groups = self.groups
        return [groups[k] for k in self.encoded]

    def codes(self, people: People) -> Array:
        codes = people.sensitive[self.columns[0].name]
        for column in self.columns[1:]:
            codes = codes * len(column.groups) + people.sensitive[column.name]
        return codes

    def __call__(self, people: People) -> Array:
        return self.codes(people) == self.encoded[:, None]

    def less(self, people: People, means: Array) -> Any:
        """The columns less their `means`."""
        table = (np.arange(len(self.groups)) == self.encoded[:, None]) - means[:, None]
        codes = self.codes(people)
        if len(table) < CODED_FROM:
            return table.take(codes, axis=1)
        return Coded(table, codes[None].astype(np.intp), np.ones((1, len(codes))))

    def takes(self, people: People) -> Array | None:
        """Whether each row is compared, or None if all are."""
        return np.isin(self.codes(people), self.compared) if self.left_out else None

    def mean_sums(self, people: People, mass: Array | None, scores: Array | float) -> tuple[Array, Array]:
        """The two sides of the normal equations for each group's mean score."""
        sizes, sums = group_sums(self.codes(people), len(self.groups), [1.0, scores], mass)
        return np.diag(sizes), sums


@dataclass(frozen=True)
class Probabilities(Indicators):
    """Each row's probability of being in each group, where the group itself is not known."""

    def __call__(self, people: People) -> Array:
        return people.sensitive[self.columns[0].name][self.encoded]

    def less(self, people: People, means: Array) -> Array:
        return self(people) - means[:, None]

    def takes(self, people: People) -> Array | None:
        (column,) = self.columns
        return column.known(people.sensitive[column.name]) if column.missing else None

    def mean_sums(self, people: People, mass: Array | None, scores: Array | float) -> tuple[Array, Array]:
        chances = people.sensitive[self.columns[0].name]
        return weighted(chances, mass) @ chances.T, weighted(chances * scores, mass).sum(axis=1)


@dataclass(frozen=True)
class Curves:
    """A continuous column itself, or a quadratic B-spline basis on it with knots at its terciles."""

    columns: tuple[SensitiveColumn]
    spline: bool = False

    @property
    def names(self) -> list[str]:
        name = self.columns[0].name
        return [f"{name}~{k}" for k in range(len(self._knots()) - 3)] if self._knots().size else [name]

    def __call__(self, people: People) -> Array:
        values, knots = people.sensitive[self.columns[0].name], self._knots()
        if not knots.size:
            return values[None, :]
        from scipy.interpolate import BSpline

        return BSpline(knots, np.eye(len(knots) - 3), 2)(values.clip(knots[0], knots[-1])).T

    def less(self, people: People, means: Array) -> Array:
        return self(people) - means[:, None]

    def takes(self, people: People) -> None:
        """Every row is compared."""

    def _knots(self) -> Array:
        distinct = np.unique(self.columns[0].knots)
        return np.pad(distinct, 2, mode="edge") if self.spline and len(distinct) > 1 else np.empty(0)


Basis = Indicators | Curves


def make_bases(columns: Sequence[SensitiveColumn], intersect: bool = False, spline: bool = False) -> list[Basis]:
    if not intersect:
        return [
            (Probabilities if c.is_proxy else Indicators)((c,)) if c.groups else Curves((c,), spline) for c in columns
        ]
    grouped = tuple(column for column in columns if column.groups)
    if len(grouped) < 2:
        raise InputError("intersect=True needs at least two sensitive columns of groups.")
    if np.prod([float(len(column.groups)) for column in grouped]) > MAX_GROUPS:
        raise InputError(f"{listing(c.name for c in grouped)} have more than {MAX_GROUPS} intersections.")
    return [Indicators(grouped), *make_bases([column for column in columns if not column.groups], False, spline)]
