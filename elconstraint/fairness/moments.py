"""Moments: the covariance of some sensitive columns with a per-row quantity, among some rows.

A criterion picks the rows and a basis gives the columns. The quantity is supplied by whoever trains or audits.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, take, total, weighted
from ..base.errors import InputError, choose, listing
from ..base.forks import cached_property
from ..base.linalg import independent_columns, solve_semidefinite
from ..data.people import People, Population
from ..el import ELTest, Sample
from .bases import Basis, Indicators, Probabilities
from .criteria import TRAINABLE

FEWEST_COMPARED = 10  # rows; T is infinite until a row of a tiny group crosses the mean, which drags a whole model
MOST_CELLS = 2000  # of crossed groups, up to which decisions are counted by cell
TINY_TABLE = 100  # rows; in a table no larger, every group is small and all are compared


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

    def sample(self, scores: Array, mean: float | Array) -> Sample:
        return Sample(self.columns * (scores - mean), self.weights, self.counts)


def _own_score_sums(rows: MomentRows, own: Array, scores: Array) -> Array:
    mass = weighted(own, rows.mass)
    return np.array([mass @ scores, mass.sum(axis=1)])[..., None]


def _mean_sums(people: People, scores: Array | float, basis: Indicators, label: int | None) -> tuple[Array, Array]:
    return basis.mean_sums(people, MomentRows(np.empty(0), row_weights(people, label), people.counts).mass, scores)


def _cells(people: People, rows: MomentRows, bases: Sequence[Indicators], shape: list[int]) -> tuple[Array, Array]:
    """Each row's cell, by its groups and by whether the moment takes it, and a row of each cell."""
    taken = 0 if rows.weights is None else rows.weights > 0
    cells = 2 * np.ravel_multi_index([basis.codes(people) for basis in bases], shape) + taken
    examples = np.zeros(cells.max(initial=0) + 1, np.intp)
    examples[cells] = np.arange(len(cells))
    return cells.astype(np.int16), examples


