"""The inputs of an audit, read and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, take
from ..base.errors import Argument, InputError, listing, unknown
from ..base.forks import cached_property
from ..data.align import Aligned, as_names
from ..data.levels import encode_levels, level_name, match_levels, merge_spellings, name_levels
from ..data.outcome import Classes, read_numbers
from ..data.people import People, read_population
from ..data.sensitive import Bands, SensitiveColumn
from ..data.spread import measure_columns
from ..data.table import Table
from .blocks import AuditRows, cell_numbers, counted_cells, part_count, regroup, unit_totals
from .groupings import Grouping, find_groupings, in_slices
from .predictions import AuditedColumns

SHARES_SELECTED = np.arange(1, 20) / 20


@dataclass(frozen=True)
class AuditData:
    rows: Blocks[AuditRows]
    columns: list[SensitiveColumn]
    classes: Classes | None  # None for a regression, or scores alone
    has_decisions: bool
    has_outcomes: bool
    score_marks: Array | None  # the scores above which SHARES_SELECTED of the rows lie; None without scores
    stratum_names: list[str]  # empty without strata

    @property
    def strata(self) -> int:
        return len(self.stratum_names) or 1

    @property
    def has_scores(self) -> bool:
        return self.score_marks is not None

    @property
    def is_proxy(self) -> bool:
        return self.columns[0].is_proxy

    @cached_property
    def cells(self) -> Blocks[AuditRows]:
        """What the joint tests read: decisions as counts in cells, or else the rows."""
        return counted_cells(self.rows, tabulate=self._all_groups) if self.has_decisions else self.rows

    @cached_property
    def sliced_cells(self) -> Blocks[AuditRows]:
        """The cells, with each continuous column cut into slices."""
        if self._all_groups:
            return self.cells
        sliced = self.cells.map(in_slices, self.columns)
        return counted_cells(sliced, tabulate=True) if self.has_decisions else sliced.keep()

    @cached_property
    def sliced_rows(self) -> Blocks[AuditRows]:
        """The rows with their scores, likewise cut."""
        return self.rows.map(in_slices, self.columns).keep()

    @cached_property
    def groupings(self) -> list[Grouping]:
        return find_groupings(self.sliced_cells, self.columns)

    @property
    def by_column(self) -> list[Grouping]:
        return self.groupings[: len(self.columns)]

    @cached_property
    def clusters(self) -> int | None:
        found = self.rows.sum(lambda rows: 0 if rows.cluster is None else len(unit_totals(rows.y, None, rows.cluster)))
        return found or None

    def find(self, group: Any, name: Any = None) -> tuple[Grouping, int]:
        """The column and number of a group. The column's name is needed only if several have such a group."""
        groupings = [each for each in self.by_column if name is None or each.name == str(name)]
        if not groupings:
            raise unknown("sensitive column", name, (column.name for column in self.columns))
        found = [(each, k) for each in groupings if (k := match_levels([group], each.groups)[0]) >= 0]
        if not found:
            raise unknown("group", group, (name for each in groupings for name in each.groups))
        if len(found) > 1:
            raise InputError(f"{group!r} is a group in {listing(each.name for each, _ in found)}. Name the column too.")
        if not found[0][0].known[found[0][1]]:
            raise InputError(f"{group!r} means that a row's group is not known, so it is compared with no other.")
        return found[0]

    def controls(self, named: Any) -> dict[str, int]:
        """The number of the group that the user named as the reference, in each column that has one."""
        wanted = named if isinstance(named, Mapping) else {} if named is None else {None: named}
        return {each.name: k for each, k in (self.find(group, name) for name, group in wanted.items())}

    @property
    def _all_groups(self) -> bool:
        return all(column.groups for column in self.columns)


def with_a_group(rows: AuditRows, columns: Sequence[SensitiveColumn]) -> AuditRows:
    """The rows that take part in tests: those whose group is known in some column."""
    if not all(column.missing for column in columns):
        return rows
    return rows.where(np.any([column.known(rows.sensitive[column.name]) for column in columns], axis=0))


