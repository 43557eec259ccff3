"""The answer, its summary and its file."""

from .record import Evidence, Result

__all__ = ["Evidence", "Result"]
