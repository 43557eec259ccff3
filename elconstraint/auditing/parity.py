"""The moments that training constrains, taken within strata: is a rate, or a mean, the same for everyone?"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array, Blocks, weighted
from .basis import Basis, indicators
from .blocks import AuditRows, quotient, restoring_factor
from .inputs import AuditData, with_a_group
from .joint import JointTest, Terms, joint_test, stack
from .many_groups import DEPENDENT, quadratic_form, scale_rows, sparse_test
from .measures import Measure, Share

# The inflation n / (n − 1) of strata that are worth three equal clusters, and twenty.
SMALL_STRATA, LARGE_STRATA = 1.5, 1.05


class Dependence(NamedTuple):
    correlation: float  # the greatest that any function in the column's basis has with the quantity
    spread: float  # the standard deviation of the rate that this function fits


class Parity(NamedTuple):
    terms: Blocks[Terms]
    centring: Any  # for sparse columns
    inflation: float
    has_restored: bool
    dependence: dict[str, Dependence]  # by sensitive column


class Strata(NamedTuple):
    """One measure's sums in each stratum."""

    mass: Array
    quantity: Array
    row_squares: Array  # of the weights
    cluster_squares: Array

    @property
    def means(self) -> Array:
        return quotient(self.quantity, self.mass)

    def centring_loss(self, importance: Array) -> float:
        """n / (n − 1), averaged over the strata: residuals about a stratum's own mean vary too little.

        n counts a stratum's clusters, or its rows if they are all of one cluster.
        """
        per_row, per_cluster = quotient(np.array(self[2:]), self.mass**2)
        lost = np.minimum(np.where(per_cluster < 1 - 1e-9, per_cluster, per_row), 0.9)
        return float(importance @ (1 / (1 - lost)) / importance.sum()) if importance.any() else 1.0


class Centred(NamedTuple):
    """The centred columns of every block, and their sums over all rows."""

    columns: Blocks[Any]
    centring: Any
    scatter: Array
    scale: Array  # its diagonal before centring
    covariances: Array  # with the residuals


class Prepared(NamedTuple):
    """What the parities of all measures share."""

    data: AuditData
    is_sparse: bool
    rows: Blocks[AuditRows]
    parts: Blocks[list[Any]]  # the basis of each sensitive column
    known: Blocks[list[Array]]  # and the rows in which it is known
    widths: list[int]


def prepare(data: AuditData, basis: Basis) -> Prepared:
    rows = data.cells.map(with_a_group, data.columns).keep()
    parts = rows.map(basis.parts).keep()
    widths = parts.collect(lambda own: [part.shape[0] for part in own])[0]
    return Prepared(data, basis.is_sparse, rows, parts, rows.map(basis.known).keep(), widths)


def measure_parity(prepared: Prepared, measure: Measure) -> Parity | None:
    """None for a measure that has no rows, like the precision of a model that selects no one."""
    data, rows, widths = prepared.data, prepared.rows, prepared.widths
    strata = rows.sum(_stratum_sums, measure, data.strata)
    if not strata.mass.any():
        return None
    residuals = rows.map(
        lambda block: (measure.quantity(block) - block.of_stratum(strata.means)) * measure.among(block)
    )
    variation = rows.sum(lambda block, r: block.by_stratum([block.mass * r * r], data.strata)[0], residuals)
    centred = (_centre_sums if prepared.is_sparse else _centre_rows)(prepared, measure, residuals)
    variance = None if isinstance(measure, Share) else float(variation.sum() / strata.mass.sum())
    terms = rows.map(_terms, centred.columns, residuals, measure, strata, variance).keep()
    importance = variation
    if data.strata > 1 and not prepared.is_sparse:
        precisions = quotient(np.ones(len(centred.scale)), centred.scatter.diagonal())
        importance = rows.sum(_information, terms, precisions, data.strata)

    dependence = {}
    for column, end, width in zip(data.columns, np.cumsum(widths), widths, strict=True):
        own = slice(end - width, end)
        fitted, _ = quadratic_form(centred.scatter[own, own], centred.covariances[own], centred.scale[own])
        correlation = min(fitted / variation.sum(), 1) ** 0.5 if variation.any() else 0.0
        dependence[column.name] = Dependence(float(correlation), float(fitted / strata.mass.sum()) ** 0.5)
    has_restored = data.strata > 1 and data.clusters is not None
    return Parity(terms, centred.centring, strata.centring_loss(importance), has_restored, dependence)


def parity_test(parities: Sequence[Parity], small_sample: bool) -> JointTest:
    """Several rates are tested as one vector, because a cluster's rows may count in both."""
    if not parities:
        return JointTest(0.0, 0, 1.0, "none")
    terms = reduce(lambda left, right: left.map(stack, right), (each.terms for each in parities))
    inflation = max(each.inflation for each in parities)

    def test(restore: bool) -> JointTest:
        if parities[0].centring is None:
            return joint_test(terms, small_sample, inflation, restore)
        return sparse_test(terms, sparse.block_diag([each.centring for each in parities], "csr"), inflation, restore)

    if not (small_sample and parities[0].has_restored) or inflation < LARGE_STRATA:
        return test(restore=False)
    if inflation >= SMALL_STRATA:
        return test(restore=True)
    # In between, the usual test misjudges uneven clusters and the other a group with rare outcomes. Both must reject.
    return max(test(restore=False), test(restore=True), key=lambda each: each.p_value)


