"""A group beside its reference: the gap between their rates, or the ratio, with an interval.

With s marking the group and h the quantity, the gap is cov(s, h) / cov(s, s), and the ratio is
cov(s, h·s) / cov(s, h·s − h). Taken within strata, these are the Mantel-Haenszel estimates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, nan

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import InputError
from ..el import Posterior, Sample
from ..el.interval import confidence_interval
from ..el.posterior import posterior
from ..el.reference import Reference, bartlett, jackknife
from .exact import Share, gap_limits, gap_posterior, ratio_limits
from .joint import EL
from .parity import centring_loss, ratio, squared_weights
from .rates import Rate
from .rows import AuditRows, unit_counts, unit_totals
from .study import AuditData

EXACT, NO_ROWS = "exact", "no rows"


@dataclass(frozen=True)
class Contrast:
    estimate: float
    method: str
    limits: Callable[[float], tuple[float, float]]  # given α
    posterior: Callable[[], Posterior]
    rates: tuple[float, float] = nan, nan  # the two that are compared


def no_posterior() -> Posterior:
    raise InputError("There is no posterior for this comparison: it has no rows, or is not a gap between groups.")


def el_contrast(
    study: AuditData,
    sample: Blocks[Sample],
    estimate: float,
    rates: tuple[float, float],
    small_sample: bool,
    inflation: float = 1.0,
) -> Contrast:
    reference = Reference()
    if small_sample:
        # Bartlett's factor is enough for equal rows. A heavy row or cluster also hides its own residual.
        sample = jackknife(sample) if study.uneven else sample
        scale, size = bartlett(sample, np.array([estimate]))
        reference = Reference(scale * inflation, size)
    return Contrast(
        estimate,
        EL,
        lambda alpha: confidence_interval(sample, estimate, reference.bound(alpha, 1)),
        partial(posterior, sample, reference),
        rates,
    )


def share_sums(rows: AuditRows, weights: Array, quantity: Array) -> Array:
    """For `share`: a row of sums for each row of `weights`."""
    squares = weighted(unit_totals(weights, rows.counts, rows.cluster) ** 2, unit_counts(rows.counts, rows.cluster))
    mass = weighted(weights, rows.counts)
    return np.array([mass @ quantity, mass @ (1 - quantity), squares.sum(axis=-1)]).T


def share(sums: Array) -> Share:
    hits, misses, squares = sums.tolist()
    return Share(hits / (hits + misses), (hits + misses) ** 2 / squares)


def unit_sample(rows: AuditRows, values: Array, weights: Array) -> Sample:
    both = unit_totals(weighted(np.array([values, weights]), rows.weights), rows.counts, rows.cluster)
    return Sample(both[:1], both[1], unit_counts(rows.counts, rows.cluster))


def _pair(rows: AuditRows, rate: Rate, column: str, group: int, reference: int) -> AuditRows:
    """The rows compared, with the quantity h in place of `y` and the group's mark s in place of `decision`."""
    bands = rows.sensitive[column]
    marked = rows._replace(y=rate.quantity(rows), decision=(bands == group).astype(float), sensitive={})
    return marked.where(rate.among(rows) & ((bands == group) | (bands == reference)))


def _stratum_sums(pair: AuditRows, strata: int) -> Array:
    h, s, mass = pair.y, pair.decision, pair.mass
    inside, outside = mass * s, mass * (1 - s)
    return pair.by_stratum([inside, outside, inside * h, outside * h, *squared_weights(pair, mass)], strata)


def _side_sums(pair: AuditRows, mean_s: Array) -> Array:
    centred = weighted(pair.decision - pair.of_stratum(mean_s), pair.weights)
    return share_sums(pair, np.maximum([centred, -centred], 0), pair.y)


def _sample(pair: AuditRows, means: Array, as_ratio: bool) -> Sample:
    h, s = pair.y, pair.decision
    mean_s, mean_inside, mean_outside = pair.of_stratum(means)
    centred = s - mean_s
    if as_ratio:
        return unit_sample(pair, centred * (h * s - mean_inside), centred * (mean_outside - h * (1 - s)))
    return unit_sample(pair, centred * (h - (mean_inside + mean_outside)), centred * centred)


def compare(
    study: AuditData, rate: Rate, column: str, group: int, reference: int, small_sample: bool, as_ratio: bool = False
) -> Contrast:
    pair = study.banded.map(_pair, rate, column, group, reference).keep()
    inside, outside, hits_inside, hits_outside, *squares = pair.sum(_stratum_sums, study.strata)
    mass = inside + outside
    if not (inside * outside).any():
        return Contrast(nan, NO_ROWS, lambda _: (0.0, inf) if as_ratio else (-1.0, 1.0), no_posterior)
    means = ratio(np.array([inside, hits_inside, hits_outside]), mass)
    own, other = map(share, pair.sum(_side_sums, means[0]))
    rates = own.rate, other.rate
    estimate = own.rate - other.rate
    if as_ratio:
        estimate = own.rate / other.rate if other.rate else inf if own.rate else nan
    if own.is_sparse or other.is_sparse:
        limits = partial(ratio_limits if as_ratio else gap_limits, own, other)
        return Contrast(estimate, EXACT, limits, partial(gap_posterior, own, other), rates)
    inflation = centring_loss(mass, squares, means[0] * outside)
    return el_contrast(study, pair.map(_sample, means, as_ratio).keep(), estimate, rates, small_sample, inflation)
