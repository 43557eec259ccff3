"""Do outcomes come as often as the scores say, in every group?

The moments are 1{group}·(y − p)·(1, p). They are not centred, so a score that is noise in one group shows.
"""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, weighted
from ..fairness.moments import Basis, Indicators, make_bases
from .contrasts import EXACT, Contrast, el_contrast, no_posterior, share, share_sums, unit_sample
from .joint import JointTest, Terms, joint_test
from .rows import AuditRows
from .study import AuditData

LEAST_VARIANCE = 1e-6  # so that one outcome against a score of exactly 0 or 1 is not infinite evidence


def scores_are_probabilities(study: AuditData) -> bool:
    return study.scored and not study.rows.sum(lambda rows: np.count_nonzero((rows.score < 0) | (rows.score > 1)))


class Baseline(NamedTuple):
    mean_score: float
    imbalance: float  # the sampling weight of a positive outcome over that of a negative one


def _baseline_sums(rows: AuditRows) -> tuple[Array, Array, Array]:
    by_outcome = rows.mass * np.array([1 - rows.y, rows.y])
    return rows.mass @ rows.score, by_outcome.sum(axis=1), weighted(by_outcome, rows.weights).sum(axis=1)


def baseline(study: AuditData) -> Baseline:
    scores, mass, squares = study.rows.sum(_baseline_sums)
    imbalance = squares[1] * mass[0] / (squares[0] * mass[1]) if mass.all() else 1
    return Baseline(float(scores / mass.sum()), float(imbalance))


def calibration_terms(rows: AuditRows, columns: Array, base: Baseline) -> Terms:
    p = np.asarray(rows.score)
    both = weighted(np.concatenate([columns, columns * (p - base.mean_score)]), rows.weights)
    variances = np.maximum(p * (1 - p), LEAST_VARIANCE)
    if base.imbalance != 1:  # the other outcome would have come with another weight
        variances *= (p + base.imbalance * (1 - p)) / np.where(rows.y, base.imbalance, 1)
    return Terms(both, rows.y - p, variances, rows.weights, rows.counts, rows.cluster)


def _basis_terms(rows: AuditRows, bases: list[Basis], base: Baseline) -> Terms:
    columns: list[Array] = [np.ones((1, len(rows.y)))]
    for basis in bases:
        columns.append(basis(rows.people()))
        if isinstance(basis, Indicators) and len(basis.names) == 1:  # the mirror image may be the small group
            columns.append(~columns[-1])
    return calibration_terms(rows, np.concatenate(columns, dtype=float), base)


def calibration_test(study: AuditData, spline: bool, small_sample: bool) -> JointTest:
    terms = study.pieces.map(_basis_terms, make_bases(study.columns, spline=spline), baseline(study))
    return joint_test(terms.keep(), small_sample)


def score_bias(study: AuditData, column: str, group: int, small_sample: bool) -> Contrast:
    """The group's rate of positive outcomes minus its mean score."""
    members = study.scores.map(lambda rows: rows._replace(sensitive={}).where(rows.sensitive[column] == group)).keep()
    sums, scores = members.sum(
        lambda rows: (share_sums(rows, weighted(np.ones(len(rows.y)), rows.weights), rows.y), rows.mass @ rows.score)
    )
    outcome, expected = share(sums), float(scores / (sums[0] + sums[1]))
    bias, rates = outcome.rate - expected, (outcome.rate, expected)
    if outcome.is_sparse:

        def limits(alpha: float) -> tuple[float, float]:
            low, high = outcome.limits(alpha)
            return low - expected, high - expected

        return Contrast(bias, EXACT, limits, no_posterior, rates)
    sample = members.map(lambda rows: unit_sample(rows, rows.y - rows.score, np.ones(len(rows.y))))
    return el_contrast(study, sample.keep(), bias, rates, small_sample)
