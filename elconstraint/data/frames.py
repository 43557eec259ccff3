"""Any dataframe, or one row, as a pandas table whose columns can be named."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from ..base.errors import InputError


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def as_frame(data: Any, columns: Collection[str] = ()) -> Any:
    """A pandas DataFrame for whatever has named columns. Arrays, single columns and Dask are returned as they are.

    A dict of single values is one row. So is a Series that is indexed by some of a model's `columns`.
    """
    if isinstance(data, pd.Series):
        is_row = len(columns) and data.name not in columns and any(name in data.index for name in columns)
        return pd.DataFrame([data.to_dict()]) if is_row else data
    if sparse.issparse(data):  # one kind is a dict
        return data
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame([dict(data)] if data and not any(map(np.ndim, data.values())) else dict(data))
        except ValueError as error:
            raise InputError(f"The dict is neither one row nor columns of one length: {error}.") from None
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = pd.DataFrame(data)
    elif hasattr(type(data), "collect_schema"):  # Polars
        data = from_arrow(data.lazy().collect().to_arrow())
    elif _is_arrow_table(data):
        data = from_arrow(pa.table(data))
    return without_copies(data) if isinstance(data, pd.DataFrame) else data


def from_arrow(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_exact_type)


def without_copies(frame: pd.DataFrame) -> pd.DataFrame:
    """A column that is given twice, with equal values, is one column."""
    if frame.columns.is_unique:
        return frame
    names = list(frame.columns)
    first = [names.index(name) for name in names]
    return frame.iloc[:, [j for j, at in enumerate(first) if j == at or not frame.iloc[:, j].equals(frame.iloc[:, at])]]


def is_decimal(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype)


def _exact_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Left to itself, pandas makes an object of each decimal, and floats of integers that have a gap among them."""
    exact = pa.types.is_decimal(kind) or pa.types.is_integer(kind)
    return pd.ArrowDtype(kind) if exact else None


def _is_arrow_table(data: Any) -> bool:
    """Arrow's own, or another library's that offers itself as one. A single column has neither schema nor columns."""
    has_columns = hasattr(type(data), "schema") or hasattr(type(data), "columns")
    return has_columns and hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.DataFrame)
