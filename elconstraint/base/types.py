"""The types of users' inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias


class Shaped(Protocol):
    """An array, a sparse matrix, or a series or table of pandas, Polars, Arrow or Dask."""

    @property
    def shape(self) -> Any: ...


TableLike: TypeAlias = Shaped | Sequence[Any] | Mapping[Any, Any]  # a value, or a row of them, for each row
Names: TypeAlias = str | int | Iterable[str | int]  # of columns
