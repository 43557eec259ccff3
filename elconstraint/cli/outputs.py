"""The files that a command writes: all of them once it has ended well, or none."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path

from ..base.atomic import replacing
from ..base.errors import InputError

INPUTS = ("data", "test", "model")
OUTPUTS = ("out", "report", "plot")


@contextmanager
def staged(args: Namespace) -> Iterator[Namespace]:
    """`args` with a scratch path for each output. A path that will not do is refused before the work."""
    inputs = [path for option in INPUTS if (path := getattr(args, option, None))]
    outputs = {option: Path(path) for option in OUTPUTS if (path := getattr(args, option, None)) is not None}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InputError(f"{' and '.join(f'--{option}' for option in outputs)} name the same file.")
    for option, path in outputs.items():
        if str(path) == "-":
            raise InputError(f"--{option} needs a file. The result goes to standard output without it.")
        if any(_overwrites(path, each) for each in inputs):
            raise InputError(f"--{option} {path} would overwrite or change an input. Choose another path.")
    with ExitStack() as stack:
        if outputs:  # printing comes last, so that a closed pipe cannot cost the files
            printed = io.StringIO()
            stack.callback(lambda: print(printed.getvalue(), end="", flush=True))
            stack.enter_context(redirect_stdout(printed))
        scratch = {option: stack.enter_context(replacing(path)) for option, path in outputs.items()}
        yield Namespace(**vars(args) | scratch)


def _overwrites(output: Path, source: str) -> bool:
    with suppress(OSError):  # one of the two does not exist
        read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        places = [output.resolve(), *output.resolve().parents]
        return any(place.exists() and os.path.samestat(read, place.stat()) for place in places)
    return False
