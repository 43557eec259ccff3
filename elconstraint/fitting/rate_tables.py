"""What a model does on its training rows, group by group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, weighted
from ..data.people import People, Population
from ..data.sensitive import SensitiveColumn
from ..fairness.rates import group_rates, group_sums, proxy_sums
from ..result.record import DECISION_RATES


def row_counts(people: People) -> Array:
    """How many people each row stands for. A row without weight is no part of the fit."""
    if people.counts is not None:
        return people.counts
    return np.ones(len(people.position)) if people.weights is None else (people.weights > 0).astype(float)


def _by_group(people: People, column: SensitiveColumn | None, quantities: Sequence[Any], mass: Array | None) -> Any:
    if column is None:
        return group_sums(np.zeros(len(people.position), np.intp), 1, quantities, mass)
    values = column.band(people.sensitive[column.name])
    if column.is_proxy:
        return proxy_sums(values, quantities, mass)
    return group_sums(values, len(column.bands), quantities, mass)


def _joined(sums: list[Any], estimate: bool = False) -> Array:
    """Side by side, everyone's sums and each column's."""
    return np.hstack([s if isinstance(s, np.ndarray) else s.regression() if estimate else s.weighted for s in sums])


class RateTables:
    """Rates for everyone, then for each group of each sensitive column. A continuous one is cut in thirds.

    A rate of fewer than `fewest` rows is withheld.
    """

    def __init__(self, population: Population, fewest: int) -> None:
        self.population, self.fewest = population, fewest
        self.groupings: list[SensitiveColumn | None] = [None, *population.columns]
        labels = [("", "everyone"), *((c.name, band) for c in population.columns for band in c.bands)]
        self.counts = _joined(population.people.sum(_counts, self.groupings))  # of all rows, and of the positive ones
        self.labels = pd.DataFrame(labels, columns=["column", "group"]).assign(rows=self.counts[0])
        # Everyone's rates less the other groups' would give a lone group's away, so its rows count in no rate.
        self.hidden: list[tuple[SensitiveColumn, Array]] = []
        for column in (column for column in population.columns if not column.is_proxy):
            rows = self.counts[0, 1:][self.labels["column"][1:] == column.name]
            if 0 < rows[rows < fewest].sum() < fewest:
                self.hidden.append((column, rows < fewest))

    def of(self, decisions: Blocks[Array] | None, predicted: Blocks[Array]) -> pd.DataFrame:
        """`predicted` is each row's probability, or its prediction in regression, where there are no `decisions`."""
        sums = _joined(self.population.people.sum(_sums, decisions, predicted, self.groupings, self.hidden), True)
        with np.errstate(all="ignore"):
            means = {"predicted": sums[1] / sums[0], "observed": sums[2] / sums[0]}
        rates = group_rates(sums[3:].T)
        rows, positive = self.counts
        # With one class too small to show, the other's rate and the accuracy would give it away by subtraction.
        rarer = np.minimum(positive, rows - positive)
        too_few = dict.fromkeys(DECISION_RATES, (rows < self.fewest) | (rarer > 0) & (rarer < self.fewest))
        too_few["selection_rate"] = rows < self.fewest
        # A regression on a proxy can stray past 0 or 1.
        shown = {name: np.where(too_few[name], np.nan, rates[name].clip(0, 1)) for name in DECISION_RATES}
        shown |= {name: np.where(rows < self.fewest, np.nan, values) for name, values in means.items()}
        return self.labels.assign(**shown)[rows > 0].reset_index(drop=True)


def _counts(people: People, groupings: list[SensitiveColumn | None]) -> list[Any]:
    return [_by_group(people, column, [1.0, people.y == 1], row_counts(people)) for column in groupings]


def _sums(
    people: People,
    decisions: Array | None,
    predicted: Array,
    groupings: list[SensitiveColumn | None],
    hidden: list[tuple[SensitiveColumn, Array]],
) -> list[Any]:
    mass, y = people.mass, np.asarray(people.y)
    for column, groups in hidden:
        mass = weighted(~groups[column.band(people.sensitive[column.name])] * 1.0, mass)
    cells = [0.0] * 4 if decisions is None else list(2 * y + decisions == np.arange(4)[:, None])
    return [_by_group(people, column, [1.0, predicted, y, *cells], mass) for column in groupings]
