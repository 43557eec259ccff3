"""The words and codes that stand for a missing value."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError, unknown

MISSING = "(missing)"
MISSING_WORDS = frozenset({"", "?", ".", "na", "n/a", "nan", "null", "#n/a", "<na>", MISSING})
EVERY_COLUMN = "*"

MissingValues: TypeAlias = str | float | Iterable[str | float]
Missing: TypeAlias = MissingValues | Mapping[str, MissingValues] | None  # as users give it
MissingByColumn: TypeAlias = dict[str, list[str]]  # as it is saved


def missing_by_column(*declared: Missing) -> MissingByColumn:
    """One or more values of `missing=`, together in one form."""
    found: MissingByColumn = {}
    for each in declared:
        by_column = {} if each is None else each if isinstance(each, Mapping) else {EVERY_COLUMN: each}
        for name, given in by_column.items():
            for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
                if not isinstance(value, str | Real | None):
                    raise InputError(Argument("missing"), f" takes words and numbers, not {value!r}.")
                if value is not None and str(value) not in found.setdefault(str(name), []):
                    found[str(name)].append(str(value))
    return found


def check_missing_columns(missing: Missing, names: Collection[str]) -> None:
    for name in missing_by_column(missing):
        if name != EVERY_COLUMN and name not in names:
            raise InputError(*unknown("column", name, names).parts, " It is named under ", Argument("missing"), ".")


def declared_for(missing: MissingByColumn, name: str) -> list[str]:
    return [*missing.get(EVERY_COLUMN, ()), *missing.get(name, ())]


def is_declared(values: Sequence[Any] | Array, declared: Sequence[str]) -> Array:
    """Which values are among the declared ones. A code matches as a number, and a word in any case."""
    keys = set(map(_key, declared))
    if not isinstance(values, np.ndarray):
        return np.array([_key(str(value)) in keys for value in values], dtype=bool)
    codes = np.array([key for key in keys if isinstance(key, float)])
    with np.errstate(over="ignore"):  # in single precision, 999999999 was rounded when it was stored
        return np.isin(values, codes.astype(values.dtype) if values.dtype.kind == "f" else codes)


def fold(text: str) -> str:
    """What is left when case, outer spaces and the way accents are encoded do not count."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _key(text: str) -> str | float:
    try:
        return fold(text) if "_" in text else float(text)  # Python would read the code 2_1 as 21
    except ValueError:
        return fold(text)
