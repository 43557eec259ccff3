"""What a folder of Parquet files needs for as long as a command runs."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..base.errors import InputError


@contextmanager
def cluster(args: Namespace) -> Iterator[None]:
    """While it lasts, Dask computes on the workers of `--scheduler`, if that is given."""
    if "data" not in args:
        yield
        return
    # NumPy first: in a conda environment Arrow would load the system's C++ library, which is too old for cyipopt.
    import numpy  # noqa: F401
    from pyarrow import ArrowException

    with ExitStack() as stack:
        if args.scheduler is not None:
            client = stack.enter_context(_connect(args))
            stack.enter_context(client.as_current())
        try:
            yield
        except ArrowException as error:  # a folder is read lazily, so a bad file can turn up at any time
            raise InputError(f"{args.data}: {error}") from None


def _connect(args: Namespace) -> Any:
    if args.command != "compare" and not Path(args.data).is_dir():
        raise InputError(f"--scheduler is for a folder of Parquet files, and {args.data} is no folder.")
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: pip install 'elconstraint[dask]'")
    from distributed import Client

    try:
        # A default client that fails to connect stays the default, and later work would wait for it.
        return Client(args.scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the scheduler {args.scheduler!r}: {error}") from None
