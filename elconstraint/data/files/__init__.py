"""Tables in files, as people save them."""

from .source import TableFile
from .spellings import merge_spellings

__all__ = ["TableFile", "merge_spellings"]
