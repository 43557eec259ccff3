"""Sums and rates by group, for fits, comparisons and audits alike."""

from collections.abc import Sequence
from typing import NamedTuple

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


class ProxySums(NamedTuple):
    """Sums over rows whose groups are probabilities. Blocks' sums add up.

    `regression()` and `weighted` are two estimates of what `group_sums` would give if the groups were known.
    """

    gram: Array  # Σ mass · p p'
    weighted: Array  # Σ mass · quantity · p, a row for each quantity

    def regression(self) -> Array:
        """Each group's size times its coefficient when the quantity is regressed on the probabilities.

        If the proxy says nothing more once the group is known, E[quantity | p] = Σ p_g · mean_g, so the coefficients
        are the groups' means. A conditional rate is the ratio of two such sums, both over all rows.
        """
        return np.linalg.lstsq(self.gram, self.weighted.T, rcond=1e-12)[0].T * self.gram.sum(axis=0)


PROXY_ASSUMPTIONS = {
    "regression": "The regression estimate assumes that the proxy says nothing more about the decision once the "
    "group is known.",
    "weighted": "The weighted estimate assumes that the group says nothing more about the decision once the proxy "
    "is known, and otherwise tends to understate a gap.",
}


def proxy_sums(probabilities: Array, quantities: Sequence[Array | float], mass: Array | None = None) -> ProxySums:
    """`group_sums` for a proxy, whose `probabilities` are groups × rows."""
    shares = weighted(probabilities, mass)
    values = np.array([np.broadcast_to(quantity, shares.shape[1]) for quantity in quantities], dtype=float)
    return ProxySums(shares @ probabilities.T, values @ shares.T)


def proxy_confusion_sums(probabilities: Array, y: Array, decisions: Array, mass: Array | None = None) -> ProxySums:
    """`confusion_sums` for a proxy. Transpose either estimate to get groups × 4."""
    return proxy_sums(probabilities, list(2 * y + decisions == np.arange(4)[:, None]), mass)