def _stratum_sums(rows: AuditRows, measure: Measure, strata: int) -> Strata:
    mass = rows.mass * measure.among(rows)
    of_rows = of_clusters = weighted(mass, rows.weights)
    if rows.cluster is not None and rows.stratum is not None:
        of_clusters = mass * rows.unit_mass(mass, rows.units_within(rows.stratum))
    return Strata(*rows.by_stratum([mass, mass * measure.quantity(rows), of_rows, of_clusters], strata))


def _centre_rows(prepared: Prepared, measure: Measure, residuals: Blocks[Array]) -> Centred:
    """Each column minus its mean in the row's stratum, among the rows where it is known, and zero elsewhere."""
    rows, parts, strata = prepared.rows, prepared.parts, prepared.data.strata
    counted = rows.map(lambda block, known: [each & measure.among(block) for each in known], prepared.known)

    def totals(block: AuditRows, own: list[Array], masks: list[Array]) -> list[Array]:
        masses = [block.mass * mask for mask in masks]
        if block.stratum is None:
            return [np.append(mass.sum(), part @ mass)[:, None] for part, mass in zip(own, masses, strict=True)]
        return [block.by_stratum([mass, *(part * mass)], strata) for part, mass in zip(own, masses, strict=True)]

    means = [quotient(each[1:], each[0]) for each in rows.sum(totals, parts, counted)]

    def centre(block: AuditRows, own: list[Array], masks: list[Array]) -> Array:
        return np.concatenate(
            [(part - block.of_stratum(mean)) * mask for part, mean, mask in zip(own, means, masks, strict=True)]
        )

    def sums(block: AuditRows, columns: Array, own: list[Array], r: Array) -> tuple[Array, Array, Array]:
        heavy, mass = columns * block.mass, block.mass * measure.among(block)
        return heavy @ columns.T, np.concatenate([part**2 @ mass for part in own]), heavy @ r

    columns = rows.map(centre, parts, counted)
    scatter, raw, covariances = rows.sum(sums, columns, parts, residuals)
    varies = scatter.diagonal() > DEPENDENT**2 * raw  # a constant column keeps only its mean's rounding
    if not varies.all():
        columns = columns.map(lambda block: block * varies[:, None])
    return Centred(columns, None, scatter * varies, scatter.diagonal() * varies, covariances)


def _centre_sums(prepared: Prepared, measure: Measure, residuals: Blocks[Array]) -> Centred:
    """The same, for sparse columns. Below them stand indicators of the strata, one set for each sensitive column."""
    rows, strata = prepared.rows, prepared.data.strata

    def raw(block: AuditRows, own: list[Any], masks: list[Array]) -> Any:
        stratum = np.zeros(len(block.y), np.intp) if block.stratum is None else block.stratum
        below = [indicators(stratum, strata, known) for known in masks]
        return scale_rows(sparse.vstack([*own, *below], format="csc"), measure.among(block))

    def sums(block: AuditRows, columns: Any, r: Array) -> tuple[Any, Array]:
        heavy = scale_rows(columns, block.mass)
        return heavy @ columns.T, heavy @ r

    columns = rows.map(raw, prepared.parts, prepared.known).keep()
    gram, covariances = rows.sum(sums, columns, residuals)
    width, diagonal, entries = sum(prepared.widths), gram.diagonal(), gram.tocoo()
    source = np.repeat(np.arange(len(prepared.widths)), prepared.widths)
    # A column's sum in a stratum is its product with that stratum's indicator, in the set that belongs to its source.
    own = entries.row < width
    own[own] = source[entries.row[own]] == (entries.col[own] - width) // strata
    means = quotient(entries.data[own], diagonal[entries.col[own]])
    places = np.append(np.arange(width), entries.row[own]), np.append(np.arange(width), entries.col[own])
    centring = sparse.csr_array((np.append(np.ones(width), -means), places), shape=(width, len(diagonal)))
    scatter = (centring @ gram @ centring.T).toarray()
    return Centred(columns, centring, scatter, diagonal[:width], centring @ covariances)


def _terms(
    rows: AuditRows, columns: Any, residuals: Array, measure: Measure, strata: Strata, variance: float | None
) -> Terms:
    among, expected = measure.among(rows), rows.of_stratum(strata.means)
    if variance is not None:  # a quantity is scaled to vary as a fair coin does, so that one score test serves both
        residuals, expected = residuals / (2 * variance**0.5 or 1), np.array(0.5 * (variance > 0))
    restored = None
    if rows.cluster is not None and rows.stratum is not None:
        own = rows.unit_mass(rows.mass * among, rows.units_within(rows.stratum))
        restored = residuals * restoring_factor(quotient(own, rows.of_stratum(strata.mass)))
    columns = (scale_rows if sparse.issparse(columns) else weighted)(columns, rows.weights)
    variances = (expected * (1 - expected)).clip(0) * among
    return Terms(columns, residuals, variances, rows.weights, rows.counts, rows.cluster, restored)


def _information(rows: AuditRows, terms: Terms, precisions: Array, strata: int) -> Array:
    """How much each stratum adds to the test: nothing, if it holds only one group or only one outcome."""
    shares = precisions @ terms.columns**2 * weighted(terms.variances, rows.counts)
    return rows.by_stratum([shares], strata)[0]
