"""Tables and paragraphs for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 110


def table_lines(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Line the cells up in columns. The first `left` columns hold words, and the others figures."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])]).rstrip()
        for row in cells
    ]


def paragraphs(texts: Iterable[str], bullet: str = "") -> list[str]:
    """Wrap each text, its later lines indented past the `bullet`."""
    return [
        textwrap.fill(text, WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False)
        for text in texts
    ]
