"""Sums and rates by group, for fits, comparisons and audits alike."""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array, weighted
from .criteria import BASE_RATE, RATES, Rate

SMALL_GROUP = 30  # rows; below this neither a rate nor the χ² limit is to be trusted
FEWEST_SHOWN = 5  # rows; the rates of a smaller group would tell of its members
ALL_RATES = {"base_rate": BASE_RATE} | RATES
_Y, _DECISION = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


def group_sums(codes: Array, groups: int, quantities: Sequence[Array | float], mass: Array | None = None) -> Array:
    """Σ mass · quantity in each group: a row for each quantity. A quantity of 1.0 gives the groups' sizes."""
    columns = (weighted(np.broadcast_to(quantity, codes.shape), mass) for quantity in quantities)
    return np.array([np.bincount(codes, column, groups) for column in columns])


def confusion_sums(codes: Array, groups: int, y: Array, decisions: Array, mass: Array | None = None) -> Array:
    """Groups × 4: the weight of the true negatives, false positives, false negatives and true positives."""
    cells = 4 * codes.astype(np.intp) + (2 * y + decisions).astype(np.intp)
    return np.bincount(cells, mass, 4 * groups).reshape(groups, 4).astype(float)


def rate_parts(confusion: Array, rate: Rate) -> tuple[Array, Array]:
    """The numerator and the denominator of `rate` in each group, from `confusion_sums`."""
    among = rate.among(_Y, _DECISION)
    return confusion @ (among * rate.quantity(_Y, _DECISION)), confusion @ among


def group_rates(confusion: Array) -> dict[str, Array]:
    """Each of ALL_RATES in each group, from `confusion_sums`. A rate of no rows is NaN."""
    with np.errstate(invalid="ignore"):
        return {name: np.divide(*rate_parts(confusion, rate)) for name, rate in ALL_RATES.items()}
