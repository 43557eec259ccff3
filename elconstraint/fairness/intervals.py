"""Intervals for the gap and the ratio between two rates, from an interval for each rate."""

from typing import Any, NamedTuple

import numpy as np


class RateInterval(NamedTuple):
    """A rate between its confidence limits. The fields may be arrays that broadcast together."""

    rate: Any
    low: Any
    high: Any


def gap_limits(group: RateInterval, other: RateInterval) -> tuple[Any, Any]:
    """Limits of `group` minus `other` by Newcombe's rule: the two rates' margins add in squares."""
    gap = group.rate - other.rate
    return (
        gap - np.hypot(group.rate - group.low, other.high - other.rate),
        gap + np.hypot(group.high - group.rate, other.rate - other.low),
    )


def ratio_limits(group: RateInterval, other: RateInterval) -> tuple[Any, Any]:
    """The ratios ρ at which the same rule puts a limit of group − ρ·other at zero."""
    with np.errstate(divide="ignore"):
        return _least_ratio(group, other), 1 / _least_ratio(other, group)


def _least_ratio(top: RateInterval, bottom: RateInterval) -> Any:
    constant, product = top.low * (2 * top.rate - top.low), top.rate * bottom.rate
    root = np.sqrt(np.maximum(product**2 - constant * bottom.high * (2 * bottom.rate - bottom.high), 0))
    return constant / np.where(constant > 0, product + root, 1.0)
