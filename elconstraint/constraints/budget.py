"""The least covariance that a given loss pays for."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..base.errors import InputError, check_number
from .base import Constraint


@dataclass(frozen=True, repr=False)
class LossBudget(Constraint):
    """Zafar's other form: the least covariance at a loss within a factor 1 + `gamma` of the best.

    With several columns, the largest covariance per standard deviation of its column is made least.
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
