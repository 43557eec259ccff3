"""Tests of any model's decisions or scores against every criterion."""

from .result import Audit
from .run import audit

__all__ = ["Audit", "audit"]
