"""The joint score test for many groups, at a cost that follows rows plus groups and not their product.

The columns stay sparse and uncentred. `centring` turns their sums into those of the centred columns.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from ..base.blocks import Array, Blocks, weighted
from .basis import indicators
from .blocks import quotient
from .joint import JointTest, NullSums, Score, Terms, residual_sums, tail_sums

DEPENDENT = 1e-9  # centring sums loses more digits than centring rows does


def scale_rows(columns: Any, factors: Array | None) -> Any:
    """`weighted`, for sparse columns × rows."""
    if factors is None:
        return columns
    columns = columns.tocsc()
    data = columns.data * np.repeat(factors, np.diff(columns.indptr))
    return sparse.csc_array((data, columns.indices, columns.indptr), shape=columns.shape)


def quadratic_form(matrix: Array, vector: Array, scale: Array) -> tuple[float, int]:
    """vector' matrix⁺ vector, and the matrix's rank. What is tiny beside `scale`, its uncentred diagonal, is zero."""
    inverse = quotient(np.ones(len(scale)), np.sqrt(scale))
    scaled = matrix * inverse * inverse[:, None]
    if not scaled.diagonal().max(initial=0) > DEPENDENT:
        return 0.0, 0
    factor, order, rank, _ = lapack.dpstrf(scaled, tol=DEPENDENT, lower=True)
    z = solve_triangular(factor[:rank, :rank], (vector * inverse)[order[:rank] - 1], lower=True, check_finite=False)
    return float(z @ z), int(rank)


def _unit_totals(terms: Terms, factors: Array) -> Any:
    if terms.cluster is None or not len(terms.cluster):
        return scale_rows(terms.columns, factors)
    units = np.cumsum(np.append(False, terms.cluster[1:] != terms.cluster[:-1]))
    return terms.columns @ indicators(units, units[-1] + 1, weighted(factors, terms.counts)).T


def _null_sums(terms: Terms, restore: bool) -> NullSums:
    apart = together = scale_rows(terms.columns, weighted(terms.variances, terms.counts)) @ terms.columns.T
    if terms.cluster is not None:
        totals = _unit_totals(terms, np.asarray(terms.restored) if restore else np.sqrt(terms.variances))
        together = totals @ totals.T
    moments = terms.columns @ weighted(terms.residuals, terms.counts)
    return NullSums(moments, apart, together, *residual_sums(terms), np.zeros(0))


def _tail_sums(terms: Terms, score: Score, precisions: Array) -> Array:
    """Indicators are orthogonal, so a unit's leverage is close to its share of each column's variance."""
    totals = _unit_totals(terms, np.sqrt(terms.variances))
    return tail_sums(terms, score, precisions @ totals.multiply(totals))


def _own_columns(centring: Any) -> Any:
    """Picks out the columns themselves. Each stands first in its row, before the strata that it is centred on."""
    first = centring.sorted_indices().indices[centring.indptr[:-1]]
    return indicators(first, centring.shape[1], np.ones(len(first))).T


def sparse_test(terms: Blocks[Terms], centring: Any = None, inflation: float = 1.0, restore: bool = False) -> JointTest:
    """As `joint_test` where it takes the score test."""
    sums = terms.sum(_null_sums, restore)
    covariance: Any = sums.together if restore else inflation * sums.covariance(sums)
    centring = sparse.eye_array(len(sums.moments), format="csr") if centring is None else centring
    own = _own_columns(centring)
    centred = (centring @ covariance @ centring.T).toarray()
    score = Score(*quadratic_form(centred, centring @ sums.moments, own @ covariance.diagonal()), np.empty(0))
    if restore:
        return score.test(np.zeros(2))
    return score.test(terms.sum(_tail_sums, score, quotient(own.sum(axis=0), sums.together.diagonal())))
