"""Bounds that are proved on rows set aside."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError, check_number
from ..checks import Check
from ..fairness.intervals import RateInterval, gap_limits, ratio_limits
from .base import Constraint


@dataclass(frozen=True)
class Gap:
    """A disparity between two groups: 0 if they are equal, and positive where the first is ahead."""

    allowed: float
    name: ClassVar[str] = "gap"
    bound_name: ClassVar[str] = "upper bound"

    def bound(self, ahead: RateInterval, behind: RateInterval) -> Array:
        """The upper confidence bound."""
        return gap_limits(ahead, behind)[1]

    def shown(self, disparity: float) -> float:
        """In the units that the user wrote."""
        return disparity

    def check(self, bound: float, active: bool) -> Check:
        measure = f"{self.bound_name} of the {self.name} on rows set aside"
        return Check(measure, self.shown(bound), round(self.shown(self.allowed), 15), bound < self.allowed, active)


class Shortfall(Gap):
    """The disparity that is 1 minus a ratio."""

    name, bound_name = "ratio", "lower bound"

    def bound(self, ahead: RateInterval, behind: RateInterval) -> Array:
        return 1 - ratio_limits(behind._replace(low=np.maximum(behind.low, 0)), ahead)[0]

    def shown(self, disparity: float) -> float:
        return 1 - disparity


@dataclass(frozen=True, repr=False)
class Certified(Constraint):
    """What both certificates share."""

    _: KW_ONLY
    holdout: float = 0.5
    seed: int = 0
    procedure: ClassVar[str] = "certify"
    sets_rows_aside: ClassVar[bool] = True

    if TYPE_CHECKING:

        @property
        def alpha(self) -> float: ...
        @property
        def disparity(self) -> Gap: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, 0.5, strict=True)
        check_number("holdout", self.holdout, 0, 1, strict=True)
        check_number("seed", self.seed, 0, 2**32)


@dataclass(frozen=True, repr=False)
class CertifiedGap(Certified):
    """The best-fitting model whose gap between any two groups is shown to be under `max_gap` on new data.

    Parameters
    ----------
    max_gap : float
        The largest difference allowed between two groups' mean scores: by default their selection rates.
    alpha : float, default 0.05
        The chance of certifying a model whose true gap is larger is at most this.
    criterion : str, default "demographic_parity"
        Among which rows the groups are compared.
    score : {"decision", "probability", "margin"}, default "decision"
        What is compared.
    holdout : float, default 0.5
        The share of the rows that is kept from fitting and used for the proof alone.
    seed : int, default 0
        Draws those rows. Trying seeds until one certifies voids the promise.
    columns, intersect, spline
        As in `Constraint`. Each column must hold groups.

    Examples
    --------
    >>> CertifiedGap(0.1, criterion="equal_opportunity")
    CertifiedGap(max_gap=0.1, alpha=0.05, criterion='equal_opportunity', score='decision')
    """

    max_gap: float
    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "decision"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("max_gap", self.max_gap, 0, np.inf if self.score == "margin" else 1, strict=True)

    @property
    def disparity(self) -> Gap:
        """What is bounded."""
        return Gap(self.max_gap)


@dataclass(frozen=True, repr=False)
class CertifiedRatio(Certified):
    """The best-fitting model whose lowest rate over its highest is shown to be above `min_ratio` on new data.

    Parameters
    ----------
    min_ratio : float
        The least ratio allowed between two groups' rates of the positive class. The four-fifths rule asks for 0.8.
    alpha : float, default 0.05
        The chance of certifying a model whose true ratio is lower is at most this.
    criterion : str, default "demographic_parity"
        Among which rows the groups are compared.
    score : {"decision", "probability"}, default "decision"
        What is compared.
    holdout : float, default 0.5
        The share of the rows that is kept from fitting and used for the proof alone.
    seed : int, default 0
        Draws those rows. Trying seeds until one certifies voids the promise.
    columns, intersect, spline
        As in `Constraint`. Each column must hold groups.

    Examples
    --------
    >>> CertifiedRatio(0.8)
    CertifiedRatio(min_ratio=0.8, alpha=0.05, criterion='demographic_parity', score='decision')
    """

    min_ratio: float
    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "decision"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("min_ratio", self.min_ratio, 0, 1, strict=True)
        if self.score == "margin":
            raise InputError("Margins can be negative, so they have no ratio. Use ", Argument("score", "decision"), ".")

    @property
    def is_one_sided(self) -> bool:
        """A ratio is of one class's rates."""
        return True

    @property
    def disparity(self) -> Gap:
        """What is bounded."""
        return Shortfall(1 - self.min_ratio)
