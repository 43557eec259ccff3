"""The constraints that users declare, a file for each, and the conditions that they hand to a solver."""

from ..checks import Check, Observation
from .base import Constraint
from .budget import LossBudget
from .certified import CertifiedGap, CertifiedRatio
from .conditions import Box, Likelihood
from .likelihood import EmpiricalLikelihood
from .targets import TargetGap, TargetRatio
from .threshold import CovarianceThreshold

__all__ = [
    "Box",
    "CertifiedGap",
    "CertifiedRatio",
    "Check",
    "Constraint",
    "CovarianceThreshold",
    "EmpiricalLikelihood",
    "Likelihood",
    "LossBudget",
    "Observation",
    "TargetGap",
    "TargetRatio",
]
