"""Names for the groups in a column, and how values are matched to them."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..base.blocks import Array
from .table import MISSING_WORDS, Factor

MISSING = "(missing)"


def level_name(value: Any) -> str:
    """1 and 1.0 share a name, because one missing value turns a column of integers into floats."""
    if value is None:
        return MISSING
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def name_levels(tally: dict[Any, float]) -> dict[str, float]:
    """A tally by name, in an order that the order of the rows does not change: numbers, text, missing."""
    named: dict[str, float] = {}
    for value in sorted(tally, key=_sort_key):
        name = level_name(value)
        named[name] = named.get(name, 0) + tally[value]
    return named


def _sort_key(value: Any) -> tuple[int, float, str]:
    if isinstance(value, int | float):
        return 0, value, ""
    return 1 + (value is None), 0, str(value)


def count_missing(tally: dict[str, float]) -> int:
    return round(sum(rows for name, rows in tally.items() if _loose(name) == MISSING))


def match_levels(values: Iterable[Any], known: Sequence[str]) -> list[int]:
    """Each value's position in `known`, or −1.

    A value with no exact match takes the one level that differs only in case, spaces or the spelling
    of a number, so that `01` in one file and `1` in another do not drift apart.
    """
    exact = {name: position for position, name in enumerate(known)}
    names = [level_name(value) for value in values]
    loose: dict[str, int] = {}
    if any(name not in exact for name in names):
        for name, position in exact.items():
            loose[_loose(name)] = -1 if _loose(name) in loose else position
    return [exact[name] if name in exact else loose.get(_loose(name), -1) for name in names]


def encode_levels(factor: Factor, known: Sequence[str]) -> Array:
    values = [*factor.levels, None] if factor.codes.min(initial=0) < 0 else factor.levels
    return np.array(match_levels(values, known), dtype=np.int32).take(factor.codes)


def fold(text: str) -> str:
    """What is left when case, outer spaces and the way accents are encoded do not count."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _loose(name: str) -> str:
    folded = fold(name)
    if folded in MISSING_WORDS:
        return MISSING
    try:
        number = float(folded)
    except ValueError:
        return folded
    return level_name(number) if abs(number) < 2**53 else folded
