"""Groups that are known only as probabilities, such as race estimated from surname and address."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..base.blocks import Array
from ..base.errors import InputError
from .table import Table

ROUNDING = 0.031  # six probabilities written to two places can miss 1 by 0.03


class Proxy:
    """Each row's probability of belonging to each group, to pass as `sensitive_features`.

    Parameters
    ----------
    probabilities : DataFrame, dict, Series or array
        A column for each group, with rows that sum to 1. A single column is the probability of one group, and
        everyone else is the other. The group of a row that is blank throughout is unknown.
    name : str, default "proxy"
        What the groups are of, such as "race".

    Examples
    --------
    >>> race = Proxy({"a": [0.9, 0.2, 0.5], "b": [0.1, 0.8, 0.5]}, name="race")
    >>> race.take([0, 2])
    Proxy('race', 2 rows)
    """

    def __init__(self, probabilities: pd.DataFrame | dict[str, ArrayLike] | ArrayLike, name: str = "proxy") -> None:
        self.probabilities: Any = probabilities
        self.name = name
        if not isinstance(probabilities, dict) and not hasattr(probabilities, "shape"):
            self.probabilities = Table(probabilities, "sensitive_features").data

    def take(self, positions: ArrayLike) -> "Proxy":
        """Select rows.

        Parameters
        ----------
        positions : array of int
            The rows' positions.
        """
        given, at = self.probabilities, np.asarray(positions)
        if isinstance(given, dict):
            return Proxy({group: np.asarray(column)[at] for group, column in given.items()}, self.name)
        return Proxy(getattr(given, "iloc", given)[at], self.name)

    # With these three, scikit-learn's cross-validation cuts a Proxy as it does an array.
    def __len__(self) -> int:
        given = self.probabilities
        return len(next(iter(given.values()), ()) if isinstance(given, dict) else given)

    @property
    def shape(self) -> tuple[int]:
        """The number of rows."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> "Proxy":
        return self.take(np.arange(len(self))[rows])

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise InputError("A Proxy is no array of values. It can only be given, on its own, as sensitive_features.")

    def __repr__(self) -> str:
        return f"Proxy({self.name!r}, {len(self):,} rows)"


def proxy_groups(header: Table, name: str) -> tuple[str, ...]:
    names = header.names if header.named else [str(j) for j in range(len(header.names))]
    if len(names) > 1:
        return tuple(names)
    if not names:
        raise InputError("A Proxy needs a column of probabilities for each group.")
    only = names[0] if header.named else name
    return f"not {only}", only


def read_probabilities(table: Table, groups: Sequence[str]) -> Array:
    """Groups × rows, each row summing to exactly 1, or to 0 where its group is unknown."""
    names = list(groups) if table.named and len(table.names) > 1 else table.names
    table.require(names)
    values = np.array([table.numbers(name) for name in names])
    blank = np.isnan(values).all(axis=0)
    for name, column in zip(names, values, strict=True):
        table.refuse(name, np.isnan(column) & ~blank, "a missing probability", "Write 0, or empty the whole row.")
        table.refuse(name, (column < 0) | (column > 1 + 1e-6), "a value outside 0 to 1", "Divide percentages by 100.")
    values = np.concatenate([1 - values.clip(max=1), values]) if len(names) == 1 else values
    sums = values.sum(axis=0)
    advice = "Give a column for every group, with one for all others if need be."
    table.refuse(table.role, np.abs(sums - 1) > ROUNDING, "probabilities that do not sum to 1", advice)
    return np.where(blank, 0.0, values / sums)
