"""One optimisation problem: its losses, its sums over rows with their derivatives, and its start."""

from .description import Program, Target
from .outcome import Outcome, Request

__all__ = ["Outcome", "Program", "Request", "Target"]
