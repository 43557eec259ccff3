"""The groups whose rates are compared, and the widest disparity between two of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, weighted
from ..base.forks import cached_property
from ..data.people import People
from ..fairness.bases import Basis, Indicators
from ..fairness.rates import SMALL_GROUP, group_sums, proxy_sums
from .metrics import Estimate, Quality

CONTENDING = 3  # standard errors within which a pair might truly be the widest


class GroupSet:
    """One sensitive column's groups among the rows with one label, or among all. A continuous one is cut in thirds.

    Rows of unknown group are left out. So are groups with under SMALL_GROUP rows, unless fewer than two would remain.
    """

    def __init__(self, basis: Basis, people: People, label: int | None, quality: Quality) -> None:
        column = basis.columns[0]
        among = np.all([each.known(people.sensitive[each.name]) for each in basis.columns], axis=0)
        if label is not None:
            among &= people.y == label
        self._mass, self._scale = among * quality.mass, among * quality.scale
        self._is_proxy, values = column.is_proxy, people.sensitive[column.name]
        if isinstance(basis, Indicators):
            names, self._groups = basis.groups, values if column.is_proxy else basis.codes(people).astype(np.intp)
        else:
            names, self._groups = [f"{column.name} {band}" for band in column.bands], column.band(values)
        self._count = len(names)
        counted = weighted((self._mass > 0).astype(float), people.counts)
        self.rows, self._sizes = self._sums(1.0, counted), self._sums(1.0, self._mass)
        present = np.flatnonzero((self.rows > 0) & (self._sizes > 0))
        self.compared = present[self.rows[present] >= SMALL_GROUP]
        if len(self.compared) < 2:
            self.compared = np.sort(present[np.argsort(-self.rows[present], kind="stable")[:2]])
        self.small = {names[k]: k in self.compared for k in present if self.rows[k] < SMALL_GROUP}
        self._sizes[self._sizes <= 0] = np.inf

    def means(self, values: Array) -> Array:
        """Of the groups compared."""
        return self._all_means(values)[self.compared]

    def spread(self, values: Array) -> tuple[Array, Array, Array]:
        """The means of the groups compared, each row's scaled residual, and the covariance of those means."""
        means = self._all_means(values)
        residuals = self._scale * (values - (means @ self._groups if self._is_proxy else means.take(self._groups)))
        if self._is_proxy:
            covariance = (self._levers * residuals**2) @ self._levers.T
        else:
            covariance = np.diag(self.moved_by(residuals**2) / self._sizes[self.compared])
        return means[self.compared], residuals, covariance

    def moved_by(self, residuals: Array) -> Array:
        """How far these residuals of the rows move each mean."""
        if self._is_proxy:
            return self._levers @ residuals
        return (np.bincount(self._groups, residuals, self._count) / self._sizes)[self.compared]

    def leverage(self, weights: Array) -> Array:
        """How far each row's residual moves the sum of the means with these weights."""
        if self._is_proxy:
            return weights @ self._levers
        return (np.bincount(self.compared, weights, self._count) / self._sizes).take(self._groups)

    @cached_property
    def _levers(self) -> Array:
        """Groups compared × rows, for a proxy: the regression's coefficients are these times the values."""
        return np.linalg.pinv(proxy_sums(self._groups, [1.0], self._mass).gram)[self.compared] @ self._groups

    def _all_means(self, values: Array) -> Array:
        return self._sums(values, self._mass) / self._sizes

    def _sums(self, quantity: Array | float, mass: Array) -> Array:
        if self._is_proxy:
            return proxy_sums(self._groups, [quantity], mass).regression()[0]
        return group_sums(self._groups, self._count, [quantity], mass)[0]


def widest_gap(means: Sequence[Array]) -> float:
    """With one group there is no gap to see, which is not a gap of 0."""
    return max((float(np.ptp(each)) for each in means if len(each) > 1), default=np.nan)


def least_ratio(means: Sequence[Array]) -> float:
    """A proxy's estimate of a rate can be negative."""
    ratios = (max(each.min(), 0) / each.max() for each in means if len(each) > 1 and each.max() > 0)
    return min(ratios, default=np.nan)


class _Pairs(NamedTuple):
    """Every ordered pair of one set's groups."""

    groups: GroupSet
    residuals: Array
    ends: Array  # 2 × pairs: the group ahead and the one behind
    slopes: Array  # of the disparity in each end's mean
    values: Array
    variances: Array


class Disparities:
    """One model's gap, or 1 minus its ratio, between every two groups. The largest is the one that is reported."""

    def __init__(
        self, spreads: Mapping[GroupSet, tuple[Array, Array, Array]], *, binary: bool, ratio: bool = False
    ) -> None:
        self._pairs = []
        for groups, (means, residuals, covariance) in spreads.items():
            ends = np.array(np.nonzero(~np.eye(len(means), dtype=bool) & ((means > 0) | (not ratio))[:, None]))
            ahead, behind = means[ends]
            found, slopes = ahead - behind, np.outer([1.0, -1.0], np.ones(len(ahead)))
            if ratio:
                found, slopes = found / ahead, np.array([behind / ahead**2, -1 / ahead])
            # One imagined changed decision in each group, as in Estimate.variance.
            covariance = covariance + binary * np.diag(groups.rows[groups.compared] ** -2.0)
            variances = np.einsum("ip,jp,ijp->p", slopes, slopes, covariance[ends[:, None], ends])
            self._pairs.append(_Pairs(groups, residuals, ends, slopes, found, variances))
        self.values = np.concatenate([pairs.values for pairs in self._pairs])
        self.variances = np.concatenate([pairs.variances for pairs in self._pairs])
        self.widest = Estimate(np.nan, np.zeros(len(residuals)))
        if len(self.values):
            pairs = max(self._pairs, key=lambda each: each.values.max(initial=-np.inf))
            at = pairs.values.argmax()
            weights = np.bincount(pairs.ends[:, at], pairs.slopes[:, at], len(pairs.groups.compared))
            self.widest = Estimate(pairs.values[at], pairs.groups.leverage(weights) * pairs.residuals)

    @property
    def unfolded(self) -> Estimate:
        """The widest, but with its sign where there are only two groups, so that a path passes smoothly through 0."""
        if len(self.values) == 2 and self.values.argmax():
            return Estimate(-self.widest.value, -self.widest.influence)
        return self.widest

    @property
    def contenders(self) -> int:
        """How many pairs might truly be the widest."""
        errors = np.sqrt(self.variances + self.variances[self.values.argmax()])
        return int(np.count_nonzero(self.values >= self.values.max() - CONTENDING * errors))

    def covariances(self, other: Estimate) -> Array:
        """Of each pair's disparity with another figure from the same rows."""
        return np.concatenate(
            [
                (pairs.slopes * pairs.groups.moved_by(pairs.residuals * other.influence)[pairs.ends]).sum(axis=0)
                for pairs in self._pairs
            ]
        )
