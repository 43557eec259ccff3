"""Columns of text as numbers or categories. The work is done once for each distinct cell."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...base.blocks import Array
from ...base.errors import InputError
from ..missing import MISSING_WORDS
from ..quantities import MAX_CODES

STRAY = 0.01  # words in a smaller share of the rows, among numbers, are mistakes
THOUSANDS = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}  # for each decimal mark
WITH_UNIT = r"(-?[$€£¥] ?-?\d[\d., ]*|-?\d[\d., ]*([%$€£¥]| [a-zA-Z]+)|\([$€£¥]?\d[\d., ]*\))"


class Column:
    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self.lines = name, cells.index
        self.codes, levels = pd.factorize(cells.array)
        self.levels = pd.Series(levels).str.strip()

    def as_text(self) -> pd.Categorical:
        codes, levels = pd.factorize(self.levels.mask(self.levels == ""))
        return pd.Categorical.from_codes(codes[self.codes], levels)

    def first(self, among: Array) -> str:
        """The first cell at one of these levels, and where it is."""
        row = among[self.codes].argmax()
        return f"Column {self.name!r} has {self.levels[self.codes[row]]!r} in line {self.lines[row]}"


class NumericColumn(Column):
    """A column that may hold numbers, read under each decimal mark."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        super().__init__(name, cells)
        self.present = ~self.levels.str.lower().isin(MISSING_WORDS).to_numpy(bool)
        self.readings = {mark: _parse(self.levels.where(self.present), mark) for mark in THOUSANDS}
        self.fits = {mark: ~np.isnan(values) for mark, values in self.readings.items()}
        self.words = self.present & ~self.fits["."] & ~self.fits[","]

    def holds_numbers(self) -> bool:
        """Whether it is meant to: a stray word or a unit must not turn a quantity into categories."""
        numbers, words = self.present & ~self.words, self.words
        if not words.any():
            return True
        rows = np.bincount(self.codes)
        if rows[words].sum() <= max(1, STRAY * len(self.codes)) < rows[numbers].sum():
            return True
        amounts = (numbers | self.levels.str.fullmatch(WITH_UNIT).to_numpy(bool)).sum()
        return amounts > max(MAX_CODES, 0.8 * self.present.sum())

    def shown_marks(self) -> set[str]:
        """The decimal mark that most levels cannot be read without, if there is one."""
        point, comma = self.fits["."], self.fits[","]
        needs = {".": np.sum(point & ~comma), ",": np.sum(comma & ~point)}
        return {mark for mark, count in needs.items() if count == max(needs.values()) > 0}

    def as_numbers(self, mark: str | None, assumed: str | None) -> Array:
        """`mark` is the decimal mark where it is known. `assumed` settles 1.234, but never 1,234."""
        if self.words.any():
            raise InputError(
                f"{self.first(self.words)}, among numbers. Make such cells plain numbers or empty them, or name "
                "the column under --categorical if it holds codes."
            )
        differs = self.fits["."] & self.fits[","] & (self.readings["."] != self.readings[","])
        if mark is None and assumed:
            differs &= self.levels.str.contains(",").to_numpy(bool)
        if mark is None and differs.any():
            raise InputError(
                f"{self.first(differs)}, where the mark may be a decimal one or may separate thousands. "
                "Say which is the decimal mark, with --decimal . or --decimal ,"
            )
        mark = mark or "."
        if (misfits := self.present & ~self.fits[mark]).any():
            raise InputError(
                f"{self.first(misfits)}, but the decimal mark is taken to be {mark!r}. Correct such cells, or "
                "name the mark with --decimal."
            )
        values = self.readings[mark]
        whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
        return (values.astype(np.int64) if whole else values)[self.codes]


def read_columns(cells: pd.DataFrame, text: Collection[str], decimal: str | None, assumed: str | None) -> pd.DataFrame:
    """Each column as numbers if it holds them, unless it is named in `text`."""
    columns: dict[str, Any] = {name: (Column if name in text else NumericColumn)(name, cells[name]) for name in cells}
    numeric = {name: each for name, each in columns.items() if name not in text and each.holds_numbers()}
    marks = {name: each.shown_marks() for name, each in numeric.items()}
    for name, column in columns.items():
        if name in numeric:
            shown = marks[name] or set().union(*marks.values())
            columns[name] = column.as_numbers(decimal or (min(shown) if len(shown) == 1 else None), assumed)
        else:
            columns[name] = column.as_text()
    return pd.DataFrame(columns, cells.index, copy=False)


def _parse(levels: pd.Series, mark: str) -> Array:
    """NaN for each level that is no number under this decimal mark."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # plain numbers, as most are, need no patterns
            return _floats(levels)
    whole = rf"(\d+|[1-9]\d?\d?({THOUSANDS[mark]}\d\d\d)+)"
    number = levels.where(levels.str.fullmatch(rf"[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?", na=False))
    plain = number.str.replace(THOUSANDS[mark], "", regex=True).str.replace(mark, ".").str.replace("−", "-")
    return _floats(plain)


def _floats(levels: pd.Series) -> Array:
    return pa.array(levels).cast(pa.float64()).to_numpy(zero_copy_only=False)
