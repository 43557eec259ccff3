"""Cells of text as numbers, where they are plain ones.

What a column means is decided in `data.quantities`, as for any table. A file adds only its decimal mark.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...base.blocks import Array
from ...base.errors import InputError
from ..missing import MISSING, MissingByColumn, declared_for, is_declared
from ..quantities import Amounts, advice_on_words, are_words, find_notation


class Column:
    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self.lines = name, cells.index
        self.codes, levels = pd.factorize(cells.array)
        self.levels = pd.Series(levels).str.strip()

    def as_text(self, levels: pd.Series) -> pd.Categorical:
        codes, distinct = pd.factorize(levels.mask(levels == ""))
        return pd.Categorical.from_codes(codes[self.codes], distinct)

    def first(self, among: Array) -> str:
        """The first cell at one of these levels, and where it is."""
        row = among[self.codes].argmax()
        return f"Column {self.name!r} has {self.levels[self.codes[row]]!r} in line {self.lines[row]}"

    def find_quantity(self, declared: list[str]) -> "Quantity | None":
        levels = self.levels
        if declared:
            words = levels[~levels.str.fullmatch(r"-?[\d.]+")]  # `Table` sees to the codes
            levels = levels.mask(levels.isin(words[is_declared(words.tolist(), declared)]), MISSING)
        if are_words(levels.head(200).tolist()):
            return None
        amounts = Amounts(pa.table({self.name: levels})[self.name].combine_chunks())
        is_plain = not (amounts.words | amounts.in_other_unit("")).any()
        if is_plain or find_notation(pd.Series(np.bincount(self.codes)).groupby(levels, sort=False).sum().to_dict()):
            return Quantity(self, levels, amounts, is_plain)
        return None


class Quantity(NamedTuple):
    column: Column
    levels: pd.Series  # with MISSING for the user's words
    amounts: Amounts
    is_plain: bool

    def read(self, mark: str, assumed: str | None) -> Array | pd.Categorical:
        """`mark` is the decimal mark where it is known. `assumed` settles 1.234, but never 1,234."""
        if (words := self.amounts.words).any():
            raise InputError(
                f"{self.column.first(words)}, among numbers. ", *advice_on_words(self.levels.tolist(), words)
            )
        doubtful = self.amounts.in_doubt()
        unsettled = self.amounts.unsettled(self.amounts.usual_unit()) if assumed else doubtful
        if not mark and unsettled.any():
            raise InputError(
                f"{self.column.first(unsettled)}, where the mark may be a decimal one or may separate thousands. "
                "Say which is the decimal mark, with --decimal . or --decimal ,"
            )
        mark = mark or "."
        values = self.amounts.readings[mark]
        if (misfits := self.amounts.numbers & np.isnan(values)).any():
            raise InputError(
                f"{self.column.first(misfits)}, but the decimal mark is taken to be {mark!r}. Correct such cells, or "
                "name the mark with --decimal."
            )
        if self.is_plain:
            whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
            return (values.astype(np.int64) if whole else values)[self.column.codes]
        # The unit stays, for the model to keep. 1,234 becomes 1234 or 1,2340, which need no word on the mark.
        settled = self.levels[doubtful].astype(object).str.replace(rf"(\d[{mark}]\d\d\d)", r"\g<1>0", regex=True)
        levels = self.levels.mask(doubtful, settled.str.replace(rf"(\d)[^\d{mark}](\d)", r"\1\2", regex=True))
        return self.column.as_text(levels)


def read_columns(
    cells: pd.DataFrame, text: Collection[str], missing: MissingByColumn, decimal: str | None, assumed: str | None
) -> pd.DataFrame:
    """Each column as numbers if it holds plain ones, unless it is named in `text`."""
    columns = {name: Column(name, each) for name, each in cells.items()}
    found = {name: columns[name].find_quantity(declared_for(missing, name)) for name in columns if name not in text}
    marks = {name: quantity.amounts.shown_mark() for name, quantity in found.items() if quantity}
    shown = set(marks.values()) - {""}
    of_file = shown.pop() if len(shown) == 1 else ""

    def read(name: str) -> Array | pd.Categorical:
        if quantity := found.get(name):
            return quantity.read(decimal or marks[name] or of_file, assumed)
        return columns[name].as_text(columns[name].levels)

    return pd.DataFrame({name: read(name) for name in columns}, cells.index, copy=False)
