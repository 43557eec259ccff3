"""One measure in every group of a grouping, and intervals for the gap or ratio between any two groups.

Each group gets an interval of its own, and Newcombe's rule joins two of them. So comparing all pairs reads no rows.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betainc, ndtri, stdtrit

from ..base.blocks import Array
from ..base.errors import InputError
from ..base.forks import cached_property
from ..el import Posterior
from ..fairness.intervals import RateInterval, exact_interval, gap_limits, likelihood_interval, ratio_limits

EL, EXACT, STUDENT, REGRESSION, NO_ROWS = "empirical likelihood", "exact", "t", "regression", "no rows"
FEW = 5  # EL raises false alarms where fewer rows than this are expected in a cell
GRID = 2000
UNBOUNDED = 1e40  # the margin of a single row; finite, so that Newcombe's rule can do sums with it


class Pairs(NamedTuple):
    """The numbers of the groups to compare."""

    group: Array
    other: Array


@dataclass(frozen=True)
class Estimates:
    """`value`, `variance` and `units` have an entry [a, b] for group a as it is compared with group b.

    Only strata make that depend on b. Without them the three have one column.
    """

    kind: Literal["rate", "mean", "proxy rate", "proxy mean"]
    value: Array  # NaN where there are no rows to compare
    variance: Array
    units: Array  # the number of equal and independent rows or clusters that the group's are worth
    rows: Array  # by group, as are the next two, which ignore strata
    crude: Array
    spread: Array  # the variance among the group's rows, for a mean
    correlation: Array | float = 0.0  # groups × groups, where clusters or a proxy tie them together
    small_sample: bool = True
    weighted: Array | None = None  # a proxy's other estimate
    _intervals: dict[float, RateInterval] = field(default_factory=dict, init=False)  # by α

    @property
    def is_rate(self) -> bool:
        return self.kind.endswith("rate")

    @cached_property
    def is_sparse(self) -> Array:
        # The slack keeps a cell of exactly FEW rows on one side, whatever the rounding.
        return (self.units * np.minimum(self.value, 1 - self.value) < FEW - 1e-6) & (self.kind == "rate")

    def complement(self) -> "Estimates":
        """The rate of the other decision."""
        other = None if self.weighted is None else 1 - self.weighted
        return replace(self, value=1 - self.value, crude=1 - self.crude, weighted=other)

    def interval(self, alpha: float) -> RateInterval:
        """Each group's own."""
        if alpha not in self._intervals:
            self._intervals[alpha] = self._interval(alpha)
        return self._intervals[alpha]

    def _interval(self, alpha: float) -> RateInterval:
        present = ~np.isnan(self.value)
        sparse, limits = self.is_sparse, np.full((2, *self.value.shape), np.nan)
        limits[:, sparse] = exact_interval(self.value[sparse], self.units[sparse], alpha)[1:]
        value, variance, units = (each[present & ~sparse] for each in (self.value, self.variance, self.units))
        reach = _t_quantile(np.maximum(units - 1, 0.5), alpha) if self.small_sample else -ndtri(alpha / 2)
        if self.kind == "rate":
            limits[:, present & ~sparse] = likelihood_interval(value, value * (1 - value) / variance, reach**2)[1:]
        else:
            margin = np.where(units > 1.5, reach * np.sqrt(variance), UNBOUNDED)
            if self.is_rate:  # residuals cannot tell of a decision that no row of the group happened to get
                margin = np.hypot(margin, ndtri(alpha / 2) ** 2 / units)
            limits[:, present] = value - margin, value + margin
        return RateInterval(self.value, *limits)

    def values(self, pairs: Pairs) -> tuple[Array, Array]:
        return self._at(self.value, pairs), self._at(self.value, Pairs(*pairs[::-1]))

    def fewest_rows(self, pairs: Pairs) -> Array:
        return np.minimum(self.rows[pairs.group], self.rows[pairs.other])

    def gaps(self, pairs: Pairs, alpha: float) -> RateInterval:
        group, other, correlation = self._sides(pairs, alpha)
        low, high = gap_limits(group, other, correlation)
        widest = 1.0 if self.is_rate else np.inf
        return RateInterval(
            group.rate - other.rate, np.fmax(_unbounded(low), -widest), np.fmin(_unbounded(high), widest)
        )

    def standardised_gaps(self, pairs: Pairs, alpha: float) -> RateInterval:
        """In standard deviations within the two groups (Cohen's d). The limits allow for the error in that unit."""
        gap, low, high = self.gaps(pairs, alpha)
        first, second = (self.rows[each] for each in pairs)
        freedom = np.maximum(first + second - 2, 1)
        unit = np.sqrt((first * self.spread[pairs.group] + second * self.spread[pairs.other]) / freedom)
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.where(gap == 0, 0.0, gap / unit)
            error = ndtri(alpha / 2) * size / np.sqrt(2 * freedom)
            below, above = (np.hypot(np.where(each == 0, 0.0, each / unit), error) for each in (gap - low, high - gap))
            # Groups that are each constant, and differ, are infinitely far apart.
            apart = np.isinf(size) & ((low > 0) | (high < 0))
            return RateInterval(
                size,
                np.where(apart, size, np.fmax(size - below, -np.inf)),
                np.where(apart, size, np.fmin(size + above, np.inf)),
            )

    def ratios(self, pairs: Pairs, alpha: float) -> RateInterval:
        group, other, correlation = self._sides(pairs, alpha)
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = group.rate / other.rate
        low, high = ratio_limits(group, other, correlation)
        return RateInterval(ratio, np.fmax(low, 0.0), np.fmin(high, np.inf))

    def methods(self, pairs: Pairs) -> Array:
        usual = {"rate": EL, "mean": STUDENT}.get(self.kind, REGRESSION)
        return np.where(
            np.isnan(self._at(self.value, pairs)), NO_ROWS, np.where(self._either_sparse(pairs), EXACT, usual)
        )

    def posterior(self, group: int, other: int) -> Posterior:
        """Of a gap in rates: two beta posteriors under Jeffreys's prior, on as many rows as give the same variance."""
        pairs = Pairs(np.array([group, other]), np.array([other, group]))
        rate, variance, size = (self._at(each, pairs) for each in (self.value, self.variance, self.units))
        if np.isnan(rate).any():
            raise InputError("There is no posterior for this comparison: it has no rows.")
        if not self._either_sparse(pairs).any() and variance.all():
            shared = 2 * self._at(self.correlation, pairs) * np.sqrt(variance.prod()) / variance.sum()
            size = rate * (1 - rate) / (variance * (1 - shared))
        edges = np.linspace(0, 1, GRID + 1)[:, None]
        own, others = np.diff(betainc(rate * size + 0.5, (1 - rate) * size + 0.5, edges), axis=0).T
        return Posterior(np.arange(1 - GRID, GRID) / GRID, np.convolve(own, others[::-1]))

    def _at(self, table: Array | float, pairs: Pairs) -> Array:
        if np.shape(table)[1:] == (1,):
            return np.ravel(table)[pairs.group]
        return np.broadcast_to(table, (len(self.rows),) * 2)[pairs]

    def _either_sparse(self, pairs: Pairs) -> Array:
        sparse = self.is_sparse
        return self._at(sparse, pairs) | self._at(sparse, Pairs(*pairs[::-1]))

    def _sides(self, pairs: Pairs, alpha: float) -> tuple[RateInterval, RateInterval, Array | float]:
        interval = self.interval(alpha)
        group, other = (RateInterval(*(self._at(each, at) for each in interval)) for at in (pairs, Pairs(*pairs[::-1])))
        if not np.ndim(self.correlation):
            return group, other, 0.0
        return group, other, self._at(self.correlation, pairs) * ~self._either_sparse(pairs)


def _t_quantile(df: Array, alpha: float) -> Array:
    """It is slow, and its logarithm is nearly straight in 1 / df, so many of them are read from a few."""
    nodes = np.geomspace(1e-6, 2, 400)
    if len(df) <= len(nodes):
        return -stdtrit(df, alpha / 2)
    return np.exp(np.interp(1 / df, nodes, np.log(-stdtrit(1 / nodes, alpha / 2))))


def _unbounded(limit: Array) -> Array:
    return np.where(np.abs(limit) < UNBOUNDED / 2, limit, np.nan)
