"""Self-contained HTML reports, for a reader who will not run the code."""

from .audit import audit_page
from .comparison import comparison_page
from .result import result_page

__all__ = ["audit_page", "comparison_page", "result_page"]
