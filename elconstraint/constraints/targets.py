"""Targets in the units of a policy: a gap or a ratio between the groups' rates of decisions."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize_scalar

from ..base.blocks import Array
from ..base.errors import Argument, InputError, check_number
from ..checks import Check, Observation
from ..data.people import Population
from ..fairness.bases import Indicators
from ..fairness.moments import GroupMeans, Moment
from ..fairness.scores import Smooth
from .base import Constraint
from .conditions import Box

ROUNDING = 1e-12


@dataclass(frozen=True, repr=False)
class _Target(Constraint):
    """All the rates of a column's groups lie in one window."""

    _: KW_ONLY
    held_out: bool = False
    score: ClassVar[str] = "decision"

    def moments(self, population: Population) -> list[Moment]:
        for basis in self.bases(population):
            if not isinstance(basis, Indicators):
                name = basis.columns[0].name
                raise InputError(
                    f"{type(self).__name__} compares groups, and {name!r} is a quantity. Cut it into groups with ",
                    Argument("bands"),
                    ", or leave it out of the constraint.",
                    column=name,
                )
        return super().moments(population)

    def region(self, observed: Observation, score: Smooth) -> Box:
        windows = [self._window(each) for each in observed.group_means]
        lower, upper = np.hstack(windows) * np.concatenate([moment.scatter.diagonal() for moment in observed.moments])
        return Box(observed.moments, score, lower, upper).reduced()

    def _window(self, rates: GroupMeans) -> Array:
        """For each column, the limits of its group's rate minus that of all the others."""
        basis, groups, sizes, means = rates
        shares = sizes / sizes.sum()
        apart = means - shares @ means
        width = self._width(max(shares @ means, 0.01), apart.max() / max(np.ptp(apart), ROUNDING))
        if len(basis.encoded) == 1:
            return np.array([[-width], [width]])

        def cost(low: float) -> float:  # moving a group's rate costs about in proportion to its size
            return shares @ (apart - apart.clip(low, low + width)) ** 2 + 1e-9 * (low + width / 2) ** 2

        low = minimize_scalar(cost, bounds=(-0.95 * width, -0.05 * width), options={"xatol": 1e-4 * width}).x
        rows = np.bincount(groups, sizes, len(basis.groups))[basis.encoded]
        inset = np.minimum(0.5 / rows.clip(min=1), 0.45 * width)  # a small group's rate moves in steps
        return np.array([low + inset, low + width - inset]) / (1 - rows / sizes.sum()).clip(min=ROUNDING)

    def _width(self, rate: float, above: float) -> float:
        """The gap that is allowed where everyone's rate is `rate`, and the share `above` of the gap lies above it."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class TargetGap(_Target):
    """No two groups' rates of the positive decision differ by more than a gap, on the training rows.

    Parameters
    ----------
    max_gap : float
        0.02 is two percentage points.
    criterion : str
        "demographic_parity", "equal_opportunity", "predictive_equality" or "equalized_odds".
    held_out : bool
        Judge each row as if the model had been fitted without it, which is how it will stand on new rows.
    columns, intersect, spline
        As for every `Constraint`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans, target = elc.german_credit(), elc.TargetGap(0.02)
    >>> result = elc.Problem(loans, "credit", sensitive_features="sex", constraints=target).solve()
    >>> result.constraints[0].statistic <= 0.02
    True
    """

    max_gap: float
    criterion: str = "demographic_parity"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_mutable_level:
            check_number("max_gap", self.max_gap, 0, 1, strict=True)

    def check(self, observed: Observation) -> Check:
        gap = max(np.ptp(each.means) for each in observed.group_means)
        return Check("largest gap", gap, self.max_gap, gap <= self.max_gap, gap >= observed.near * self.max_gap)

    def highest_rate(self, lowest: Array) -> Array:
        return lowest + self.max_gap

    def _width(self, rate: float, above: float) -> float:
        return self.max_gap


@dataclass(frozen=True, repr=False)
class TargetRatio(_Target):
    """The lowest group's rate of the positive decision is at least a share of the highest's, on the training rows.

    Parameters
    ----------
    min_ratio : float
        0.8 is the four-fifths rule.
    criterion : str
        "demographic_parity", "equal_opportunity", "predictive_equality" or "equalized_odds".
    held_out : bool
        Judge each row as if the model had been fitted without it, which is how it will stand on new rows.
    columns, intersect, spline
        As for every `Constraint`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans, target = elc.german_credit(), elc.TargetRatio(0.95)
    >>> problem = elc.Problem(loans, "credit", sensitive_features="sex", constraints=target, selection_rate=0.7)
    >>> problem.solve().constraints[0].statistic >= 0.95
    True
    """

    min_ratio: float
    criterion: str = "demographic_parity"
    loosens_as_level_rises: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_mutable_level:
            check_number("min_ratio", self.min_ratio, 0, 1, strict=True)

    @property
    def is_one_sided(self) -> bool:
        return True

    def check(self, observed: Observation) -> Check:
        ratio = min(m.min() / m.max() if m.max() > ROUNDING else 1.0 for *_, m in observed.group_means)
        if not any(each.means.any() for each in observed.group_means) and not observed.scores.sum(np.count_nonzero):
            ratio = 0.0  # selecting nobody has no ratio, and meets none
        active = 1 - ratio >= observed.near * (1 - self.min_ratio)
        return Check("lowest rate over highest", ratio, self.min_ratio, ratio >= self.min_ratio, active)

    def room_used(self, check: Check) -> float:
        return (1 - check.statistic) / (1 - check.bound)

    def highest_rate(self, lowest: Array) -> Array:
        return lowest / self.min_ratio

    def _width(self, rate: float, above: float) -> float:
        return rate * (1 - self.min_ratio) / (1 - above * (1 - self.min_ratio))
