"""What an audit averages in each group, and which of those averages each criterion holds equal."""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..fairness.criteria import CRITERIA, Rate
from ..fairness.rates import ALL_RATES
from .blocks import AuditRows


class Share(NamedTuple):
    """A rate of decisions or outcomes, among the rows that have what it needs."""

    rate: Rate

    @property
    def words(self) -> str:
        return self.rate.words

    def among(self, rows: AuditRows) -> Array:
        among = self.rate.among(rows.y, rows.decision)
        return among if self.rate.of == "decision" else among & ~np.isnan(rows.y)

    def quantity(self, rows: AuditRows) -> Array:
        return self.rate.quantity(rows.y, rows.decision)


class Mean(NamedTuple):
    """The mean score, or the mean amount by which the outcome exceeds it."""

    words: str
    of_error: bool

    def among(self, rows: AuditRows) -> Array:
        return ~np.isnan(rows.y) if self.of_error else np.ones(len(rows.y), bool)

    def quantity(self, rows: AuditRows) -> Array:
        return np.nan_to_num(rows.y - rows.score) if self.of_error else np.asarray(rows.score)


Measure = Share | Mean

SELECTION, SCORE, BIAS = "selection_rate", "mean_score", "outcome_minus_score"
SHARES = {name: Share(rate) for name, rate in ALL_RATES.items()}
MEANS = {SCORE: Mean("mean score", False), BIAS: Mean("mean of outcome minus score", True)}
MEASURES: dict[str, Measure] = {**SHARES, **MEANS}

DECISION_CRITERIA = {name: criterion.rates for name, criterion in CRITERIA.items()}
SCORE_CRITERIA: dict[str, tuple[str, ...]] = {"demographic_parity": (SCORE,), "error_parity": (BIAS,)}
# If outcomes are known more often after one decision than after the other, the known rows distort these.
MIX_DECISIONS = ("true_positive_rate", "false_positive_rate", "accuracy")
