"""What a model does on its training rows, group by group."""

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks
from ..data.people import People, Population
from ..data.sensitive import SensitiveColumn
from ..fairness.rates import confusion_sums, group_rates, group_sums

DECISION_RATES = ["accuracy", "selection_rate", "true_positive_rate", "false_positive_rate"]


def _sums(people: People, decisions: Array | None, predicted: Array, columns: list[SensitiveColumn]) -> Array:
    y = np.asarray(people.y)
    groupings = [(np.zeros(len(y), np.intp), 1), *((c.band(people.sensitive[c.name]), len(c.bands)) for c in columns)]
    return np.hstack(
        [
            np.vstack(
                [
                    group_sums(codes, groups, [1.0], people.counts),
                    group_sums(codes, groups, [1.0, predicted, y], people.mass),
                    np.zeros((4, groups))
                    if decisions is None
                    else confusion_sums(codes, groups, y, decisions, people.mass).T,
                ]
            )
            for codes, groups in groupings
        ]
    )


def rate_table(population: Population, decisions: Blocks[Array] | None, predicted: Blocks[Array]) -> pd.DataFrame:
    """A row for everyone, then one for each group of each sensitive column. A continuous one is cut in thirds.

    `predicted` is each row's probability, or its prediction in regression, where there are no `decisions`.
    """
    sums = population.people.sum(_sums, decisions, predicted, population.columns)
    labels = [("", "everyone"), *((c.name, band) for c in population.columns for band in c.bands)]
    present = sums[1] > 0
    (rows, mass, expected, observed), rates = sums[:4, present], group_rates(sums[4:, present].T)
    table = pd.DataFrame(labels, columns=["column", "group"])[present].reset_index(drop=True)
    shown = {name: rates[name] for name in DECISION_RATES}
    return table.assign(rows=rows, **shown, predicted=expected / mass, observed=observed / mass)
