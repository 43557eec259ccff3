"""How a model ranks its training rows."""

import numpy as np

from ..base.blocks import Array, Blocks
from ..data.people import People, Population
from ..data.spread import Distribution, distribution, pool

EXACT_RANKS = 1_000_000  # margins that are sorted; a larger set is thinned to this many


def margins_among(population: Population, margins: Blocks[Array], among: Blocks[Array], most: int) -> Distribution:
    """The margins of the rows that `among` marks, from about `most` of them."""

    def thinned(people: People, z: Array, marked: Array) -> Distribution:
        rows = np.flatnonzero(marked)
        step = 1 + int(len(rows) * population.rows / (most * max(len(z), 1)))
        found = distribution(z[rows[::step]], None if people.mass is None else people.mass[rows[::step]])
        return found._replace(mass=step * found.mass)

    return pool(population.people.collect(thinned, margins, among))


def auc(population: Population, margins: Blocks[Array], most: int = EXACT_RANKS) -> float:
    """The chance that a positive row has a higher margin than a negative one. A tie counts half."""
    classes = (population.people.map(lambda people, label: people.y == label, label) for label in (0, 1))
    negative, positive = (margins_among(population, margins, among, most) for among in classes)
    below = np.append(0, np.cumsum(negative.mass))
    beaten = sum(below[np.searchsorted(negative.values, positive.values, side)] for side in ("left", "right")) / 2
    pairs = below[-1] * positive.mass.sum()
    return float(positive.mass @ beaten / pairs) if pairs else np.nan
