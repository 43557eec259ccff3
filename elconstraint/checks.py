"""What a constraint is checked against: the scores that the coefficients give. No solver's word is taken."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .base.blocks import Array, Blocks
from .base.forks import cached_property
from .el import Sample, chi2_p_value
from .el.dual import Multiplier, solve_multiplier
from .fairness.moments import GroupMeans, Moment, covariances
from .fairness.scores import Decision, Score

TOLERANCE = 1e-6


@dataclass(frozen=True)
class ConstraintResult:
    """How one constraint stands at a fitted model.

    Attributes
    ----------
    name : str
        The constraint, as it is written in Python.
    measure : str
        What `statistic` and `bound` are.
    statistic, bound : float
        The two sides of the constraint.
    feasible, active : bool
        Whether it holds, and whether it does so at its bound.
    df : int
        The degrees of freedom of the EL test of zero covariance on the rows fitted.
    p_value : float
        Of that test, whatever the constraint is.
    columns : list of str
        The sensitive columns, as they were encoded.
    covariance, multiplier : ndarray
        For each of `columns`, its covariance with the score, and the test's λ.
    details : dict
        What only this kind of constraint reports.
    price : float
        The rise in `Result.objective` for each unit by which `bound` is tightened.
    """

    name: str
    measure: str
    statistic: float
    bound: float
    feasible: bool
    active: bool
    df: int
    p_value: float
    columns: list[str]
    covariance: Array
    multiplier: Array
    details: dict[str, Any] = field(default_factory=dict)
    price: float = np.nan


class Check(NamedTuple):
    """A constraint's own account of whether it holds.

    Attributes
    ----------
    measure : str
        What `statistic` and `bound` are.
    statistic, bound : float
        The two sides of the constraint.
    feasible, active : bool
        Whether it holds, and whether it does so at its bound.
    """

    measure: str
    statistic: float
    bound: float
    feasible: bool
    active: bool


@dataclass(frozen=True)
class Observation:
    """A model's scores on the rows that a constraint speaks of.

    Attributes
    ----------
    moments : list of Moment
        The sensitive columns, among each of the criterion's sets of rows.
    score : Score
        The quantity compared.
    scores : Blocks
        Its value in each row.
    unit : float
        The size of an ordinary margin.
    is_calibrated : bool
        Whether solvers meet a stand-in for this score, as they do for decisions.
    """

    moments: list[Moment]
    score: Score
    scores: Blocks[Array]
    unit: float = 1.0
    is_calibrated: bool = False

    @property
    def near(self) -> float:
        """The share of its room from which a constraint counts as active. Whole rows cannot land on a bound."""
        return 0.65 if self.is_calibrated else 1 - 5e-4

    @cached_property
    def group_means(self) -> list[GroupMeans]:
        """The mean score in each group, for each moment and each sensitive column that has groups."""
        return [each for moment in self.moments for each in moment.group_means(self.scores)]

    @cached_property
    def covariance(self) -> Array:
        """The covariance of the score with each sensitive column."""
        return covariances(self.moments, self.scores)

    @property
    def df(self) -> int:
        """The degrees of freedom of the EL test."""
        return sum(len(moment.independent) for moment in self.moments)

    @cached_property
    def test(self) -> Multiplier:
        """λ for each column, and the EL statistic of zero covariance."""
        lams, statistic = [np.zeros(len(moment.names)) for moment in self.moments], 0.0
        for lam, moment in zip(lams, self.moments, strict=True):
            if len(kept := moment.independent):
                lam[kept], part = solve_multiplier(self.sample(moment.spanning), moment.size, lam[kept])
                statistic += part
        return Multiplier(np.concatenate(lams), statistic)

    def sample(self, moment: Moment) -> Blocks[Sample]:
        """The g of `moment` for these scores."""
        return (moment.decided_sample if isinstance(self.score, Decision) else moment.sample)(self.scores)

    def report(self, name: str, check: Check, **details: Any) -> ConstraintResult:
        """Set `check` beside the EL test, for the constraint called `name`."""
        return ConstraintResult(
            name,
            check.measure,
            float(check.statistic),
            float(check.bound),
            bool(check.feasible),
            bool(check.active),
            self.df,
            chi2_p_value(self.test.statistic, self.df),
            [column for moment in self.moments for column in moment.names],
            self.covariance,
            self.test.lam,
            details,
        )
