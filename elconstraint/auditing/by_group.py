"""Estimates for groups that are known, from two passes of sums over cells: a cell is one group in one stratum.

The first pass gives the means, and the second the residuals about them. With strata, two groups are compared by
Mantel and Haenszel's weights: in each stratum, the product of their two sizes over the sum.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array, Blocks, weighted
from .blocks import AuditRows, quotient, restoring_factor
from .estimates import Estimates
from .groupings import positions, tally
from .measures import Measure, Share


class Cells(NamedTuple):
    """The cells that have rows, in the order of their strata."""

    stratum: Array
    group: Array
    groups: int
    known: Array  # whether the cell's group takes part in comparisons

    def by_group(self, values: Array) -> Array:
        return np.bincount(self.group, values, self.groups)

    def stratum_total(self, values: Array) -> Array:
        return np.bincount(self.stratum, values * self.known)[self.stratum]


class Placed(NamedTuple):
    """A block's rows, each with the numbers of its group and cell, and of its cluster's rows that share them."""

    rows: AuditRows
    group: Array
    cell: Array
    cluster: Array | None
    unit_in_group: Array | None
    unit_in_cell: Array | None
    unit_in_stratum: Array | None


class Totals(NamedTuple):
    """By cell, but for the last, which is by group."""

    rows: Array
    mass: Array
    quantity: Array
    squares: Array  # of the units' weights
    group_squares: Array


class CellModel(NamedTuple):
    """By cell, but for the last."""

    expected: Array
    whole: Array  # the weight behind the mean that the cell's residuals are taken from
    pull: Array  # how much the cell counts in its group's comparisons
    crude: Array


class Residuals(NamedTuple):
    squares: Array  # by cell, as if rows were independent
    apart: Array  # the same by group, each cell weighed by its pull
    together: Array  # and of the clusters' totals
    products: Array | float  # groups × groups, of the totals of clusters that hold several groups
    deviations: Array  # by group, squared, from its crude mean


def estimate_by_group(
    blocks: Blocks[AuditRows],
    codes: Callable[[AuditRows], Array],
    known: Array,
    measures: Sequence[Measure],
    *,
    stratified: bool,
    small_sample: bool,
    correlated: bool = True,
) -> list[Estimates]:
    """`codes` gives each row's group number, or −1, and `known` has an entry for each group."""
    groups, keys = len(known), np.arange(len(known))
    if stratified:
        keys, _ = tally(blocks, lambda rows: cell_keys(rows, codes(rows), groups))
    cells = Cells(keys // groups, keys % groups, groups, known[keys % groups])
    placed = blocks.map(_place, codes, keys if stratified else None, groups).keep()
    totals = placed.sum(lambda block: [_totals(block, measure, cells) for measure in measures])
    fits = [_fit(each, cells, stratified) for each in totals]
    residuals = placed.sum(
        lambda block: [
            _residuals(block, measure, fit, small_sample, correlated)
            for measure, fit in zip(measures, fits, strict=True)
        ]
    )
    return [
        _estimates(isinstance(measure, Share), cells, sums, errors, stratified, small_sample)
        for measure, sums, errors in zip(measures, totals, residuals, strict=True)
    ]


def cell_keys(rows: AuditRows, codes: Array, groups: int) -> Array:
    return np.where(codes < 0, -1, np.asarray(rows.stratum) * groups + codes)


def _place(rows: AuditRows, codes: Callable[[AuditRows], Array], keys: Array | None, groups: int) -> Placed:
    group = codes(rows)
    rows, group = rows._replace(sensitive={}).where(group >= 0), group[group >= 0]
    cluster, in_group = rows.units_within(None), rows.units_within(group)
    if keys is None:
        return Placed(rows, group, group, cluster, in_group, in_group, in_group)
    cell = positions(keys, cell_keys(rows, group, groups))
    return Placed(rows, group, cell, cluster, in_group, rows.units_within(cell), rows.units_within(rows.stratum))


def _totals(block: Placed, measure: Measure, cells: Cells) -> Totals:
    rows, among = block.rows, measure.among(block.rows)
    mass = rows.mass * among
    parts = (
        weighted(among, rows.counts),
        mass,
        mass * measure.quantity(rows),
        mass * rows.unit_mass(mass, block.unit_in_cell),
    )
    sums = [np.bincount(block.cell, part, len(cells.group)).astype(float) for part in parts]
    if block.cluster is None:
        return Totals(*sums, cells.by_group(sums[3]))  # type: ignore[call-arg]
    in_group = np.bincount(block.group, mass * rows.unit_mass(mass, block.unit_in_group), cells.groups)
    return Totals(*sums, in_group)  # type: ignore[call-arg]


def _fit(totals: Totals, cells: Cells, stratified: bool) -> CellModel:
    """Within strata a cell may be a single row, so residuals are from its stratum's mean plus its group's offset."""
    crude = quotient(cells.by_group(totals.quantity), cells.by_group(totals.mass))
    if not stratified:
        return CellModel(crude, totals.mass, np.ones(cells.groups), crude)
    whole = cells.stratum_total(totals.mass)
    means, pull = quotient(cells.stratum_total(totals.quantity), whole), quotient(whole - totals.mass, whole)
    offsets = quotient(cells.by_group(totals.quantity - totals.mass * means), cells.by_group(totals.mass * pull))
    return CellModel(means + pull * offsets[cells.group], whole, pull, crude)


def _residuals(block: Placed, measure: Measure, fit: CellModel, small_sample: bool, correlated: bool) -> Residuals:
    rows, among, quantity, groups = block.rows, measure.among(block.rows), measure.quantity(block.rows), len(fit.crude)
    mass = rows.mass * among
    errors = weighted((quantity - fit.expected[block.cell]) * among, rows.weights)
    if small_sample or rows.stratum is not None:
        errors *= restoring_factor(quotient(rows.unit_mass(mass, block.unit_in_stratum), fit.whole[block.cell]))
    squares = np.bincount(block.cell, weighted(errors**2, rows.counts), len(fit.expected))
    deviations = np.bincount(block.group, mass * (quantity - fit.crude[block.group]) ** 2, groups)
    if block.cluster is None or not len(errors):
        return Residuals(squares, np.zeros(groups), np.zeros(groups), 0.0, deviations)
    pulled = errors * fit.pull[block.cell]
    counted, units = weighted(pulled, rows.counts), np.asarray(block.unit_in_group)
    apart = np.bincount(block.group, counted * pulled, groups)
    together = np.bincount(block.group, counted * np.bincount(units, counted)[units], groups)
    products: Array | float = 0.0
    if correlated and units.max() > block.cluster.max():
        sums = sparse.csr_array((counted, (block.cluster, block.group)), shape=(block.cluster.max() + 1, groups))
        products = (sums.T @ sums).toarray()
    return Residuals(squares, apart, together, products, deviations)


def _estimates(
    is_rate: bool, cells: Cells, totals: Totals, residuals: Residuals, stratified: bool, small_sample: bool
) -> Estimates:
    rows, mass = cells.by_group(totals.rows), cells.by_group(totals.mass)
    group_units = quotient(mass**2, totals.group_squares)
    sides = np.array(
        [
            quotient(totals.quantity, totals.mass),
            *quotient(np.array([residuals.squares, totals.squares]), totals.mass**2),
        ]
    )
    if stratified:
        value, variance, concentration = _mantel_haenszel(cells, totals.mass, sides)
    else:
        value, variance, concentration = np.where(mass > 0, sides, np.nan)[..., None]
    # The design effect of clusters. A cluster that lies in several strata also counts only once.
    variance = (
        variance * np.where(residuals.apart > 0, quotient(residuals.together.clip(0), residuals.apart), 1)[:, None]
    )
    units = np.minimum(1 / concentration, group_units[:, None])
    crude = np.where(mass > 0, quotient(cells.by_group(totals.quantity), mass), np.nan)
    spread = quotient(residuals.deviations, mass)
    # A few rows may all agree by chance, or because strata settle them. The floor allows for one that would not.
    surprise = 2.0 if is_rate else 4 * _overall_variance(crude, spread, cells.by_group(totals.mass * cells.known))
    variance = np.maximum(variance, surprise / np.maximum(rows, 1)[:, None] ** 2)
    value = value.clip(0, 1) if is_rate else value
    correlation: Array | float = 0.0
    if np.ndim(residuals.products):
        # Shrunk for few clusters, so that it never reaches 1, which would leave a gap no error at all.
        scale = quotient(
            np.sqrt((1 - quotient(np.full(len(rows), 2.0), group_units)).clip(0)), residuals.together.clip(0) ** 0.5
        )
        correlation = (residuals.products * np.outer(scale, scale)).clip(-1, 1)
    return Estimates(
        "rate" if is_rate else "mean", value, variance, units, rows, crude, spread, correlation, small_sample
    )


def _overall_variance(means: Array, spreads: Array, mass: Array) -> float:
    means, shares = np.nan_to_num(means), quotient(mass, mass.sum())
    return float(shares @ (spreads + (means - shares @ means) ** 2))


def _mantel_haenszel(cells: Cells, mass: Array, sides: Array) -> Array:
    """For every two groups, the average of the first's cell means over their shared strata, and of two variances."""
    used = np.flatnonzero((mass > 0) & cells.known)
    stratum, group, mass, sides = cells.stratum[used], cells.group[used], mass[used], sides[:, used]
    sums = np.zeros((4, cells.groups**2))
    first = np.arange(len(used))
    # A stratum's cells lie together, so each step pairs every cell with the one that many places on.
    for step in range(1, cells.groups):
        first = first[first + step < len(used)]
        first = first[stratum[first] == stratum[first + step]]
        if not len(first):
            break
        own, other = np.concatenate([first, first + step]), np.concatenate([first + step, first])
        weight, pair = mass[own] * mass[other] / (mass[own] + mass[other]), group[own] * cells.groups + group[other]
        for total, part in zip(sums, (weight, weight * sides[0, own], *weight**2 * sides[1:, own]), strict=True):
            np.add.at(total, pair, part)
    weight = np.where(sums[0] > 0, sums[0], np.nan)
    return (sums[1:] / np.array([weight, weight**2, weight**2])).reshape(3, cells.groups, cells.groups)
