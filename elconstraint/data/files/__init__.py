"""Tables in files, as people save them."""

from .source import TableFile, as_written
from .spellings import merge_spellings

__all__ = ["TableFile", "as_written", "merge_spellings"]
