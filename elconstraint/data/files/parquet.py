"""A Parquet file as a pandas table, or a folder of them as a Dask one. Their types are taken as they are."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset

from ...base.errors import InputError, listing


def read_parquet(path: Path) -> Any:
    if not path.is_dir():
        return pd.read_parquet(path)
    if not find_spec("dask"):
        raise InputError("A folder is read through Dask: pip install 'elconstraint[dask]'")
    import dask.dataframe

    _check_alike(path)
    # Whatever its ending, no file is passed over: its rows would be missing without a word.
    return dask.dataframe.read_parquet(path, parquet_file_extension=None)


def _check_alike(folder: Path) -> None:
    """Dask goes by the first file, and would take a column that another lacks for missing values."""
    files = list(pyarrow.dataset.dataset(folder).get_fragments())
    if not files:
        raise InputError("The folder holds no Parquet files.")
    for file in files[1:]:
        if differing := set(file.physical_schema.names) ^ set(files[0].physical_schema.names):
            raise InputError(f"Only one of {files[0].path} and {file.path} has {listing(sorted(differing))}.")
