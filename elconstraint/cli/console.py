"""Results go to standard output, and all else to standard error."""

import csv
import io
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


OPTIONS = {
    "pos_label": "positive",
    "sample_weight": "weight",
    "sensitive_features": "sensitive",
    "y": "label",
    "top": "reasons",
}


def _as_typed(part: object) -> str:
    """A part of an error's message, with options and the table in the place of Python's arguments."""
    if isinstance(part, Place):
        return "The table" if part.column is None else f"Column {part.column!r}"
    if not isinstance(part, Argument):
        return str(part)
    option = "--" + OPTIONS.get(part.name, part.name).replace("_", "-")
    if part.value is None or part.value is True:
        return option
    if isinstance(part.value, dict):
        return " ".join(_with_list(option, values, f"{name}=") for name, values in part.value.items())
    if isinstance(part.value, list):
        return _with_list(option, part.value)
    return shlex.join([option, str(part.value)])


def _with_list(option: str, values: Any, prefix: str = "") -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values if isinstance(values, list) else [values])
    text = prefix + line.getvalue()
    quoted = shlex.quote(text)
    return option + ("=" if text.startswith("-") else " ") + (quoted if quoted.startswith("'") else f"'{quoted}'")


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
