"""Moments: the covariance of some sensitive columns with a per-row quantity, among some rows.

A criterion picks the rows and a basis gives the columns. The quantity is supplied by whoever trains or audits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import InputError, choose, listing
from ..base.linalg import independent_columns
from ..data.people import People, Population
from ..data.sensitive import MAX_GROUPS, SensitiveColumn
from ..el import ELTest, Sample
from .criteria import TRAINABLE


@dataclass(frozen=True)
class Indicators:
    """A 0/1 column for each group of one sensitive column, or each intersection of several."""

    columns: tuple[SensitiveColumn, ...]

    @property
    def groups(self) -> list[str]:
        cells = product(*([f"{column.name}={group}" for group in column.groups] for column in self.columns))
        return [" & ".join(cell) for cell in cells]

    @property
    def names(self) -> list[str]:
        """Of two groups only the second has a column: the first would be its mirror image."""
        groups = self.groups
        return groups[1:] if len(groups) == 2 else groups

    def codes(self, people: People) -> Array:
        codes = people.sensitive[self.columns[0].name]
        for column in self.columns[1:]:
            codes = codes * len(column.groups) + people.sensitive[column.name]
        return codes

    def __call__(self, people: People) -> Array:
        count = len(self.groups)
        return self.codes(people) == np.arange(count - len(self.names), count)[:, None]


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

    def _knots(self) -> Array:
        distinct = np.unique(self.columns[0].knots)
        return np.pad(distinct, 2, mode="edge") if self.spline and len(distinct) > 1 else np.empty(0)


Basis = Indicators | Curves


def make_bases(columns: Sequence[SensitiveColumn], intersect: bool = False, spline: bool = False) -> list[Basis]:
    if not intersect:
        return [Indicators((column,)) if column.groups else Curves((column,), spline) for column in columns]
    grouped = tuple(column for column in columns if column.groups)
    if len(grouped) < 2:
        raise InputError("intersect=True needs at least two sensitive columns of groups.")
    if np.prod([float(len(column.groups)) for column in grouped]) > MAX_GROUPS:
        raise InputError(f"{listing(c.name for c in grouped)} have more than {MAX_GROUPS} intersections.")
    return [Indicators(grouped), *make_bases([column for column in columns if not column.groups], False, spline)]


class MomentRows(NamedTuple):
    """One block of a moment: g = columns · (h − h̄), and the covariance is Σ counts · g / size."""

    columns: Array  # centred, times any sampling weights, and zero outside the moment's rows
    weights: Array | None  # the sampling weights, likewise zero outside
    counts: Array | None

    @property
    def mass(self) -> Array | None:
        return self.counts if self.weights is None else weighted(self.weights, self.counts)

    def score_sums(self, scores: Array) -> Array:
        """The numerator and denominator of h̄."""
        mass = self.mass
        return np.array([scores.sum(), len(scores)] if mass is None else [scores @ mass, mass.sum()])

    def sample(self, scores: Array, mean: float) -> Sample:
        return Sample(self.columns * (scores - mean), self.weights, self.counts)


@dataclass(frozen=True)
class Moment:
    """The covariances of some columns with a quantity, among one set of rows."""

    rows: Blocks[MomentRows]
    names: list[str]
    sources: list[str]  # the sensitive column behind each name
    size: float  # the total weight of the rows taken
    scatter: Array  # the columns' own covariance matrix
    label: int | None

    @cached_property
    def independent(self) -> Array:
        """Columns that span the rest. Their number is the degrees of freedom."""
        return independent_columns(self.scatter)

    def select(self, kept: Array) -> "Moment":
        if len(kept) == len(self.names):
            return self
        return replace(
            self,
            rows=self.rows.map(lambda block: block._replace(columns=block.columns[kept])),
            names=[self.names[k] for k in kept],
            sources=[self.sources[k] for k in kept],
            scatter=self.scatter[np.ix_(kept, kept)],
        )

    def sample(self, scores: Blocks[Array]) -> Blocks[Sample]:
        """The g of every row, for the quantity `scores`."""
        score_sum, mass = self.rows.sum(MomentRows.score_sums, scores)
        return self.rows.map(MomentRows.sample, scores, score_sum / mass).keep()

    def test(self, scores: Blocks[Array], covariance: float | Array = 0.0, small_sample: bool = False) -> ELTest:
        sample, df = self.sample(scores), len(self.independent)
        if small_sample:  # the jackknife pseudo-values of a covariance are n / (n − 1) times its g
            factor = self.size / max(self.size - 1, 1)
            sample = sample.map(lambda block: block._replace(values=factor * block.values)).keep()
        return ELTest(sample, covariance, df=df, columns=self.names, small_sample=small_sample)


def column_spreads(moments: list[Moment]) -> Array:
    """The standard deviation of each sensitive column."""
    return np.sqrt(np.concatenate([moment.scatter.diagonal() for moment in moments]))


def covariances(moments: list[Moment], scores: Blocks[Array]) -> Array:
    return np.concatenate(
        [m.rows.sum(lambda rows, h: rows.columns @ weighted(h, rows.counts), scores) / m.size for m in moments]
    )


def gathered(rows: Blocks[MomentRows]) -> MomentRows:
    """Blocks in memory as one, for a modelling language."""
    fields = zip(*rows.items, strict=True)
    return MomentRows._make(None if parts[0] is None else np.concatenate(parts, axis=-1) for parts in fields)


def row_weights(people: People, label: int | None) -> Array | None:
    """Sampling weights, made zero outside the rows with this label."""
    return people.weights if label is None else weighted((np.asarray(people.y) == label).astype(float), people.weights)


def _raw_rows(people: People, bases: Sequence[Basis], label: int | None) -> MomentRows:
    columns = np.concatenate([basis(people) for basis in bases], dtype=float)
    return MomentRows(columns, row_weights(people, label), people.counts)


def _column_sums(raw: MomentRows) -> tuple[Array, float]:
    mass = raw.mass
    return (raw.columns.sum(axis=1), raw.columns.shape[1]) if mass is None else (raw.columns @ mass, mass.sum())


def _scatter(raw: MomentRows, mean: Array) -> Array:
    centred = raw.columns - mean[:, None]
    return weighted(centred, raw.mass) @ centred.T


def _centred(raw: MomentRows, mean: Array, varies: Array) -> MomentRows:
    columns = weighted(raw.columns - mean[:, None], raw.weights)
    columns[~varies] = 0
    return raw._replace(columns=columns)


def make_moment(population: Population, bases: Sequence[Basis], label: int | None = None) -> Moment:
    """The moment of `bases` among the rows whose label is `label`, or among all."""
    raw = population.people.map(_raw_rows, bases, label)
    sums, size = raw.sum(_column_sums)
    if size == 0:
        raise InputError(
            f"The criterion compares rows of the {('negative', 'positive')[label or 0]} class, and none count."
        )
    mean = sums / size
    scatter = raw.sum(_scatter, mean) / size
    varies = scatter.diagonal() > (1e-13 * mean) ** 2  # a constant column keeps only the mean's rounding
    suffix = "" if label is None else f" | y={label}"
    return Moment(
        raw.map(_centred, mean, varies).keep(),
        [name + suffix for basis in bases for name in basis.names],
        [basis.columns[0].name for basis in bases for _ in basis.names],
        float(size),
        scatter * np.outer(varies, varies),
        label,
    )


def make_moments(population: Population, bases: Sequence[Basis], criterion: str) -> list[Moment]:
    """One moment for each set of rows. The sets are disjoint, so their EL statistics and df add up."""
    labels = choose("criterion", criterion, TRAINABLE).labels
    if labels != (None,) and not population.labelled:
        raise InputError(f"The criterion {criterion!r} picks rows by their class, so it needs a two-class y.")
    moments = [make_moment(population, bases, label) for label in labels]
    if not any(len(moment.independent) for moment in moments):
        names = listing(column.name for basis in bases for column in basis.columns)
        raise InputError(
            f"The sensitive column {names} is constant in the rows compared, so there is nothing to compare."
        )
    return moments
