"""The rows of an audit's tables, as dicts of plain values."""

from typing import Any

import numpy as np

from ..base.blocks import Array
from .estimates import Estimates, Pairs
from .groupings import Grouping

Record = dict[str, Any]


def row_count(rows: float) -> float:
    """An integer, unless frequency weights or a proxy have made it fractional."""
    return int(rows) if rows == int(rows) else float(rows)


def as_records(columns: dict[str, Any], count: int) -> list[Record]:
    """Each column is an array of `count` values, or one value for all."""
    values = [each.tolist() if isinstance(each, np.ndarray) else [each] * count for each in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def row_counts(rows: Array) -> Array:
    return rows if (rows % 1).any() else rows.astype(np.int64)


def comparison_records(grouping: Grouping, estimates: Estimates, pairs: Pairs, columns: dict[str, Any]) -> list[Record]:
    """`columns`, with the names of the two groups before them, and after them the rows of the smaller."""
    names = np.array(grouping.groups, object)
    named = {"column": grouping.name, "group": names[pairs.group], "reference": names[pairs.other]}
    return as_records(named | columns | {"fewest_rows": row_counts(estimates.fewest_rows(pairs))}, len(pairs.group))
