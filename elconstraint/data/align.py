"""Several inputs, checked to describe the same rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base.blocks import Blocks
from ..base.errors import InputError
from .missing import Missing
from .table import Table


class Aligned(NamedTuple):
    tables: dict[str, Blocks[Table]]  # by argument name; inputs that were None are left out
    headers: dict[str, Table]  # each input's names and column kinds; it may hold no rows
    rows: int


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def align(*, missing: Missing = None, **inputs: Any) -> Aligned:
    """`missing` holds for the columns of every input."""
    given = {role: data for role, data in inputs.items() if data is not None}
    if any(map(is_dask, given.values())):
        from .partitioned import align_partitions

        aligned = align_partitions(given, missing)
    else:
        tables = {role: Table(data, role, missing=missing) for role, data in given.items()}
        check_same_rows(list(tables.values()))
        blocks: dict[str, Blocks[Table]] = {role: Blocks([table]) for role, table in tables.items()}
        aligned = Aligned(blocks, tables, next(iter(tables.values())).rows)
    if aligned.rows == 0:
        raise InputError(f"{next(iter(given))} has no rows.")
    return aligned


def check_same_rows(tables: Sequence[Table]) -> None:
    first = tables[0]
    for table in tables[1:]:
        if table.rows != first.rows:
            raise InputError(
                f"{table.role} has {table.rows:,} rows and {first.role} has {first.rows:,}. "
                "Give one value for each row."
            )
    indexed = [table for table in tables if table.index is not None]
    for table in indexed[1:]:
        if not table.index.equals(indexed[0].index):  # type: ignore[union-attr]
            raise InputError(
                f"{indexed[0].role} and {table.role} have different pandas indexes, so their rows may not "
                "belong together. Match them with .loc, or pass .to_numpy() if they are in the same order."
            )


def as_names(names: Any) -> list[str]:
    """One column name or several, as a list."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
