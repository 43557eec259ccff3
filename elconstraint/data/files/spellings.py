"""One category for `Male` and `male `, and one for every way to write "missing"."""

import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd

from ...base.errors import DataWarning, listing
from ..align import is_dask
from ..missing import MISSING_WORDS, fold
from ..table import factorize

Changes = dict[str, str | None]


def count_levels(table: Any, but: Collection[str]) -> dict[str, pd.Series]:
    """The rows of each value, in each text column that is not in `but`."""
    counts = {
        name: table[name].value_counts()
        for name, dtype in table.dtypes.items()
        if dtype.kind in "OU" and name not in but
    }
    if is_dask(table):
        import dask

        (counts,) = dask.compute(counts)
    return counts


def merge_spellings(table: Any, but: Collection[str] = ()) -> Any:
    """`table` with each text value in its commonest spelling. The columns in `but` are left alone."""
    counts = count_levels(table, but)
    changes = {name: found for name, each in counts.items() if (found := _changes(name, each))}
    if changes and is_dask(table):
        return table.map_partitions(_respell, changes)
    return _respell(table, changes) if changes else table


def _changes(name: str, counts: pd.Series) -> Changes:
    spelt = {level: rows for level, rows in counts.items() if isinstance(level, str) and rows}
    chosen: Changes = dict.fromkeys(MISSING_WORDS)
    changes, merged = {}, []
    for level in sorted(spelt, key=lambda level: (-spelt[level], level)):
        usual = chosen.setdefault(fold(level), level.strip())
        if usual != level:
            changes[level] = usual
        if usual not in (None, level.strip()):
            merged.append(level)
    if merged:
        read_as = listing(changes[level] for level in merged)
        warnings.warn(f"Column {name!r}: read {listing(merged)} as {read_as}.", DataWarning, stacklevel=1)
    return changes


def _respell(rows: pd.DataFrame, changes: dict[str, Changes]) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    for name, change in changes.items():
        old = factorize(rows[name].array)
        new = factorize(pd.array([change.get(level, level) for level in old.levels], dtype=object))
        rows[name] = pd.Categorical.from_codes(old.recode(new.codes, -1), new.levels)
    return rows
