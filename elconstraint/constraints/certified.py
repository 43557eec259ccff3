"""A bound that is proved on rows set aside."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ..base.errors import check_number
from .base import Constraint


@dataclass(frozen=True, repr=False)
class CertifiedGap(Constraint):
    """The most accurate model whose gap between any two groups is shown to be under `max_gap` on new data.

    The chance of certifying a model whose true gap is larger is at most `alpha`. A share `holdout` of the
    rows, drawn with `seed`, is kept from fitting and used for the proof alone.
    """

    max_gap: float
    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "decision"
    _: KW_ONLY
    holdout: float = 0.5
    seed: int = 0
    procedure: ClassVar[str] = "certify"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("max_gap", self.max_gap, 0, np.inf if self.score == "margin" else 1, strict=True)
        check_number("alpha", self.alpha, 0, 0.5, strict=True)
        check_number("holdout", self.holdout, 0, 1, strict=True)
        check_number("seed", self.seed, 0, 2**32)
