"""Results go to standard output, and all else to standard error."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from threading import Event, Thread
from typing import Any

from ..base.errors import Argument, InputError, Place


class Exit(IntEnum):
    """1 is left to Python, so that a crash never passes for a finding."""

    OK = 0
    BAD_INPUT = 2
    FAILED_SOLVE = 3
    DISPARITY = 4
    INTERRUPTED = 130
    CLOSED_PIPE = 141


QUOTE = "'"
OPTIONS = {"pos_label": "positive", "sample_weight": "weight", "sensitive_features": "sensitive", "y": "label"}


def _as_typed(part: object) -> str:
    """A part of an error's message, with options and the table in the place of Python's arguments."""
    if isinstance(part, Place):
        return "The table" if part.column is None else f"Column {part.column!r}"
    if not isinstance(part, Argument):
        return str(part)
    option = "--" + OPTIONS.get(part.name, part.name).replace("_", "-")
    if part.value is None or part.value is True:
        return option
    if not isinstance(part.value, list):
        return shlex.join([option, str(part.value)])
    names = shlex.quote(",".join(map(str, part.value)))
    return f"{option} {names if names.startswith(QUOTE) else QUOTE + names + QUOTE}"


def tell(kind: str, message: object) -> None:
    text = "".join(map(_as_typed, message.parts if isinstance(message, InputError) else [message]))
    wipe = "\r\x1b[K" * sys.stderr.isatty()  # a line of progress may be showing
    print(f"{wipe}elconstraint: {kind}: {text}", file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


@contextmanager
def progress(stage: str) -> Iterator[None]:
    """On a terminal, show the stage and a running clock."""
    if not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    done = Event()
    with tqdm(desc=stage, bar_format="{desc} [{elapsed}]", leave=False) as line:

        def tick() -> None:
            while not done.wait(0.5):
                line.refresh()

        clock = Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()
