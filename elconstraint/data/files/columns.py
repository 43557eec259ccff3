"""Cells of text as numbers, where they are plain ones.

What a column means is decided in `data.quantities`, as for any table. A file adds only its decimal mark.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...base.blocks import Array
from ...base.errors import InputError
from ..missing import MISSING, MissingByColumn, declared_for, is_declared
from ..quantities import Amounts, advice_on_words, find_notation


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
    """A column that may hold a quantity."""

    def __init__(self, name: str, cells: pd.Series, declared: list[str]) -> None:
        super().__init__(name, cells)
        self.written = self.levels
        if declared:
            words = self.levels[~self.levels.str.fullmatch(r"-?[\d.]+")]  # `Table` sees to the codes
            self.levels = self.levels.mask(self.levels.isin(words[is_declared(words.tolist(), declared)]), MISSING)
        self.amounts = Amounts(pa.table({name: self.levels})[name].combine_chunks())
        self.unit = self.amounts.usual_unit()
        self.is_plain = not self.unit and not self.amounts.words.any() and not self.amounts.in_other_unit("").any()

    def holds_quantity(self) -> bool:
        if self.is_plain or find_notation(self._tally()):
            return True
        self.levels = self.written
        return False

    def read(self, mark: str, assumed: str | None) -> Array | pd.Categorical:
        """`mark` is the decimal mark where it is known. `assumed` settles 1.234, but never 1,234."""
        if (words := self.amounts.words).any():
            raise InputError(f"{self.first(words)}, among numbers. ", *advice_on_words(self.levels.tolist(), words))
        doubtful = self.amounts.in_doubt()
        unsettled = self.amounts.unsettled(self.unit) if assumed else doubtful
        if not mark and unsettled.any():
            raise InputError(
                f"{self.first(unsettled)}, where the mark may be a decimal one or may separate thousands. "
                "Say which is the decimal mark, with --decimal . or --decimal ,"
            )
        mark = mark or "."
        values = self.amounts.readings[mark]
        if (misfits := self.amounts.numbers & np.isnan(values)).any():
            raise InputError(
                f"{self.first(misfits)}, but the decimal mark is taken to be {mark!r}. Correct such cells, or "
                "name the mark with --decimal."
            )
        if self.is_plain:
            whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
            return (values.astype(np.int64) if whole else values)[self.codes]
        # The unit stays, for the model to keep. 1,234 becomes 1234 or 1,2340, which need no word on the mark.
        settled = self.levels[doubtful].str.replace(rf"(\d[{mark}]\d\d\d)", r"\g<1>0", regex=True)
        self.levels = self.levels.mask(doubtful, settled.str.replace(rf"(\d)[^\d{mark}](\d)", r"\1\2", regex=True))
        return self.as_text()

    def _tally(self) -> dict[Any, float]:
        tally: dict[Any, float] = {}
        for level, rows in zip(self.levels.tolist(), np.bincount(self.codes).tolist(), strict=True):
            tally[level] = tally.get(level, 0) + rows
        return tally


def read_columns(
    cells: pd.DataFrame, text: Collection[str], missing: MissingByColumn, decimal: str | None, assumed: str | None
) -> pd.DataFrame:
    """Each column as numbers if it holds plain ones, unless it is named in `text`."""
    columns: dict[str, Any] = {
        name: Column(name, each) if name in text else NumericColumn(name, each, declared_for(missing, name))
        for name, each in cells.items()
    }
    marks = {
        name: each.amounts.shown_mark() for name, each in columns.items() if name not in text and each.holds_quantity()
    }
    shown = set(marks.values()) - {""}
    of_file = shown.pop() if len(shown) == 1 else ""
    for name, column in columns.items():
        columns[name] = column.read(decimal or marks[name] or of_file, assumed) if name in marks else column.as_text()
    return pd.DataFrame(columns, cells.index, copy=False)
