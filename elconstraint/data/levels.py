"""Names for the groups in a column, and how values are matched to them."""

import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import DataWarning, listing
from .missing import MISSING as MISSING
from .missing import MISSING_WORDS
from .missing import fold as fold
from .table import Factor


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
    return 1 + (value is None or value == MISSING), 0, str(value)


def count_missing(tally: dict[str, float]) -> int:
    return round(sum(rows for name, rows in tally.items() if _spelling(name) == MISSING))


def merge_spellings(name: str, tally: dict[Any, float]) -> dict[Any, float]:
    """A tally with `Male` and `male ` as one level, in the commoner spelling, and `?` and `NA` under None."""
    merged = {level: rows for level, rows in tally.items() if not isinstance(level, str)}
    usual: dict[str, str | None] = {MISSING: None}
    respelt = {}
    for level in sorted(tally.keys() - merged.keys(), key=lambda level: (-tally[level], level)):
        chosen = usual.setdefault(_spelling(level), level.strip())
        merged[chosen] = merged.get(chosen, 0) + tally[level]
        if chosen not in (None, level.strip()):
            respelt[level.strip()] = chosen
    if respelt:
        message = f"Column {name!r}: read {listing(respelt)} as {listing(respelt.values())}."
        warnings.warn(message, DataWarning, stacklevel=1)
    return merged


def match_levels(values: Iterable[Any], known: Sequence[str]) -> list[int]:
    """Each value's position in `known`, or −1.

    A value with no exact match takes the one level that differs only in case, spaces or a final full stop, or else
    in the spelling of a number, so that `01` in one file and `1` in another do not drift apart.
    """
    exact = {name: position for position, name in enumerate(known)}
    names = [level_name(value) for value in values]
    found = [exact.get(name, -1) for name in names]
    for key in (_spelling, _loose):
        if -1 in found:
            alike: dict[str, int] = {}
            for name, position in exact.items():
                alike[key(name)] = -1 if key(name) in alike else position
            found = [alike.get(key(name), -1) if at < 0 else at for name, at in zip(names, found, strict=True)]
    return found


def encode_levels(factor: Factor, known: Sequence[str]) -> Array:
    values = [*factor.levels, None] if factor.codes.min(initial=0) < 0 else factor.levels
    return np.array(match_levels(values, known), dtype=np.int32).take(factor.codes)


@lru_cache(maxsize=4096)
def _spelling(name: str) -> str:
    folded = fold(name)
    return MISSING if folded in MISSING_WORDS else " ".join(folded.removesuffix(".").split())


def _loose(name: str) -> str:
    spelling = _spelling(name)
    try:
        number = float(spelling)
    except ValueError:
        return spelling
    return level_name(number) if abs(number) < 2**53 and "_" not in spelling else spelling
