"""Learn a categorical feature's levels: rare ones are pooled, and those of a monotone one are put in order."""

from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Blocks
from ..base.errors import InputError, Place, listing
from .encoding import Categorical
from .levels import count_missing, level_name, match_levels, name_levels
from .missing import MISSING
from .quantities import Amounts
from .table import Table

OTHER = "(other)"

Tally = dict[Any, float]  # rows by value


def pooled(name: str, levels: dict[str, float], headcount: Tally | None, min_rows: int) -> Categorical:
    """Categories of under `min_rows` people become one. If that is still too small, they join the largest.

    `levels` counts rows. `headcount` counts people, where a row is not one person.
    """
    people = levels
    if headcount is not None:
        sums = np.bincount(match_levels(headcount, list(levels)), list(headcount.values()), len(levels))
        people = dict(zip(levels, sums.tolist(), strict=True))
    rare = {level: n for level, n in people.items() if n < max(min_rows, 2)}
    missing, rare_share = count_missing(levels), min(sum(rare.values()) / sum(people.values()), 1.0)
    if min_rows == 1 or not rare:
        return Categorical(name, list(levels), missing, rare_share=rare_share)
    kept = [level for level in levels if level not in rare]
    pool = sum(n for n, at in zip(rare.values(), match_levels(rare, kept), strict=True) if at < 0)
    fallback = OTHER if pool >= min_rows or not kept else max(kept, key=people.__getitem__)
    kept += [fallback] * (fallback not in kept)
    missing = count_missing({level: levels[level] for level in kept if level in levels})
    return Categorical(name, kept, missing, fallback=fallback, rare_share=rare_share)


def ordered(tables: Blocks[Table], name: str, tally: Tally, direction: int, min_rows: int) -> Categorical | None:
    """A monotone feature, or None if its values are numbers, which need no declared order.

    Every level of the scale keeps its place, however rare. An unseen value gets the median level.
    """

    def declared(table: Table) -> tuple[Any, ...]:
        dtype = None if table.is_matrix else table.data.dtypes.iloc[table.names.index(name)]
        return tuple(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else ()

    orders, present = set(tables.collect(declared)), [level for level in tally if level is not None]
    order = orders.pop() if len(orders) == 1 else ()
    if not order and all(isinstance(level, bool) for level in present):
        order = (False, True)
    if not order and not Amounts(present).words.any():
        return None
    if not order:
        raise InputError(
            Place("X", name),
            f" holds categories in no order ({listing(sorted(map(str, present)))}), so it cannot be monotone. Number "
            "them from low to high, or declare their order, as with pandas.Categorical(values, order, ordered=True).",
        )
    rows = name_levels(tally)
    levels = [level for level in map(level_name, order) if not count_missing({level: 1})]
    below = np.cumsum([rows.get(level, 0) for level in levels])
    median, missing = levels[np.searchsorted(below, below[-1] / 2)], count_missing(rows)
    if missing < min_rows:
        return Categorical(name, levels, 0, direction, median, rare_share=missing / sum(rows.values()))
    return Categorical(name, [*levels, MISSING], missing, direction, median, rare_share=0.0)
