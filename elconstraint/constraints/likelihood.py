"""The paper's constraint: the EL test must not reject."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ..base.blocks import Array
from ..base.errors import check_number
from ..checks import TOLERANCE, Check, ConstraintResult, Observation
from ..el import chi2_bound
from ..fairness.moments import Moment, column_spreads
from ..fairness.scores import Smooth
from .base import Constraint
from .conditions import Box, Condition, Likelihood

EQUALITY_BELOW = 1e-10  # a χ² bound this small is solved as mean(g) = 0, where (8) is degenerate
STATISTIC, ROWS = "EL statistic", "gap in rows of the smaller group"


@dataclass(frozen=True, repr=False)
class EmpiricalLikelihood(Constraint):
    """The EL test of zero covariance must not reject.

    Parameters
    ----------
    alpha : float
        The test's level. 0 asks nothing, and larger is stricter. 1 asks for a covariance of exactly zero or, of
        decisions, for a gap of at most one row of the smaller group.
    criterion : str
        "demographic_parity", "equal_opportunity", "predictive_equality" or "equalized_odds".
    score : str, optional
        "decision", "probability" or "margin", which is the paper's. By default a classifier's decisions and a
        regression's prediction, and in the plugins' `constrain` the probability.
    held_out : bool
        Judge each row as if the model had been fitted without it, which is how it will stand on new rows.
    columns, intersect, spline
        As for every `Constraint`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> fair = elc.EmpiricalLikelihood(alpha=0.05)
    >>> result = elc.Problem(elc.german_credit(), "credit", sensitive_features="age", constraints=fair).solve()
    >>> result.constraints[0].p_value >= 0.05
    True
    """

    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str | None = None
    _: KW_ONLY
    held_out: bool = False
    loosens_as_level_rises: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_mutable_level:
            check_number("alpha", self.alpha, 0, 1)

    @property
    def method_name(self) -> str:
        return f"el_{self.score or 'decision'}"

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        bound = self._bound(moments)
        if bound == np.inf:
            return None
        if bound < EQUALITY_BELOW:
            zero = np.zeros(sum(len(moment.names) for moment in moments))
            return Box(moments, score, zero, zero).reduced()
        return Likelihood([moment.spanning for moment in moments if len(moment.independent)], score, bound)

    def needs_calibration(self, moments: list[Moment]) -> bool:
        # The test centres each column on the rows that it knows, and a solver centres all on one mean.
        return any(moment.own_rows for moment in moments) and self._bound(moments) >= EQUALITY_BELOW

    def region(self, observed: Observation, score: Smooth) -> Condition | None:
        if self._bound(observed.moments) >= EQUALITY_BELOW:
            return self.condition(observed.moments, score)
        half_a_row = _one_row(observed.moments) / 2
        return Box(observed.moments, score, -half_a_row, half_a_row).reduced()

    def check(self, observed: Observation) -> Check:
        bound = self._bound(observed.moments)
        if bound < EQUALITY_BELOW and observed.is_calibrated:
            rows = _gap_in_rows(observed)
            return Check(ROWS, rows, 1.0, rows <= 1 + 1e-9, True)
        statistic = observed.test.statistic
        active = bound < np.inf and (bound < EQUALITY_BELOW or statistic >= observed.near**2 * bound)
        return Check(STATISTIC, statistic, bound, statistic <= bound + TOLERANCE * (not observed.is_calibrated), active)

    def room_used(self, check: Check) -> float:
        return super().room_used(check) ** (0.5 if check.measure == STATISTIC else 1)

    def price(self, multipliers: Array, check: Check | ConstraintResult) -> float:
        if check.measure == ROWS:
            return np.nan
        return np.inf if check.bound < EQUALITY_BELOW and multipliers.any() else super().price(multipliers, check)

    def _bound(self, moments: list[Moment]) -> float:
        return chi2_bound(self.alpha, sum(len(moment.independent) for moment in moments))


def _one_row(moments: list[Moment]) -> Array:
    """How far one row's decision moves each covariance: a group's by 1 / n, and a quantity's by two spreads of it."""
    sizes = np.array([moment.size for moment in moments for _ in moment.names])
    return np.where(_are_quantities(moments), 2 * column_spreads(moments), 1) / sizes


def _are_quantities(moments: list[Moment]) -> Array:
    quantities = {c.name for moment in moments for basis in moment.bases for c in basis.columns if not c.groups}
    return np.array([source in quantities for moment in moments for source in moment.sources])


def _gap_in_rows(observed: Observation) -> float:
    moments = observed.moments
    measured = _are_quantities(moments) & (column_spreads(moments) > 0)
    gaps = list(np.abs(observed.covariance[measured]) / _one_row(moments)[measured])
    for _, _, sizes, means in observed.group_means:
        gaps.append(np.max((means[:, None] - means) * np.minimum(sizes[:, None], sizes)))
    return float(max(gaps))