def read_audit_data(
    aligned: Aligned,
    predictions: AuditedColumns,
    weight_type: str = "sampling",
    categorical: str | Sequence[str] | None = None,
    continuous: str | Sequence[str] | None = None,
    bands: Bands | None = None,
) -> AuditData:
    tables, grouped, measured = aligned.tables, as_names(categorical), as_names(continuous)
    aligned.headers["sensitive_features"].require([*grouped, *measured])
    population = read_population(
        aligned, predictions.outcomes, weight_type=weight_type, categorical=grouped, continuous=measured, bands=bands
    )
    if "strata" in tables and population.columns[0].is_proxy:
        raise InputError("Rates by proxy cannot be taken within ", Argument("strata"), ". Audit each stratum apart.")
    stratum, strata = _read_strata(aligned) if "strata" in tables else (None, [])
    scores = predictions.scores and read_numbers(predictions.scores).keep()
    rows = population.people.map(
        _gather,
        predictions.decisions,
        scores,
        stratum,
        tables["clusters"].map(_cluster_ids, len(tables["clusters"].items) > 1) if "clusters" in tables else None,
    )
    if "clusters" in tables:
        parts = part_count(rows)
        rows = regroup(rows, lambda block: np.asarray(block.cluster) % parts)
        rows = rows.map(lambda block: take(block, np.argsort(block.cluster, kind="stable")))
    if not rows.sum(lambda block: block.weights is not None and not np.allclose(block.weights, 1)):
        rows = rows.map(lambda block: block._replace(weights=None))
    marks = None
    if scores is not None:
        mass = population.people.map(lambda people: people.mass)
        (spread,) = measure_columns(scores.map(lambda values: values[:, None]), mass, aligned.rows)
        marks = spread.sample.quantiles(1 - SHARES_SELECTED)
    has_decisions, has_outcomes = predictions.decisions is not None, predictions.outcomes is not None
    data = AuditData(
        rows.keep(), population.select(None), predictions.classes, has_decisions, has_outcomes, marks, strata
    )
    for grouping in data.by_column:
        if grouping.known.sum() < 2:
            where = "" if grouping.known.all() else " where it is known"
            raise InputError(
                f"The sensitive column {grouping.name!r} is constant{where}, so there is nothing to compare."
            )
    return data


def _gather(people: People, decision: Array | None, score: Any, stratum: Any, cluster: Any) -> AuditRows:
    y = np.full(len(people.position), np.nan) if people.y is None else people.y
    decision = np.zeros(len(y)) if decision is None else decision
    rows = AuditRows(y, decision, score, people.sensitive, people.weights, people.counts, stratum, cluster)
    return rows if people.mass is None else rows.where(people.mass > 0)


def _cluster_ids(table: Table, partitioned: bool) -> Array:
    codes, levels = table.factor(table.only())
    table.refuse(table.only(), codes < 0, "a missing id", "Give each such row an id of its own.")
    if not partitioned:
        return codes
    # A hash of the name gives a cluster the same id in every partition, with no list of all the ids.
    return pd.util.hash_array(np.array([level_name(level) for level in levels], dtype=object))[codes]


def _read_strata(aligned: Aligned) -> tuple[Blocks[Array], list[str]]:
    """Each distinct combination of the columns' values is a stratum."""
    tables, names = aligned.tables["strata"], aligned.headers["strata"].names
    tallies = tables.sum(lambda table: [table.factor(name).tally() for name in names])
    levels = [list(name_levels(merge_spellings(name, tally))) for name, tally in zip(names, tallies, strict=True)]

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
    spelt = [
        ", ".join(f"{name}={known[k]}" for name, known, k in zip(names, levels, key, strict=True)) for key in numbers
    ]
    return found.map(lambda block: np.array([numbers[key] for key in block[1]])[block[0]]), spelt
