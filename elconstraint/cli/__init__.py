"""The command line. Each command is a module with `run`, imported only once it is chosen."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import InputError, SolveError
from .console import Exit, tell
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            status = import_module(f".{args.command}", __name__).run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except (InputError, OSError) as error:
        tell("error", error)
        return Exit.BAD_INPUT
    except SolveError as error:
        tell("error", error)
        return Exit.FAILED_SOLVE
    except KeyboardInterrupt:
        tell("error", "Interrupted.")
        return Exit.INTERRUPTED
