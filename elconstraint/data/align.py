"""Several inputs, checked to describe the same rows."""

from typing import Any, NamedTuple

from ..base.blocks import Blocks
from ..base.errors import InputError
from .frames import is_dask as is_dask
from .missing import Missing
from .proxy import Proxy
from .table import Table, check_same_rows


class Aligned(NamedTuple):
    tables: dict[str, Blocks[Table]]  # by argument name; inputs that were None are left out
    headers: dict[str, Table]  # each input's names and column kinds; it may hold no rows
    rows: int
    proxy: str | None = None  # the name, if sensitive_features is a Proxy


def align(*, missing: Missing = None, **inputs: Any) -> Aligned:
    """`missing` holds for the columns of every input."""
    given = {role: data for role, data in inputs.items() if data is not None}
    proxy = given.get("sensitive_features")
    if isinstance(proxy, Proxy):
        given["sensitive_features"] = proxy.probabilities
    if any(map(is_dask, given.values())):
        from .partitioned import align_partitions

        aligned = Aligned(*align_partitions(given, missing))
    else:
        tables = {role: Table(data, role, missing=missing) for role, data in given.items()}
        check_same_rows(list(tables.values()))
        blocks: dict[str, Blocks[Table]] = {role: Blocks([table]) for role, table in tables.items()}
        aligned = Aligned(blocks, tables, next(iter(tables.values())).rows)
    if aligned.rows == 0:
        raise InputError(f"{next(iter(given))} has no rows.")
    return aligned._replace(proxy=proxy.name) if isinstance(proxy, Proxy) else aligned


def as_names(names: Any) -> list[str]:
    """One column name or several, as a list."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
