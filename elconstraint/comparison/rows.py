"""The user's inputs, kept as they were given, and their division into training and test rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import InputError
from ..data.align import is_dask
from ..data.dataset import sensitive_names


class Inputs(NamedTuple):
    """All but `X` hold a value for each row, or name columns of `X`."""

    X: Any
    y: Any
    sensitive_features: Any
    sample_weight: Any = None

    def in_memory(self) -> "Inputs":
        if any(map(is_dask, self)):
            raise InputError(
                "compare needs the rows in memory, so call .compute() on them or on a sample. "
                "To spread its fits over a cluster, use joblib.parallel_config(backend='dask')."
            )
        return self

    def names(self) -> list[Any]:
        """Which columns of `X` are the label, the sensitive features and the weights. None where none is."""
        label, weight = (value if isinstance(value, str) else None for value in (self.y, self.sample_weight))
        return [label, sensitive_names(self.X, self.sensitive_features) or None, weight]

    def take(self, positions: Array) -> "Inputs":
        names = [None, *self.names()]
        return Inputs(*(name or _take(value, positions) for name, value in zip(names, self, strict=True)))

    def like(self, test: Any) -> "Inputs":
        """Other rows, given as a tuple in this order. Columns that are named here need not be named again."""
        given = test if isinstance(test, tuple) else (test,)
        if not 1 <= len(given) <= len(self):
            raise InputError("Test rows are a table, or a tuple (X, y, sensitive_features, sample_weight).")
        rows = Inputs(*given, *self.names()[len(given) - 1 :]).in_memory()
        for role, ours, theirs in zip(self._fields, self, rows, strict=True):
            if ours is not None and theirs is None and (role != "sample_weight" or len(given) < len(self)):
                raise InputError(
                    f"The test rows lack {role}. Give them as a tuple (X, y, sensitive_features, sample_weight), "
                    "as far as needed."
                )
        return rows


class Split(NamedTuple):
    """Positions among the rows given."""

    train: Array
    test: Array


def draw_splits(rows: int, classes: Array | None, test_size: float, repeats: int, seed: int) -> list[Split]:
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

    kind = ShuffleSplit if classes is None else StratifiedShuffleSplit
    try:
        drawn = list(kind(repeats, test_size=test_size, random_state=seed).split(np.empty(rows), classes))
    except ValueError as error:
        raise InputError(f"{rows:,} rows cannot be split with test_size={test_size:g}. {error}") from None
    return [Split(np.sort(train), np.sort(test)) for train, test in drawn]


def _take(data: Any, positions: Array) -> Any:
    if data is None:
        return None
    if sparse.issparse(data):
        return sparse.csr_array(data)[positions]
    if isinstance(data, dict):  # a dict has no index to disagree with the other inputs'
        return {name: _take(column, positions) for name, column in data.items()}
    if isinstance(data, np.ndarray) or not hasattr(data, "take"):
        return data[positions] if hasattr(data, "shape") else [data[row] for row in positions.tolist()]
    return data.take(positions)  # pandas and Arrow