def _counted(cells: tuple[Array, Array], decisions: Array, rows: MomentRows) -> tuple[MomentRows, Array]:
    counts = np.bincount(2 * cells[0] + (decisions > 0), rows.counts).astype(float)
    filled = np.flatnonzero(counts)
    return take(rows, cells[1][filled // 2])._replace(counts=counts[filled]), filled % 2.0


class GroupMeans(NamedTuple):
    """Some groups of one basis, by number, with their weights and their mean scores."""

    basis: Indicators
    groups: Array
    sizes: Array
    means: Array


@dataclass(frozen=True)
class Moment:
    """The covariances of some columns with a quantity, among one set of rows."""

    rows: Blocks[MomentRows]
    names: list[str]
    sources: list[str]  # the sensitive column behind each name
    size: float  # the total weight of the rows taken
    scatter: Array  # the columns' own covariance matrix
    label: int | None
    people: Blocks[People]
    bases: Sequence[Basis]
    left_out: dict[str, float]  # the groups that are too small to compare, with their rows
    own_rows: Blocks[Array] | None  # columns × rows, where the columns differ in whose group they know

    @cached_property
    def independent(self) -> Array:
        """Columns that span the rest. Their number is the degrees of freedom."""
        # Rare groups go first. Left to the end, one would be told from a redundant column by rounding errors.
        order = np.argsort(self.scatter.diagonal().astype(np.float32), kind="stable")
        return np.sort(order[independent_columns(self.scatter[np.ix_(order, order)])])

    @cached_property
    def spanning(self) -> "Moment":
        """This moment on its independent columns."""
        return self.select(self.independent)

    def select(self, kept: Array) -> "Moment":
        if len(kept) == len(self.names):
            return self
        return replace(
            self,
            rows=self.rows.map(lambda block: block._replace(columns=block.columns[kept])),
            names=[self.names[k] for k in kept],
            sources=[self.sources[k] for k in kept],
            scatter=self.scatter[np.ix_(kept, kept)],
            own_rows=self.own_rows and self.own_rows.map(lambda block: block[kept]),
        )

    def sample(self, scores: Blocks[Array], one_mean: bool = False) -> Blocks[Sample]:
        """The g of every row, for the quantity `scores`.

        Each column centres the scores on the rows that it knows. With `one_mean` all share a centre, as in a solver.
        """
        if one_mean or self.own_rows is None:
            score_sum, mass = self.rows.sum(MomentRows.score_sums, scores)
        else:
            score_sum, mass = self.rows.sum(_own_score_sums, self.own_rows, scores)
        return self.rows.map(MomentRows.sample, scores, score_sum / mass).keep()

    def decided_sample(self, decisions: Blocks[Array]) -> Blocks[Sample]:
        """As `sample`, but where rows fall into a few cells, one stands for all in a cell that are decided alike."""
        if self._cells is None:
            return self.sample(decisions)
        counted = self._cells.map(_counted, decisions, self.rows).keep()
        rows, scores = counted.map(itemgetter(0)), counted.map(itemgetter(1))
        return replace(self, rows=rows).sample(scores)

    @cached_property
    def _cells(self) -> Blocks[tuple[Array, Array]] | None:
        is_coded = all(type(basis) is Indicators for basis in self.bases) and self.own_rows is None
        if not is_coded or self.people.sum(lambda people: people.weights is not None):
            return None
        shape = [len(basis.groups) for basis in self.bases]  # type: ignore[union-attr]
        return self.people.map(_cells, self.rows, self.bases, shape).keep() if math.prod(shape) <= MOST_CELLS else None

    def group_means(self, scores: Blocks[Array]) -> Iterator[GroupMeans]:
        """The mean score in the groups compared, for each basis that has groups."""
        for basis in self.bases:
            if isinstance(basis, Indicators):
                gram, sums = self.people.sum(_mean_sums, scores, basis, self.label)
                present = basis.compared[gram.diagonal()[basis.compared] > 0]
                gram = gram[np.ix_(present, present)]
                yield GroupMeans(basis, present, gram.sum(axis=0), solve_semidefinite(gram, sums[present]))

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


def _taken(people: People, bases: Sequence[Basis], label: int | None) -> tuple[MomentRows, list[Array | None]]:
    """The weights of the rows that any basis takes, and for each basis those that it takes, unless that is all."""
    taken, weights = [basis.takes(people) for basis in bases], row_weights(people, label)
    if all(each is not None for each in taken):
        weights = weighted(np.any(taken, axis=0).astype(float), weights)  # type: ignore[arg-type]
    return MomentRows(np.empty(0), weights, people.counts), taken


def _basis_sums(people: People, bases: Sequence[Basis], label: int | None) -> tuple[list[Array], Array, float]:
    """Of each basis's columns and of the weight that it takes, and the weight that any takes."""
    rows, taken = _taken(people, bases, label)
    masses = [rows.mass if each is None else weighted(each, rows.mass) for each in taken]
    columns = [basis.less(people, np.zeros(len(basis.names))) for basis in bases]
    sums = [each.sum(axis=1) if mass is None else each @ mass for each, mass in zip(columns, masses, strict=True)]
    length = columns[0].shape[1]
    return sums, np.array([total(mass, length) for mass in masses]), total(rows.mass, length)


def _centred(
    people: People, bases: Sequence[Basis], label: int | None, means: list[Array], shares: Array
) -> MomentRows:
    """Dividing by a basis's share of the rows makes each covariance that among its own."""
    rows, taken = _taken(people, bases, label)
    parts = [
        weighted(basis.less(people, mean), None if own is None else own / share)
        for basis, mean, own, share in zip(bases, means, taken, shares, strict=True)
    ]
    return rows._replace(columns=np.vstack(parts) if parts[1:] else parts[0])


def _weighted(centred: MomentRows, varies: Array) -> MomentRows:
    columns = weighted(centred.columns, centred.weights)
    return centred._replace(columns=columns if varies.all() else columns * varies[:, None])


def _own_rows(people: People, bases: Sequence[Basis]) -> Array:
    taken = np.broadcast_arrays(*(True if (own := basis.takes(people)) is None else own for basis in bases))
    return np.repeat(taken, [len(basis.names) for basis in bases], axis=0)


def make_moment(population: Population, bases: Sequence[Basis], label: int | None = None) -> Moment:
    """The moment of `bases` among the rows whose label is `label`, or among all."""
    sums, sizes, size = population.people.sum(_basis_sums, bases, label)
    if size == 0:
        rows = "whose group is known" if label is None else f"of the {('negative', 'positive')[label]} class"
        raise InputError(f"The criterion compares rows {rows}, and none count.")
    is_patchy, sizes = (sizes < size * (1 - 1e-12)).any(), np.where(sizes > 0, sizes, np.inf)
    means = [each / own for each, own in zip(sums, sizes, strict=True)]
    centred = population.people.map(_centred, bases, label, means, sizes / size)
    scatter = centred.sum(lambda rows: weighted(rows.columns, rows.mass) @ rows.columns.T) / size
    varies = scatter.diagonal() > (1e-13 * np.concatenate(means)) ** 2  # a constant keeps only its mean's rounding
    suffix = "" if label is None else f" | y={label}"
    return Moment(
        centred.map(_weighted, varies).keep(),
        [name + suffix for basis in bases for name in basis.names],
        [basis.columns[0].name for basis in bases for _ in basis.names],
        float(size),
        scatter * np.outer(varies, varies),
        label,
        population.people,
        bases,
        {},
        population.people.map(_own_rows, bases).keep() if is_patchy else None,
    )


def group_rows(people: People, basis: Indicators, label: int | None) -> Array:
    """How many rows of each group count, whatever their sampling weights."""
    weights = row_weights(people, label)
    counted = people.counts if weights is None else weighted(weights > 0, people.counts)
    return basis.mean_sums(people, counted, 1.0)[1]


def _comparable(population: Population, basis: Basis, label: int | None, fewest: int) -> tuple[Basis, dict[str, float]]:
    """`basis` without its unknown groups and those of under `fewest` rows, and the names and rows of the latter."""
    if not isinstance(basis, Indicators) or isinstance(basis, Probabilities):
        return basis, {}
    rows = population.people.sum(group_rows, basis, label)
    small = np.flatnonzero((rows > 0) & (rows < fewest) & ~basis.unknown).tolist()
    among = "" if label is None else f" | y={label}"
    left_out = tuple(sorted([*small, *np.flatnonzero(basis.unknown).tolist()]))
    return replace(basis, left_out=left_out), {basis.groups[k] + among: float(rows[k]) for k in small}


def make_moments(population: Population, bases: Sequence[Basis], criterion: str, fewest: int = 0) -> list[Moment]:
    """One moment for each set of rows. The sets are disjoint, so their EL statistics and df add up.

    A row takes no part in a column if its group there is unknown, or has under `fewest` of the set's rows.
    """
    labels = choose("criterion", criterion, TRAINABLE).labels
    if labels != (None,) and not population.labelled:
        raise InputError(f"The criterion {criterion!r} picks rows by their class, so it needs a two-class y.")
    if labels != (None,) and any(isinstance(basis, Probabilities) for basis in bases):
        raise InputError(f"A fit takes a Proxy for demographic parity alone, not for {criterion!r}.")
    moments: list[Moment] = []
    too_small: dict[str, dict[str, float]] = {basis.columns[0].name: {} for basis in bases}
    for label in labels:
        kept, small = zip(*(_comparable(population, basis, label, fewest) for basis in bases), strict=True)
        for basis, groups in zip(kept, small, strict=True):
            too_small[basis.columns[0].name] |= groups
        if any(basis.names for basis in kept):
            moment = make_moment(population, [basis for basis in kept if basis.names], label)
            moments.append(replace(moment, left_out={name: rows for each in small for name, rows in each.items()}))
    varied = {m.sources[k] for m in moments for k in np.flatnonzero(m.scatter.diagonal())}
    for name, groups in too_small.items():
        if groups and name not in varied:
            raise InputError(
                f"Fewer than two groups of {name!r} have {fewest} rows to compare. Too small are "
                f"{listing(f'{group} ({rows:g})' for group, rows in groups.items())}. Merge groups, or add rows.",
                column=name,
            )
    if not varied:
        names = listing(column.name for basis in bases for column in basis.columns)
        raise InputError(
            f"The sensitive column {names} is constant in the rows compared, so there is nothing to compare."
        )
    return moments
