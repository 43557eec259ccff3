"""The user's inputs, kept as they were given, and their division into training and test rows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import InputError
from ..data.align import is_dask
from ..data.dataset import sensitive_names
from ..data.frames import as_frame
from ..data.proxy import Proxy
from ..data.table import Table


class Inputs(NamedTuple):
    """All but `X` hold a value for each row, or name columns of `X`."""

    X: Any
    y: Any
    sensitive_features: Any
    sample_weight: Any = None
    incumbent: Any = None

    def in_memory(self) -> "Inputs":
        """With any kind of table as a DataFrame, whose rows can be taken."""
        if any(map(is_dask, self)):
            raise InputError(
                "compare needs the rows in memory, so call .compute() on them or on a sample. "
                "To spread its fits over a cluster, use joblib.parallel_config(backend='dask')."
            )
        # A table that had no index takes the others', with which it must not come to disagree.
        index = next((each.index for each in self if isinstance(each, pd.Series | pd.DataFrame)), None)
        X = self.X if isinstance(self.X, pd.DataFrame) else as_frame(self.X)
        if X is not self.X and index is not None and len(X) == len(index):
            X = X.set_axis(index)
        return self._replace(X=X)

    def names(self) -> list[Any]:
        """Which columns of `X` are each of the other inputs. None where none is."""
        label, _, *rest = (value if isinstance(value, str) else None for value in self[1:])
        return [label, sensitive_names(self.X, self.sensitive_features) or None, *rest]

    def by_value(self, sensitive: list[str]) -> dict[str, Any]:
        """The inputs with values in the place of names, and the sensitive columns under the names `sensitive`."""
        inputs, table = self._asdict(), Table(self.X, "X")
        for role, names in zip(self._fields[1:], self.names(), strict=True):
            if names:
                inputs[role] = _columns(table, [names] if isinstance(names, str) else names)
        if isinstance(self.sensitive_features, Proxy):
            return inputs
        given = Table(inputs["sensitive_features"], "sensitive_features")
        if not given.named and len(given.names) == len(sensitive):
            given.renamed(sensitive)
        return inputs | {"sensitive_features": _columns(given, sensitive)}

    def take(self, positions: Array) -> "Inputs":
        names = [None, *self.names()]
        return Inputs(*(name or _take(value, positions) for name, value in zip(names, self, strict=True)))

    def like(self, test: Any) -> "Inputs":
        """Other rows, given as a tuple in this order. Columns that are named here need not be named again."""
        given = test if isinstance(test, tuple) else (test,)
        order = f"({', '.join(self._fields)})"
        if not 1 <= len(given) <= len(self):
            raise InputError(f"Test rows are a table, or a tuple {order}.")
        rows = Inputs(*given, *self.names()[len(given) - 1 :]).in_memory()
        for place, (role, ours, theirs) in enumerate(zip(self._fields, self, rows, strict=True)):
            if ours is not None and theirs is None and (role != "sample_weight" or len(given) <= place):
                raise InputError(f"The test rows lack {role}. Give them as a tuple {order}, as far as needed.")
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


def several(given: Any) -> list[Any]:
    """None, one value or many, as a list."""
    if given is None:
        return []
    if isinstance(given, np.ndarray):
        return np.atleast_1d(given).tolist()
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _take(data: Any, positions: Array) -> Any:
    if data is None:
        return None
    if sparse.issparse(data):
        return sparse.csr_array(data)[positions]
    if isinstance(data, dict):  # a dict has no index to disagree with the other inputs'
        return {name: _take(column, positions) for name, column in data.items()}
    if hasattr(type(data), "collect_schema"):  # Polars, perhaps lazy
        return data.lazy().collect()[positions]
    if isinstance(data, np.ndarray) or not hasattr(data, "take"):
        return data[positions] if hasattr(data, "shape") else [data[row] for row in positions.tolist()]
    return data.take(positions)  # pandas, Arrow and Proxy


def _columns(table: Table, names: list[str]) -> Any:
    """A dict where the input had no index, so that it gains none to disagree with the others'."""
    table.require(names)
    chosen = [table.names.index(name) for name in names]
    part = table.data[:, chosen] if table.is_matrix else table.data.iloc[:, chosen]
    frame = pd.DataFrame(part.toarray() if sparse.issparse(part) else part).set_axis(names, axis=1)
    return frame if table.index is not None else dict(frame.items())
