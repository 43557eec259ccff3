"""The baseline: a bound on each covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..base.blocks import Array
from ..base.errors import InputError, check_number, listing
from ..checks import TOLERANCE, Check, Observation
from ..fairness.moments import Moment, column_spreads
from ..fairness.scores import MARGIN, Smooth
from .base import Constraint
from .conditions import Box, Condition


@dataclass(frozen=True, repr=False)
class CovarianceThreshold(Constraint):
    """Each covariance lies within ±c: the constraint of Zafar et al. (2017).

    Parameters
    ----------
    c : float, list or dict
        One number, or one for each sensitive column. With more than two groups it bounds each group's indicator.
    criterion : str
        "demographic_parity", "equal_opportunity", "predictive_equality" or "equalized_odds".
    score : str
        "margin", "probability" or "decision".
    columns, intersect, spline
        As for every `Constraint`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> zafar = elc.CovarianceThreshold(0.01)
    >>> result = elc.Problem(elc.german_credit(), "credit", sensitive_features="age", constraints=zafar).solve()
    >>> round(result.constraints[0].statistic, 6)
    0.01
    """

    c: float | Sequence[float] | Mapping[str, float]
    criterion: str = "demographic_parity"
    score: str = "margin"
    level_is_covariance: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_mutable_level:
            return
        given: Any = self.c
        if hasattr(given, "keys"):
            given = {str(name): limit for name, limit in given.items()}
        else:
            given = np.asarray(given, dtype=object).tolist()
        object.__setattr__(self, "c", given)
        limits = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
        for limit in limits:
            check_number("c", limit, 0, np.inf)
            if self.score == "decision" and limit == 0:
                raise InputError("c=0 asks for exactly equal rates, which whole decisions rarely allow. Raise c.")

    @property
    def method_name(self) -> str:
        return "zafar"

    def limits(self, moments: list[Moment]) -> Array:
        sources = [source for moment in moments for source in moment.sources]
        columns = list(dict.fromkeys(sources))
        if not isinstance(self.c, Sequence | Mapping):
            return np.full(len(sources), float(self.c))
        by_column = self.c if isinstance(self.c, Mapping) else dict(zip(columns, self.c, strict=False))
        if len(self.c) != len(columns) or set(by_column) != set(columns):
            raise InputError(f"c must be one number, or one for each of {listing(columns)}, not {self.c!r}.")
        return np.array([by_column[source] for source in sources], dtype=float)

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        limits = self.limits(moments)
        return Box(moments, score, -limits, limits).reduced()

    def check(self, observed: Observation) -> Check:
        limits, found = self.limits(observed.moments), np.abs(observed.covariance)
        noise = TOLERANCE * column_spreads(observed.moments) * (observed.unit if observed.score == MARGIN else 1)
        excess = (found - limits) / (limits if observed.is_calibrated else noise).clip(min=1e-300)
        k = np.argmax(excess)
        if observed.is_calibrated:
            return Check("|covariance|", found[k], limits[k], excess[k] <= 0, 1 + excess[k] >= observed.near)
        return Check("|covariance|", found[k], limits[k], excess[k] <= 1, excess[k] >= -10)
