"""Tests of any classifier's predictions against every criterion."""

from .record import Audit
from .run import audit

__all__ = ["Audit", "audit"]
