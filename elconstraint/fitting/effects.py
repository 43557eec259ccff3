"""What each input column does on the training rows: its part of a typical row's margin, and of a gap between groups."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import listing
from ..data.encoding import Numeric
from ..data.features import Design
from ..data.matrix import Matrix
from ..data.people import People, Population
from ..data.sensitive import SensitiveColumn
from ..fairness.rates import proxy_sums
from ..result.record import Drivers, Parts
from ..result.summary import known_groups
from .ranking import EXACT_RANKS, margins_among
from .rate_tables import row_counts

SAMPLE_ROWS = 50_000  # from which the spread of a column's part is taken, which only decides what is mentioned
# In units of the margin: log odds, or the spread of y in regression.
SLIGHT = 0.05  # the standard deviation of a column's part, or a part of a gap, below which it is not mentioned
OPPOSED = -0.3  # the correlation between a column's part with and without the constraint
TELLING = 0.5  # standard deviations between two groups' means, from which a column gives the group away
LEANING = 0.2  # the share of the unconstrained gap that one column must offset


class Change(NamedTuple):
    """The coefficients with and without the constraint, and how each input column's two parts vary over the rows."""

    fair: Array
    free: Array
    fair_variance: Array
    free_variance: Array
    covariance: Array


class Effects:
    """Sums of the encoded columns over the training rows, gathered by input column."""

    def __init__(self, design: Design, population: Population, fewest: int) -> None:
        self.design, self.encoding, self.population, self.fewest = design, design.encoding, population, fewest
        self.owner = pd.Index(self.encoding.columns).get_indexer(self.encoding.owners)

    def typical(self, theta: Array, margins: Blocks[Array], among: Blocks[Array]) -> Parts:
        """The mean parts of the middle half, by margin, of the rows `among`.

        Unlike a mean of them all, a few huge incomes do not move it. Unlike each column's median, it has their
        decision, so that a row with the other decision always has a reason.
        """
        people, everyone = self.population.people, margins.map(lambda z: np.ones(len(z), bool))
        choices = [among, everyone]
        if len((found := margins_among(self.population, margins, among, EXACT_RANKS)).values):
            middle = margins.map(
                lambda z, marked, ends: marked & (ends[0] <= z) & (z <= ends[1]), among, found.quantiles([0.25, 0.75])
            )
            choices.insert(0, middle)
        enough = (each for each in choices if people.sum(lambda p, marked: row_counts(p) @ marked, each) >= self.fewest)
        sums = self._sums(people.map(lambda p, marked: weighted(marked * 1.0, p.mass), next(enough, everyone)))
        return self._by_column(theta * (sums[:-1] / sums[-1] + self.design.shift))

    def clearest_gaps(self, rates: pd.DataFrame, rate: str, constrained: Collection[str]) -> list[tuple[str, str, str]]:
        """Each sensitive column with two of its groups, the one with the higher rate first.

        A gap counts in proportion to its precision, or it would mostly be that between two small groups.
        The constrained columns come first, and of those the one with the clearest gap.
        """
        found = []
        for column, groups in known_groups(rates[rates[rate].notna()]):
            values, noise, names = groups[rate].to_numpy(), 1 / groups["rows"].to_numpy(), groups["group"].tolist()
            clarity = np.subtract.outer(values, values) / np.sqrt(np.add.outer(noise, noise))
            np.fill_diagonal(clarity, -np.inf)
            high, low = np.unravel_index(clarity.argmax(), clarity.shape)
            if high != low:
                found.append((column not in constrained, -clarity[high, low], column, names[high], names[low]))
        return [each[2:] for each in sorted(found)]

    def difference(self, name: str, favoured: str, other: str) -> Array:
        """Each encoded column's mean in one group less that in another. For a proxy, as regression estimates it."""
        (column,), people = self.population.select([name]), self.population.people
        contrast = np.array([(band == favoured) - (band == other) for band in column.bands], dtype=float)
        by_group = np.linalg.lstsq(people.sum(_group_gram, column), contrast, rcond=1e-12)[0]
        return self._sums(people.map(_by_row, column, by_group))[:-1]

    def drivers(self, gap: tuple[str, str, str], difference: Array, theta: Array, free: Array | None) -> Drivers:
        before = None if free is None else self._by_column(free * difference)
        return Drivers(*gap, self._by_column(theta * difference), before)

    def change(self, fair: Array, free: Array) -> Change:
        places, shape = (np.arange(len(fair)), self.owner), (len(fair), len(self.encoding.columns))
        gathers = [sparse.csr_array((theta, places), shape=shape) for theta in (fair, free)]
        step = 1 + self.population.rows // SAMPLE_ROWS
        mass, sums, products = self.design.matrix.sum(_part_sums, self.population.people, gathers, step)
        means = sums / (mass or 1)
        return Change(fair, free, *(products / (mass or 1) - means[[0, 1, 0]] * means[[0, 1, 1]]))

    def turned_round(self, change: Change, unit: float) -> Iterator[str]:
        _, free, after, before, covariance = change
        sizeable = (before >= (SLIGHT * unit) ** 2) & (after >= (SLIGHT * unit / 2) ** 2)
        turned = sizeable & (covariance <= OPPOSED * np.sqrt(np.abs(before * after)))
        names = [self.encoding.columns[k] for k in np.argsort(-after) if turned[k]]
        numbers = [name for name in names if isinstance(self.encoding.feature(name), Numeric)]
        directions = {name: self._direction(name, free) for name in numbers[:5]}
        if numbers:
            now = ", ".join(
                f"a higher {name!r} now {'lowers' if d > 0 else 'raises'} the score" for name, d in directions.items()
            )
            rest = f", and so on for {len(numbers) - 5} more columns" * (len(numbers) > 5)
            yield f"The constraint has turned an effect round: {now}{rest}. To forbid that, set monotone={directions}."
        if categories := [name for name in names if not isinstance(self.encoding.feature(name), Numeric)]:
            yield (
                f"The constraint has turned the effect of {listing(categories)} round: categories that raised the "
                "score now lower it. To forbid that, leave the column out with drop=, or order it and set monotone=."
            )

    def leaning(self, drivers: Drivers, difference: Array, change: Change, unit: float) -> Iterator[str]:
        """A column that works against the gap, as it did not before, because its values tell the groups apart."""
        after, before = (self._gathered(each * difference) for each in (change.fair, change.free))
        variance = change.fair_variance + change.free_variance - 2 * change.covariance  # of the change in its part
        offset, telling = np.minimum(before, 0) - after, (after - before) ** 2 >= TELLING**2 * variance
        leant_on = telling & (offset >= max(LEANING * abs(before.sum()), SLIGHT * unit))
        for k in [k for k in np.argsort(-offset) if leant_on[k]][:3]:
            name = self.encoding.columns[k]
            feature, forbid, moved = self.encoding.feature(name), f"leave it out with drop={[name]}", ""
            if isinstance(feature, Numeric) and not feature.direction:
                forbid += f", or set monotone={ {name: self._direction(name, change.free)} }"
            elif not feature.direction:
                moved = self._moved_levels(name, difference, change.fair - change.free)
            yield (
                f"The constraint leans on {name!r}, which gives {drivers.column} away: its part of the gap in mean "
                f"margins, {drivers.favoured} minus {drivers.other}, goes from {before[k]:+.3g} to {after[k]:+.3g}."
                f"{moved} To forbid that, {forbid}."
            )

    def separated_categories(self) -> Iterator[str]:
        people, encoding = self.population.people, self.encoding
        rows, positive = (self._sums(people.map(f))[:-1] for f in (row_counts, lambda p: row_counts(p) * p.y))
        levels = {f"{feature.name}={level}" for feature in encoding.categorical for level in feature.levels}
        pure = np.flatnonzero((rows >= max(self.fewest, 1)) & (np.minimum(positive, rows - positive) < 1e-6))
        if names := [encoding.names[j] for j in sorted(pure, key=lambda j: -rows[j]) if encoding.names[j] in levels]:
            yield (
                f"Some categories are separated, as all their rows have one outcome: {listing(names)}. Only a penalty "
                "or a constraint keeps such a coefficient finite."
            )

    def _moved_levels(self, name: str, difference: Array, moved: Array) -> str:
        """Of the levels that mark either group, the two that the constraint has moved furthest apart."""
        span, levels = self.encoding.spans[name], self.encoding.feature(name).names
        marks, moves = difference[span], moved[span]
        up = np.argmax(np.where(marks <= marks.min() / 4, moves, -np.inf))
        down = np.argmin(np.where(marks >= marks.max() / 4, moves, np.inf))
        return f" It raises {levels[up]} against {levels[down]} by {moves[up] - moves[down]:.2g}."

    def _direction(self, name: str, theta: Array) -> int:
        effect = self.encoding.effect(name, theta)
        return 1 if effect.iloc[-1] >= effect.iloc[0] else -1

    def _sums(self, weights: Blocks[Array]) -> Array:
        return self.design.matrix.sum(lambda matrix, each: matrix.left_times(each[None]), weights)[0]

    def _gathered(self, values: Array) -> Array:
        return np.bincount(self.owner, values, len(self.encoding.columns))

    def _by_column(self, values: Array) -> Parts:
        return dict(zip(self.encoding.columns, self._gathered(values).tolist(), strict=True))


def _part_sums(
    matrix: Matrix, people: People, gathers: list[sparse.csr_array], step: int
) -> tuple[float, Array, Array]:
    rows = np.flatnonzero(people.position % step == 0)
    mass, encoded = weighted(np.ones(len(people.position)), people.mass)[rows], matrix.take(rows).explicit()
    fair, free = (encoded @ gather for gather in gathers)
    return (
        mass.sum(),
        np.array([mass @ fair, mass @ free]),
        np.array([mass @ (a * b) for a, b in ((fair, fair), (free, free), (fair, free))]),
    )


def _group_gram(people: People, column: SensitiveColumn) -> Array:
    values = column.band(people.sensitive[column.name])
    if column.is_proxy:
        return proxy_sums(values, [1.0], people.mass).gram
    return np.diag(np.bincount(values, people.mass, len(column.bands)))


def _by_row(people: People, column: SensitiveColumn, by_group: Array) -> Array:
    values = column.band(people.sensitive[column.name])
    return weighted(by_group @ values if column.is_proxy else by_group[values], people.mass)
