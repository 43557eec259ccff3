"""Formats that record their columns' types: Parquet, Stata, SAS and ARFF. A folder of Parquet files goes to Dask."""

import struct
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from ...base.errors import InputError, listing
from ..frames import from_arrow
from ..quantities import Amounts

SAS_ZERO = 16.0**-65  # what pandas makes of a 0 in a transport file


def _parquet(path: Path, encoding: str) -> pd.DataFrame:
    return from_arrow(pa.parquet.read_table(path, partitioning=None))


def _stata(path: Path, encoding: str) -> pd.DataFrame:
    return pd.read_stata(path)


def _sas(path: Path, encoding: str) -> pd.DataFrame:
    return pd.read_sas(path, encoding=encoding).replace(SAS_ZERO, 0.0)


def _arff(path: Path, encoding: str) -> pd.DataFrame:
    from scipy.io import arff

    with path.open(encoding=encoding) as file:
        table = pd.DataFrame(arff.loadarff(file)[0])
    return table.apply(lambda cells: cells.str.decode("ascii").replace("?", None) if cells.dtype == object else cells)


FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], ("Parquet", _parquet)),
    ".dta": ("Stata", _stata),
    **dict.fromkeys([".sas7bdat", ".xpt"], ("SAS", _sas)),
    ".arff": ("ARFF", _arff),
}


def read_typed(path: Path, encoding: str) -> pd.DataFrame:
    kind, read = FORMATS[path.suffix.lower()]
    try:
        return read(path, encoding)
    except (UnicodeDecodeError, FileNotFoundError):
        raise
    except (ValueError, LookupError, TypeError, RuntimeError, StopIteration, struct.error) as error:
        raise InputError(f"It cannot be read as {kind}. {' '.join(str(error).split()) or 'It is cut off.'}") from None


def read_folder(path: Path) -> tuple[Any, list[str]]:
    """A Dask table, and which of its columns are keys in the folders' names that spell numbers. Keys come as text."""
    if not find_spec("dask"):
        raise InputError("A folder is read through Dask: pip install 'elconstraint[dask]'")
    import dask.dataframe

    dataset = pa.dataset.dataset(path, partitioning="hive")
    files = list(dataset.get_fragments())
    _check_alike(files)
    keys = [name for name in dataset.schema.names if name not in files[0].physical_schema.names]
    as_text = {"flavor": "hive", "schema": pa.schema([(key, pa.string()) for key in keys])}
    table = dask.dataframe.read_parquet(
        path,
        parquet_file_extension=None,  # whatever its ending, no file is passed over: its rows would be lost in silence
        dataset={"partitioning": as_text} if keys else {},
        dtype_backend="numpy_nullable",  # keeps long integers whole where one is missing
    )
    found = [pa.dataset.get_partition_keys(file.partition_expression) for file in files]
    return table, [key for key in keys if _are_numbers([each.get(key) for each in found])]


def _are_numbers(keys: Collection[Any]) -> bool:
    amounts = Amounts([key for key in keys if key is not None])
    return amounts.units == [""] and bool(np.isfinite(amounts.readings["."]).all())


def _check_alike(files: list[Any]) -> None:
    """Dask goes by the first file, and would take a column that another lacks for missing values."""
    if not files:
        raise InputError("The folder holds no Parquet files.")
    for file in files[1:]:
        if differing := set(file.physical_schema.names) ^ set(files[0].physical_schema.names):
            raise InputError(f"Only one of {files[0].path} and {file.path} has {listing(sorted(differing))}.")
