"""Tables in files, as people save them."""

from .dates import refuse_dates
from .source import Source
from .spellings import merge_spellings

__all__ = ["Source", "merge_spellings", "refuse_dates"]
