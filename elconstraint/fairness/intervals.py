"""Intervals for the gap and the ratio between two rates, from an interval for each rate."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit

from ..base.blocks import Array


class RateInterval(NamedTuple):
    """A rate between its confidence limits. The fields may be arrays that broadcast together."""

    rate: Any
    low: Any
    high: Any


def exact_interval(rate: Array, size: Array, alpha: float) -> RateInterval:
    """Clopper and Pearson's, for rates of `size` rows. The sizes need not be whole."""
    hits, misses = rate * size, (1 - rate) * size
    low = np.where(hits > 0, betaincinv(hits, misses + 1, alpha / 2), 0.0)
    return RateInterval(rate, low, np.where(misses > 0, 1 - betaincinv(misses, hits + 1, alpha / 2), 1.0))


def likelihood_interval(rate: Array, size: Array, bound: Array | float) -> RateInterval:
    """The empirical-likelihood interval T ≤ `bound` for rates strictly between 0 and 1.

    For values of 0 and 1, T is twice `size` times the Kullback-Leibler divergence from the rate seen. That is convex
    in the log odds, so Newton's method converges from Wald's limits.
    """
    centre = logit(rate)
    level = np.logaddexp(0, centre) - rate * centre + bound / (2 * size)
    odds = centre + np.multiply.outer([-1, 1], np.sqrt(bound / (size * rate * (1 - rate))))
    for _ in range(5):
        odds -= (np.logaddexp(0, odds) - rate * odds - level) / (expit(odds) - rate)
    return RateInterval(rate, *expit(odds))


def gap_limits(group: RateInterval, other: RateInterval, correlation: Array | float = 0.0) -> tuple[Any, Any]:
    """Limits of `group` minus `other` by Newcombe's rule: the two rates' margins add as standard errors do."""

    def margin(first: Any, second: Any) -> Any:
        return np.sqrt((first - second) ** 2 + 2 * (1 - correlation) * first * second)

    gap = group.rate - other.rate
    return (
        gap - margin(group.rate - group.low, other.high - other.rate),
        gap + margin(group.high - group.rate, other.rate - other.low),
    )


def ratio_limits(group: RateInterval, other: RateInterval, correlation: Array | float = 0.0) -> tuple[Any, Any]:
    """The ratios ρ at which the same rule puts a limit of group − ρ·other at zero."""
    with np.errstate(divide="ignore"):
        return _least_ratio(group, other, correlation), 1 / _least_ratio(other, group, correlation)


def _least_ratio(top: RateInterval, bottom: RateInterval, correlation: Array | float) -> Any:
    constant = np.where(top.low <= 0, 0.0, top.low * (2 * top.rate - top.low))
    product = top.rate * bottom.rate - correlation * (top.rate - top.low) * (bottom.high - bottom.rate)
    root = np.sqrt(np.maximum(product**2 - constant * bottom.high * (2 * bottom.rate - bottom.high), 0))
    return constant / np.where(constant > 0, product + root, 1.0)
