"""Do outcomes come as often as the scores say, in every group?

The moments are 1{group}·(y − p)·(1, p). They are not centred, so a score that is noise in one group shows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array, Blocks, weighted
from .basis import Basis
from .blocks import AuditRows
from .inputs import AuditData, with_a_group
from .joint import JointTest, Terms, joint_test
from .many_groups import scale_rows, sparse_test

LEAST_VARIANCE = 1e-6  # so that one outcome against a score of exactly 0 or 1 is not infinite evidence


def scores_are_probabilities(data: AuditData) -> bool:
    return data.has_scores and not data.rows.sum(lambda rows: np.count_nonzero((rows.score < 0) | (rows.score > 1)))


def with_outcomes(blocks: Blocks[AuditRows], data: AuditData) -> Blocks[AuditRows]:
    """The rows that calibration can use."""
    return blocks.map(lambda rows: with_a_group(rows, data.columns)).map(lambda rows: rows.where(~np.isnan(rows.y)))


class Baseline(NamedTuple):
    mean_score: float
    imbalance: float  # the sampling weight of a positive outcome over that of a negative one


def _baseline_sums(rows: AuditRows) -> tuple[Array, Array, Array]:
    by_outcome = rows.mass * np.array([1 - rows.y, rows.y])
    return rows.mass @ rows.score, by_outcome.sum(axis=1), weighted(by_outcome, rows.weights).sum(axis=1)


def baseline(rows: Blocks[AuditRows]) -> Baseline:
    scores, mass, squares = rows.sum(_baseline_sums)
    imbalance = squares[1] * mass[0] / (squares[0] * mass[1]) if mass.all() else 1
    return Baseline(float(scores / mass.sum()), float(imbalance))


def calibration_terms(rows: AuditRows, columns: Any, base: Baseline) -> Terms:
    p = np.asarray(rows.score)
    if sparse.issparse(columns):
        both = scale_rows(sparse.vstack([columns, scale_rows(columns, p - base.mean_score)], "csc"), rows.weights)
    else:
        both = weighted(np.concatenate([columns, columns * (p - base.mean_score)]), rows.weights)
    variances = np.maximum(p * (1 - p), LEAST_VARIANCE)
    if base.imbalance != 1:  # the other outcome would have come with another weight
        variances *= (p + base.imbalance * (1 - p)) / np.where(rows.y, base.imbalance, 1)
    return Terms(both, rows.y - p, variances, rows.weights, rows.counts, rows.cluster)


def _basis_terms(rows: AuditRows, basis: Basis, base: Baseline) -> Terms:
    parts = [np.ones((1, len(rows.y))), *basis.parts(rows, every_group=True)]
    columns = (
        sparse.vstack([sparse.csc_array(part) for part in parts], "csc") if basis.is_sparse else np.concatenate(parts)
    )
    return calibration_terms(rows, columns, base)


def calibration_test(data: AuditData, basis: Basis, small_sample: bool) -> JointTest:
    rows = with_outcomes(data.rows, data)
    base = baseline(rows)
    if basis.is_sparse:
        return sparse_test(rows.map(_basis_terms, basis, base).keep())
    if rows.in_memory and rows.items[0].cluster is None:  # pieces that fit a core's cache, but cut no cluster
        rows = rows.split(len(rows.items[0].y), 8192)
    return joint_test(rows.map(_basis_terms, basis, base).keep(), small_sample)
