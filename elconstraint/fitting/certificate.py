"""One certificate's groups, their mean scores on each side of the split, and which candidates these prove fair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import Argument, InputError
from ..constraints.certified import Certified
from ..data.people import People, Population
from ..fairness.bases import Indicators
from ..fairness.criteria import CRITERIA
from ..fairness.intervals import RateInterval
from ..fairness.moments import row_weights
from ..fairness.rates import group_sums

FEWEST = 20  # rows of a group on each side of the split
MAX_GROUPS = 12
OVERSHOOT_RISK = 0.2  # the share of α spent on showing that a gap has not been turned round
MOVED = 1 / 3  # the path is taken to move a pair of groups whose disparity is this share of the largest


class EstimatedMeans(NamedTuple):
    mean: Array
    size: Array  # the unweighted rows that would be as precise
    variance: Array  # of the mean

    def interval(self, alpha: float, binary: bool) -> RateInterval:
        """Limits that each miss with chance `alpha`. Wilson's hold that level at rates near 0 and 1."""
        mean, size, variance = self
        if not binary:
            freedom = (size - 1).clip(min=1)
            reach = stdtrit(freedom, 1 - alpha) * np.sqrt(variance * size / freedom)
            return RateInterval(mean, mean - reach, mean + reach)
        spread, z = (mean * (1 - mean)).clip(min=0), ndtri(1 - alpha)
        size = np.minimum(size, np.divide(spread, variance, size.copy(), where=variance > 1e-15))
        centre = mean + z * z * (0.5 - mean) / (size + z * z)
        reach = z * np.sqrt(size * spread + z * z / 4) / (size + z * z)
        return RateInterval(mean, centre - reach, centre + reach)


class Measurement(NamedTuple):
    """One model's group means in each set of groups compared."""

    fitted: list[EstimatedMeans]
    held: list[EstimatedMeans]


def _sums(people: People, scores: Array | float, basis: Indicators, label: int | None) -> Array:
    """Σ w, Σ wh, then Σ w², Σ w²h and Σ w²h², then the rows, for each group."""
    codes = basis.codes(people)
    known = np.all([column.known(people.sensitive[column.name]) for column in basis.columns], axis=0)
    w, h = weighted(known.astype(float), row_weights(people, label)), scores
    parts = [w, w * h, w * w, w * w * h, w * w * h * h, w > 0]
    return group_sums(np.where(known, codes, 0), len(basis.groups), parts, people.counts)


class Certificate:
    """One CertifiedGap or CertifiedRatio, applied to both sides of the split. `shortage` says if rows are too few."""

    def __init__(self, constraint: Certified, fitted: Population, held: Population) -> None:
        self.constraint, self.fitted, self.held = constraint, fitted, held
        self.shortage = ""
        self._compared: list[tuple[Indicators, int | None, Array]] = []  # with the known groups that occur
        for basis in constraint.bases(fitted):
            column, present = basis.columns[0], np.empty(0, int)
            if isinstance(basis, Indicators) and not column.is_proxy:
                present = np.flatnonzero(self._rows(basis, None).sum(axis=0))
            if not isinstance(basis, Indicators) or not 2 <= len(present) <= MAX_GROUPS:
                raise InputError(
                    f"{type(constraint).__name__} compares 2 to {MAX_GROUPS} groups that are known for each row, "
                    f"which {column.name!r} does not have. Merge its groups, or cut a quantity into groups with ",
                    Argument("bands"),
                    ".",
                )
            for label in CRITERIA[constraint.criterion].labels:
                self._compared.append((basis, label, present))
                rows = self._rows(basis, label)
                group = present[rows[:, present].min(axis=0).argmin()]
                if rows[:, group].min() < FEWEST:
                    self.shortage = (
                        f"Too few rows to certify anything: {basis.groups[group]} has {rows[:, group].sum():,.0f} "
                        f"that count, and needs {FEWEST} both to fit on and to set aside."
                    )

    def measure(self, scores: Blocks[Array]) -> Measurement:
        def means(side: Population, basis: Indicators, label: int | None, present: Array) -> EstimatedMeans:
            w, wh, ww, wwh, wwhh, _ = side.people.sum(_sums, scores, basis, label)[:, present]
            mean = wh / w
            return EstimatedMeans(mean, w * w / ww, (wwhh - 2 * mean * wwh + mean**2 * ww).clip(min=0) / w**2)

        return Measurement(*([means(side, *each) for each in self._compared] for side in (self.fitted, self.held)))

    def disparities(self, means: Sequence[EstimatedMeans], alpha: float = 0.5) -> Array:
        """For each ordered pair of groups, its disparity, or with `alpha` the upper confidence bound of that."""
        found = []
        for each in means:
            limits = np.array(each.interval(alpha, self.constraint.score == "decision"))
            ahead, behind = np.nonzero(~np.eye(len(each.mean), dtype=bool))
            found.append(
                self.constraint.disparity.bound(RateInterval(*limits[:, ahead]), RateInterval(*limits[:, behind]))
            )
        return np.concatenate(found)

    def noise(self, model: Measurement) -> float:
        """The largest standard error of a disparity on the rows set aside, judged from the rows fitted."""
        errors = self.disparities(model.fitted, float(ndtr(-1))) - self.disparities(model.fitted)
        return float(errors[self.disparities(model.fitted) >= -1e-6].max() * (self.fitted.size / self.held.size) ** 0.5)

    def bounds(self, candidates: Sequence[Measurement]) -> Array:
        """Each candidate's bound on its largest disparity. The first candidate is the model without certificates.

        A candidate is wrong by going too far (a pair that was well behind is now too far ahead), or in any other
        pair. Each of the two faults is tested in an order that the fitted rows fix, safest candidate first, and a
        candidate counts as cleared only if all before it are. A wrong one then passes only if the first wrong one
        in the order does, which takes one particular pair's test to err. So neither the number of candidates nor
        that of pairs costs anything, and the two faults share α.
        """
        alpha, free = self.constraint.alpha, self.disparities(candidates[0].fitted)
        turned = free < -MOVED * free.max()
        found = np.full(len(candidates), -np.inf)
        for pairs, risk in ((turned, OVERSHOOT_RISK * alpha), (~turned, (1 - OVERSHOOT_RISK) * alpha)):
            if pairs.any():
                expected, shown = np.transpose(
                    [[self.disparities(means, risk)[pairs].max() for means in candidate] for candidate in candidates]
                )
                order = np.argsort(expected, kind="stable")
                found[order] = np.maximum(found[order], np.maximum.accumulate(shown[order]))
        return found

    def _rows(self, basis: Indicators, label: int | None) -> Array:
        return np.array([side.people.sum(_sums, 0.0, basis, label)[-1] for side in (self.fitted, self.held)])
