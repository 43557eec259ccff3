"""The inputs of an audit, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, take
from ..base.errors import Argument, InputError, listing, unknown
from ..data.align import Aligned, as_names
from ..data.levels import encode_levels, level_name, match_levels, name_levels
from ..data.outcome import Classes, read_classes, read_numbers
from ..data.people import People, read_population
from ..data.sensitive import SensitiveColumn
from ..data.table import Table
from .rows import AuditRows, cell_numbers, counted_cells, part_count, regroup, unit_totals


@dataclass(frozen=True)
class AuditData:
    rows: Blocks[AuditRows]
    columns: list[SensitiveColumn]
    classes: Classes
    strata: int
    scored: bool
    uneven: bool  # whether there are sampling weights or clusters

    @cached_property
    def cells(self) -> Blocks[AuditRows]:
        """What the tests of decisions read."""
        return counted_cells(self.rows, tabulate=self._all_groups)

    @cached_property
    def banded(self) -> Blocks[AuditRows]:
        """The cells, with each continuous column cut into thirds."""
        return self.cells if self._all_groups else counted_cells(self.cells.map(in_bands, self.columns), tabulate=True)

    @property
    def pieces(self) -> Blocks[AuditRows]:
        """The rows in blocks that fit a core's cache, unless that would cut through clusters."""
        whole = self.rows.items[0]
        return self.rows.split(len(whole.y), 8192) if self.rows.in_memory and whole.cluster is None else self.rows

    @cached_property
    def scores(self) -> Blocks[AuditRows]:
        """The rows with their scores, likewise cut."""
        return self.rows.map(in_bands, self.columns).keep()

    @cached_property
    def sizes(self) -> dict[str, Array]:
        """The number of rows in each group of each column."""
        widths = {column.name: len(column.bands) for column in self.columns}
        return self.banded.sum(
            lambda rows: {name: np.bincount(rows.sensitive[name], rows.counts, k) for name, k in widths.items()}
        )

    @property
    def clusters(self) -> int | None:
        found = self.rows.sum(lambda rows: 0 if rows.cluster is None else len(unit_totals(rows.y, None, rows.cluster)))
        return found or None

    def bands(self, column: SensitiveColumn) -> dict[int, str]:
        """The numbers and names of the groups that have rows."""
        return {k: name for k, name in enumerate(column.bands) if self.sizes[column.name][k] > 0}

    def find(self, group: Any, name: Any = None) -> tuple[SensitiveColumn, int]:
        """The column and number of a group. The column's name is needed only if several have such a group."""
        columns = [column for column in self.columns if name is None or column.name == str(name)]
        if not columns:
            raise unknown("sensitive column", name, (column.name for column in self.columns))
        matches = [(column, match_levels([group], column.bands)[0]) for column in columns]
        found = [(column, k) for column, k in matches if k in self.bands(column)]
        if not found:
            raise unknown("group", group, (each for column in columns for each in self.bands(column).values()))
        if len(found) > 1:
            raise InputError(f"{group!r} is a group in {listing(c.name for c, _ in found)}. Name the column too.")
        return found[0]

    def references(self, named: Any) -> dict[str, int]:
        """The group that the others are compared with: the one named, or else the largest."""
        chosen = {name: int(sizes.argmax()) for name, sizes in self.sizes.items()}
        wanted = named if isinstance(named, Mapping) else {} if named is None else {None: named}
        return chosen | {c.name: k for c, k in (self.find(group, name) for name, group in wanted.items())}

    def class_number(self, label: Any) -> int:
        """1 for the positive class, which is also what None stands for, and 0 for the other."""
        if label is None or label in self.classes:
            return int(label is None or label == self.classes.positive)
        (number,) = match_levels([label], [level_name(each) for each in self.classes])
        if number < 0:
            raise InputError(f"favourable must be one of the label's values, {listing(self.classes)}, not {label!r}.")
        return number

    @property
    def _all_groups(self) -> bool:
        return all(column.groups for column in self.columns)


