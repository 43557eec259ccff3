"""The least covariance that a given loss pays for."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..base.errors import InputError, check_number
from .base import Constraint


@dataclass(frozen=True, repr=False)
class LossBudget(Constraint):
    """The least covariance at a loss within a factor 1 + γ of the best: Zafar et al.'s other form.

    With several columns, the largest covariance per standard deviation of its column is made least.

    Parameters
    ----------
    gamma : float
        The share by which the loss may rise.
    criterion : str
        "demographic_parity", "equal_opportunity", "predictive_equality" or "equalized_odds".
    score : str
        "margin" or "probability".
    columns, intersect, spline
        As for every `Constraint`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> budget = elc.LossBudget(0.01)
    >>> elc.Problem(elc.german_credit(), "credit", sensitive_features="age", constraints=budget).solve().ok
    True
    """

    gamma: float
    criterion: str = "demographic_parity"
    score: str = "margin"
    procedure: ClassVar[str] = "budget"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("gamma", self.gamma, 0, np.inf)
        if self.score == "decision":
            raise InputError("LossBudget needs a loss that moves smoothly with the score. Use 'probability'.")
