"""Results go to standard output, and all else to standard error."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from threading import Event, Thread
from typing import Any


class Exit(IntEnum):
    """1 is left to Python, so that a crash never passes for a finding."""

    OK = 0
    BAD_INPUT = 2
    FAILED_SOLVE = 3
    DISPARITY = 4
    INTERRUPTED = 130
    CLOSED_PIPE = 141


# The library's messages name its arguments, which here are options.
AS_OPTIONS = {
    r"(?<=') (of|in) (X|y|y_pred|y_score|sensitive_features|sample_weight|strata|clusters)\b": "",
    r"`(categorical|continuous)`": r"--\1",
    r"drop=\[(.*?)\] \(on the command line, --drop\)": r"--drop \1",
    r"\b(score|solver)='(\w+)'(?=\.)": r"--\1 \2",
    r"cut them into decisions": r"\g<0> with --cutoff",
    r"^X (?=has|lacks)": "The table ",
}


def tell(kind: str, message: object) -> None:
    text = str(message)
    for pattern, option in AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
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
