"""Tables in files, as people save them."""

from .source import Source
from .spellings import merge_spellings

__all__ = ["Source", "merge_spellings"]
