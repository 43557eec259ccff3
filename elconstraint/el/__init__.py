"""Empirical likelihood for a mean. Nothing here knows of fairness."""

from .dual import Sample, pseudo_log, solve_multiplier
from .posterior import Posterior
from .reference import chi2_bound, chi2_p_value
from .region import confidence_limit, extreme_weights
from .test import ELTest

__all__ = [
    "ELTest",
    "Posterior",
    "Sample",
    "chi2_bound",
    "chi2_p_value",
    "confidence_limit",
    "extreme_weights",
    "pseudo_log",
    "solve_multiplier",
]
