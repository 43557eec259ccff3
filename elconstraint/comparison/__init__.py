"""What each constraint, at each level, costs and buys on held-out rows."""

from .record import Comparison
from .run import compare

__all__ = ["Comparison", "compare"]
