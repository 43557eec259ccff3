"""`--scheduler`"""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError


def cluster(args: Namespace) -> AbstractContextManager[Any]:
    """While it lasts, Dask computes on the scheduler's workers."""
    if getattr(args, "scheduler", None) is None:
        return nullcontext()
    if args.command != "compare" and not Path(args.data).is_dir():
        raise InputError(f"--scheduler is for a folder of Parquet files, and {args.data} is no folder.")
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: pip install 'elconstraint[dask]'")
    from distributed import Client

    try:
        return Client(args.scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the scheduler {args.scheduler!r}: {error}") from None
