"""What a model's decisions do, group by group."""

from typing import Any

import numpy as np
import pandas as pd

from .blocks import Array, Blocks, weighted
from .data.people import People, Population
from .data.sensitive import SensitiveColumn

RATES = ["selection_rate", "true_positive_rate", "false_positive_rate", "predicted", "observed"]


def _sums(people: People, decisions: Array, predicted: Array, columns: list[SensitiveColumn]) -> list[Array]:
    y = np.asarray(people.y)
    quantities = weighted(np.array([np.ones_like(y), y, decisions, decisions * y, predicted]), people.mass)
    quantities = np.vstack([quantities, np.ones_like(y) if people.counts is None else people.counts])
    sums = [quantities.sum(axis=1)[:, None]]
    for column in columns:
        bands = column.band(people.sensitive[column.name])
        sums.append(np.array([np.bincount(bands, each, len(column.bands)) for each in quantities]))
    return sums


def group_rates(population: Population, decisions: Blocks[Array], predicted: Blocks[Array]) -> pd.DataFrame:
    """A row for everyone, then one for each group of each sensitive column. A continuous one is cut in thirds.

    `predicted` is each row's probability, or its prediction in regression. A rate of no rows is NaN.
    """
    sums = population.people.sum(_sums, decisions, predicted, population.columns)
    mass, positive, selected, hits, expected, rows = np.hstack(sums)
    labels: list[Any] = [("", "everyone"), *((c.name, band) for c in population.columns for band in c.bands)]
    with np.errstate(all="ignore"):
        rates = [
            selected / mass,
            hits / positive,
            (selected - hits) / (mass - positive),
            expected / mass,
            positive / mass,
        ]
        accuracy = (mass - positive - selected + 2 * hits) / mass
    table = pd.DataFrame(labels, columns=["column", "group"]).assign(
        rows=rows, accuracy=accuracy, **dict(zip(RATES, rates, strict=True))
    )
    return table[mass > 0].reset_index(drop=True)