def in_bands(rows: AuditRows, columns: list[SensitiveColumn]) -> AuditRows:
    return rows._replace(sensitive={c.name: c.band(rows.sensitive[c.name]) for c in columns})


def read_study(aligned: Aligned, pos_label: Any, weight_type: str, categorical: Any, continuous: Any) -> AuditData:
    tables = aligned.tables
    classes = read_classes(tables["y"], pos_label)
    grouped, measured = as_names(categorical), as_names(continuous)
    aligned.headers["sensitive_features"].require([*grouped, *measured])
    population = read_population(
        aligned, tables["y"].map(classes.encode), weight_type=weight_type, categorical=grouped, continuous=measured
    )
    stratum, strata = _read_strata(aligned) if "strata" in tables else (None, 1)
    rows = population.people.map(
        _gather,
        tables["y_pred"].map(_decisions, classes),
        read_numbers(tables["y_score"]) if "y_score" in tables else None,
        stratum,
        tables["clusters"].map(_cluster_ids, len(tables["y"].items) > 1) if "clusters" in tables else None,
    )
    if "clusters" in tables:
        parts = part_count(rows)
        rows = regroup(rows, lambda block: np.asarray(block.cluster) % parts)
        rows = rows.map(lambda block: take(block, np.argsort(block.cluster, kind="stable")))
    weighted = bool(rows.sum(lambda block: block.weights is not None and not np.allclose(block.weights, 1)))
    rows = rows if weighted else rows.map(lambda block: block._replace(weights=None))
    uneven = weighted or "clusters" in tables
    study = AuditData(rows.keep(), population.select(None), classes, strata, "y_score" in tables, uneven)
    for column in study.columns:
        if len(study.bands(column)) < 2:
            raise InputError(f"The sensitive column {column.name!r} is constant, so there is nothing to compare.")
    return study


def _gather(people: People, decision: Array, score: Any, stratum: Any, cluster: Any) -> AuditRows:
    y = np.asarray(people.y)
    rows = AuditRows(y, decision, score, people.sensitive, people.weights, people.counts, stratum, cluster)
    return rows if people.mass is None else rows.where(people.mass > 0)


def _decisions(table: Table, classes: Classes) -> Array:
    try:
        return classes.encode(table)
    except InputError as error:
        if any(isinstance(level, float) and level % 1 for level in table.factor(table.only()).levels):
            raise InputError(
                *error.parts, " If these are scores, cut them into decisions with ", Argument("cutoff"), "."
            ) from None
        raise


def _cluster_ids(table: Table, partitioned: bool) -> Array:
    codes, levels = table.factor(table.only())
    table.refuse(table.only(), codes < 0, "a missing id", "Give each such row an id of its own.")
    if not partitioned:
        return codes
    # A hash of the name gives a cluster the same id in every partition, with no list of all the ids.
    return pd.util.hash_array(np.array([level_name(level) for level in levels], dtype=object))[codes]


def _read_strata(aligned: Aligned) -> tuple[Blocks[Array], int]:
    """Each distinct combination of the columns' values is a stratum."""
    tables, names = aligned.tables["strata"], aligned.headers["strata"].names
    tallies = tables.sum(lambda table: [table.factor(name).tally() for name in names])
    levels = [list(name_levels(tally)) for tally in tallies]

    def cells(table: Table) -> tuple[Array, list[tuple[int, ...]]]:
        codes = [encode_levels(table.factor(name), known) for name, known in zip(names, levels, strict=True)]
        cell, example = cell_numbers(codes)
        return cell, list(zip(*(each[example].tolist() for each in codes), strict=True))

    found = tables.map(cells).keep()
    numbers = {key: k for k, key in enumerate(sorted(set().union(*found.collect(lambda block: block[1]))))}
    if len(numbers) > 0.9 * aligned.rows > 100:
        raise InputError(
            f"strata has {len(numbers):,} distinct values in {aligned.rows:,} rows, which leaves hardly any "
            "rows to compare within a stratum. Cut it into bands, with pandas.qcut for instance."
        )
    return found.map(lambda block: np.array([numbers[key] for key in block[1]])[block[0]]), len(numbers)
