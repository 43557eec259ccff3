"""What is known of each row besides its features: its label, its weight and its sensitive values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..base.blocks import BLOCK_ROWS, Array, Blocks, total
from ..base.errors import Argument, InputError, choose, unknown
from .align import Aligned
from .sensitive import Bands, SensitiveColumn, read_proxy, read_sensitive
from .table import Table


class People(NamedTuple):
    """One block. At most one of `weights` and `counts` is set."""

    position: Array  # of each row in the whole input
    y: Array | None
    sensitive: dict[str, Array]  # by column, as `SensitiveColumn.encode` gives it
    weights: Array | None  # sampling weights, with a mean of 1
    counts: Array | None  # frequency weights

    @property
    def mass(self) -> Array | None:
        return self.counts if self.weights is None else self.weights


@dataclass(frozen=True)
class Population:
    people: Blocks[People]
    columns: list[SensitiveColumn]
    rows: int
    size: float  # the rows' total weight
    labelled: bool

    def select(self, names: Sequence[str] | None) -> list[SensitiveColumn]:
        if not self.columns:
            raise InputError("A fairness constraint or penalty needs sensitive_features, and none were given.")
        by_name = {column.name: column for column in self.columns}
        for name in names or ():
            if name not in by_name:
                raise unknown("sensitive column", name, by_name)
        return [by_name[name] for name in names] if names else self.columns

    def split(self, size: int = BLOCK_ROWS) -> "Population":
        return replace(self, people=self.people.split(self.rows, size))


def _checked_weights(table: Table) -> Array:
    weights = table.finite(table.only())
    table.refuse(table.only(), weights < 0, "a negative weight")
    return weights


def read_weights(aligned: Aligned, weight_type: str) -> tuple[Blocks[Array | None], Blocks[Array | None]]:
    """Sampling weights and counts, from the input `sample_weight`. At least one is None in every block."""
    is_frequency = choose("weight_type", weight_type, {"sampling": False, "frequency": True})
    role = min(aligned.tables, key="X".__eq__)  # on Dask, whatever is made from X reads it again
    absent: Blocks[Array | None] = aligned.tables[role].map(lambda _: None)
    if "sample_weight" not in aligned.tables:
        return absent, absent
    weights = aligned.tables["sample_weight"].map(_checked_weights).keep()
    mass, rows = weights.sum(lambda block: (block.sum(), np.count_nonzero(block)))
    if rows == 0:
        raise InputError("sample_weight is zero in every row.")
    if is_frequency and mass < rows / 10:
        raise InputError(
            f"Frequency weights count rows, and these average {mass / rows:.2g}. Use weight_type='sampling'."
        )
    return (absent, weights) if is_frequency else (weights.map(lambda block: block * (rows / mass)), absent)


def read_population(
    aligned: Aligned,
    y: Blocks[Array] | None = None,
    *,
    weight_type: str = "sampling",
    names_in_x: Sequence[str] = (),
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
    bands: Bands | None = None,
) -> Population:
    """Read the inputs `sensitive_features` (or the columns `names_in_x` of `X`) and `sample_weight`."""
    weights, counts = read_weights(aligned, weight_type)
    mass = weights.map(lambda sampling, frequency: frequency if sampling is None else sampling, counts)
    tables = aligned.tables.get("sensitive_features") or next(iter(aligned.tables.values()))
    header = aligned.headers.get("sensitive_features")
    names = header.names if header else names_in_x
    if header and aligned.proxy is not None:
        if bands:
            raise InputError("A proxy already has groups, so it takes no ", Argument("bands"), ".")
        columns = [read_proxy(tables, header, aligned.proxy)]
    else:
        columns = read_sensitive(tables, names, mass, aligned.rows, categorical, continuous, bands)

    def gather(table: Table, labels: Array | None, sampling: Array | None, frequency: Array | None) -> People:
        position = np.arange(table.offset, table.offset + table.rows)
        sensitive = {column.name: column.encode(table) for column in columns}
        return People(position, labels, sensitive, sampling, frequency)

    people = tables.map(gather, y, weights, counts).keep()
    size = people.sum(lambda block: total(block.mass, len(block.position)))
    return Population(people, columns, aligned.rows, size, labelled=y is not None)
