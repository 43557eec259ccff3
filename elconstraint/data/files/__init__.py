"""Tables in files, as people save them."""

from .source import TableFile, as_written

__all__ = ["TableFile", "as_written"]
