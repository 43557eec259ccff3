"""Estimates for groups that are known only as probabilities.

A group's mean is N / D: its coefficients when quantity · among, and among, are regressed on the probabilities over
all rows. To first order, a row moves it by (Gram⁻¹ p) · (residual of N − mean · residual of D) / D.
"""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import InputError
from ..base.linalg import independent_columns
from ..fairness.rates import ProxySums, proxy_sums
from .blocks import AuditRows, quotient, unit_counts, unit_totals
from .estimates import Estimates
from .groupings import Grouping
from .measures import Measure, Share


def estimate_by_proxy(
    blocks: Blocks[AuditRows], grouping: Grouping, measures: Sequence[Measure], small_sample: bool
) -> list[Estimates]:
    return [_estimate(blocks, grouping, measure, small_sample) for measure in measures]


def _terms(rows: AuditRows, grouping: Grouping, measure: Measure) -> tuple[Array, list[Array]]:
    among, quantity = measure.among(rows).astype(float), measure.quantity(rows)
    return rows.sensitive[grouping.name][grouping.keys], [among * quantity, among, among * quantity**2]


def _sums(rows: AuditRows, grouping: Grouping, measure: Measure) -> tuple[ProxySums, Array]:
    probabilities, quantities = _terms(rows, grouping, measure)
    return proxy_sums(probabilities, quantities, rows.mass), probabilities @ weighted(quantities[1], rows.counts)


def _influences(
    rows: AuditRows, grouping: Grouping, measure: Measure, inverse: Array, coefficients: Array
) -> tuple[Array, Array]:
    """The covariance of the groups' means, and their variances if every residual were 1, both times D."""
    probabilities, quantities = _terms(rows, grouping, measure)
    levers = weighted(inverse @ probabilities, rows.weights)
    top, bottom = np.array(quantities[:2]) - coefficients[:2] @ probabilities
    moves = unit_totals(levers * (top - quotient(*coefficients[:2])[:, None] * bottom), rows.counts, rows.cluster)
    counts = unit_counts(rows.counts, rows.cluster)
    reach = unit_totals(levers * quantities[1], rows.counts, rows.cluster)
    return weighted(moves, counts) @ moves.T, weighted(reach**2, counts).sum(axis=1)


def _estimate(blocks: Blocks[AuditRows], grouping: Grouping, measure: Measure, small_sample: bool) -> Estimates:
    sums, rows = blocks.sum(_sums, grouping, measure)
    if len(independent_columns(sums.gram)) < len(rows):
        raise InputError("The proxy cannot tell its groups apart: some of its columns keep a fixed ratio in every row.")
    coefficients = sums.regression() / sums.gram.sum(axis=0)
    covariance, reach = blocks.sum(_influences, grouping, measure, np.linalg.inv(sums.gram), coefficients)
    among = np.where((coefficients[1] > 0) & (rows > 0), coefficients[1], np.nan)
    value, errors = coefficients[0] / among, np.sqrt(covariance.diagonal())
    spread = (coefficients[2] / among - value**2).clip(0)
    is_rate = isinstance(measure, Share)
    value = value.clip(0, 1) if is_rate else value
    return Estimates(
        "proxy rate" if is_rate else "proxy mean",
        value[:, None],
        ((errors / among) ** 2)[:, None],
        quotient(among**2, reach)[:, None],
        rows.round(1),
        value,
        spread,
        quotient(covariance, np.outer(errors, errors)).clip(-1, 1),
        small_sample,
        weighted=np.where(rows > 0, quotient(*sums.weighted[:2]), np.nan),
    )
