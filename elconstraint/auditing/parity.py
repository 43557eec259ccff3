"""The moments that training constrains, taken within strata: is a rate the same for everyone?"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.linalg import DEPENDENT, solve_semidefinite
from ..data.people import Population
from ..fairness.moments import Moment, MomentRows, make_bases, make_moment
from .joint import JointTest, Terms, joint_test, stack
from .rates import Rate
from .rows import AuditRows, cell_numbers
from .study import AuditData


class Dependence(NamedTuple):
    correlation: float  # the greatest that any function in the column's basis has with the quantity
    spread: float  # the standard deviation of the rate that this function fits


class Parity(NamedTuple):
    terms: Blocks[Terms]
    inflation: float
    dependence: dict[str, Dependence]  # by sensitive column


def ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where the denominator is: an empty stratum adds nothing."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def squared_weights(rows: AuditRows, mass: Array) -> list[Array]:
    """Terms that add up, in each stratum, to the squared weights of its rows, and of its clusters."""
    of_rows = weighted(mass, rows.weights)
    if rows.cluster is None or rows.stratum is None:
        return [of_rows, of_rows]
    cell, _ = cell_numbers([rows.cluster, rows.stratum])
    return [of_rows, mass * np.bincount(cell, mass)[cell]]


def centring_loss(mass: Array, squares: Sequence[Array], importance: Array) -> float:
    """n / (n − 1), averaged over the strata: residuals about a stratum's own mean vary too little.

    n counts a stratum's clusters, or its rows if they are all of one cluster.
    """
    per_row, per_cluster = ratio(np.array(squares), mass**2)
    lost = np.minimum(np.where(per_cluster < 1 - 1e-9, per_cluster, per_row), 0.9)
    return float(importance @ (1 / (1 - lost)) / importance.sum()) if importance.any() else 1.0


def _moment(study: AuditData, rate: Rate, spline: bool) -> Moment | None:
    if not study.cells.sum(lambda rows: np.count_nonzero(rate.among(rows))):
        return None
    population = Population(study.cells.map(AuditRows.people, rate.given), study.columns, 0, 0, labelled=True)
    return make_moment(population, make_bases(study.columns, spline=spline), rate.label)


def _stratum_sums(rows: AuditRows, block: MomentRows, rate: Rate, strata: int) -> tuple[Array, Array, Array]:
    mass = rows.mass * rate.among(rows)
    quantity = rate.quantity(rows)
    return (
        rows.by_stratum([mass, mass * quantity, *squared_weights(rows, mass)], strata),
        rows.by_stratum(list(weighted(block.columns, rows.counts)), strata),
        block.columns @ weighted(quantity, rows.counts),
    )


def _terms(rows: AuditRows, block: MomentRows, rate: Rate, means: Array, rates: Array, varies: Array) -> Terms:
    columns, among, expected = block.columns, rate.among(rows), rows.of_stratum(rates)
    if rows.stratum is not None:
        columns = (columns - weighted(rows.of_stratum(means), block.weights)) * varies[:, None]
    residuals = (rate.quantity(rows) - expected) * among
    return Terms(columns, residuals, expected * (1 - expected) * among, rows.weights, rows.counts, rows.cluster)


def _information(rows: AuditRows, terms: Terms, precisions: Array, strata: int) -> Array:
    """How much each stratum adds to the test: nothing, if it holds only one group or only one outcome."""
    shares = precisions @ terms.columns**2 * weighted(terms.variances, rows.counts)
    return rows.by_stratum([shares], strata)[0]


def measure_parities(study: AuditData, rates: dict[str, Rate], spline: bool) -> dict[str, Parity]:
    """A rate that has no rows, like the precision of a model that selects no one, is left out."""
    moments: dict[tuple[str, int | None], Moment | None] = {}
    found = {}
    for name, rate in rates.items():
        if (rate.given, rate.label) not in moments:
            moments[rate.given, rate.label] = _moment(study, rate, spline)
        if moment := moments[rate.given, rate.label]:
            found[name] = _parity(study, moment, rate)
    return found


def _parity(study: AuditData, moment: Moment, rate: Rate) -> Parity:
    (mass, hits, *squares), sums, products = study.cells.sum(_stratum_sums, moment.rows, rate, study.strata)
    means, rates = ratio(sums, mass), ratio(hits, mass)
    scatter = moment.scatter * moment.size - means @ sums.T
    varies = scatter.diagonal() > DEPENDENT * moment.size * moment.scatter.diagonal()
    variation, covariances = hits * (1 - rates), products - sums @ rates
    dependence = {}
    for column in study.columns:
        own = varies & (np.array(moment.sources) == column.name)
        fitted = covariances[own] @ solve_semidefinite(scatter[own][:, own], covariances[own])
        correlation = min(fitted / variation.sum(), 1) ** 0.5 if variation.any() else 0.0
        dependence[column.name] = Dependence(float(correlation), float(fitted / moment.size) ** 0.5)
    terms = study.cells.map(_terms, moment.rows, rate, means, rates, varies).keep()
    importance = study.cells.sum(_information, terms, ratio(varies, scatter.diagonal()), study.strata)
    return Parity(terms, centring_loss(mass, squares, importance), dependence)


def parity_test(parities: list[Parity], small_sample: bool) -> JointTest:
    """Several rates are tested as one vector, because a cluster's rows may count in both."""
    if not parities:
        return JointTest(0.0, 0, 1.0, "none")
    terms = reduce(lambda left, right: left.map(stack, right), (each.terms for each in parities))
    return joint_test(terms, small_sample, max(each.inflation for each in parities))
