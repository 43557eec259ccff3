"""The command line. Each command is a module with `run`, imported only once it is chosen."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import import_module

from ..base.errors import InputError, SolveError
from .cluster import cluster
from .console import Exit, tell
from .outputs import staged
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    args = build_parser().parse_args(argv)
    try:
        with _plain_warnings(), _tidy_termination(), staged(args) as args, cluster(args):
            status = import_module(f".{args.command}", __name__).run(args)
            sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except (InputError, OSError) as error:
        path = getattr(error, "filename", None)
        tell("error", f"{path}: {getattr(error, 'strerror', '')}." if path else error)
        return Exit.BAD_INPUT
    except SolveError as error:
        tell("error", error)
        return Exit.FAILED_SOLVE
    except KeyboardInterrupt:
        tell("error", "Interrupted.")
        return Exit.INTERRUPTED


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each warning once, as a line without its place in the code."""
    tell_once = cache(partial(tell, "warning"))
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: tell_once(str(message))
        yield


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C, so that scratch files are cleared away."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield
