"""One view of whatever holds the user's columns: a DataFrame, Series, list, array or sparse matrix."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import Argument, InputError, Place, listing, unknown

MAX_CODES = 12  # with more distinct numbers than this, a column is a quantity like age and not a code


class Factor(NamedTuple):
    """A column of groups. A code of −1 is a missing value."""

    codes: Array
    levels: list[Any]

    def recode(self, by_level: Sequence[Any] | Array, missing: Any) -> Array:
        return np.append(by_level, missing).take(self.codes)

    def tally(self, weights: Array | None = None) -> dict[Any, float]:
        """The rows, or their weight, at each level that occurs. Missing values count under None."""
        sums = np.bincount(self.codes + 1, weights, minlength=len(self.levels) + 1).tolist()
        return {level: mass for level, mass in zip([None, *self.levels], sums, strict=True) if mass}


def factorize(values: Any) -> Factor:
    codes, levels = values.factorize() if hasattr(values, "factorize") else pd.factorize(values)
    plain = np.asarray(levels, dtype=object).tolist()
    return Factor(codes, [level.item() if isinstance(level, np.generic) else level for level in plain])


class Table:
    """Named columns. `role` is the argument they came in by, and `offset` their first row's position."""

    def __init__(self, data: Any, role: str, offset: int = 0) -> None:
        self.role, self.offset = role, offset
        data = sparse.csr_array(data).astype(float, copy=False) if sparse.issparse(data) else data
        self._columns: dict[str, Array | Factor] = {}
        self.named = isinstance(data, pd.DataFrame | dict) or getattr(data, "name", None) is not None
        self.index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        self.data = _two_dimensional(data, role)
        self.rows, width = self.data.shape
        if self.named or hasattr(data, "columns"):
            self.named, self.names = True, [str(name) for name in self.data.columns]
        else:
            self.names = [role] if width == 1 and role != "X" else [f"{role[0].lower()}{j}" for j in range(width)]
        self._position = {name: j for j, name in enumerate(self.names)}
        if len(self._position) < width:
            repeated = [name for name, times in Counter(self.names).items() if times > 1]
            raise InputError(f"{role} has more than one column named {listing(repeated)}. Rename or drop one.")

    @property
    def is_matrix(self) -> bool:
        """Whether all columns are numbers in one array."""
        return not isinstance(self.data, pd.DataFrame)

    def not_numeric(self) -> set[str]:
        """The columns whose type is not one of numbers."""
        kinds = [] if self.is_matrix else [dtype.kind for dtype in self.data.dtypes.tolist()]
        return {name for name, kind in zip(self.names, kinds, strict=False) if kind not in "iuf"}

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self._position:
                raise unknown(f"column in {self.role} named", name, self.names)

    def renamed(self, names: Sequence[str]) -> "Table":
        self.names, self._position = list(names), {name: j for j, name in enumerate(names)}
        return self

    def only(self) -> str:
        if len(self.names) != 1:
            raise InputError(f"{self.role} must be one column, not {len(self.names)}.")
        return self.names[0]

    def column(self, name: str) -> Array | Factor:
        """Numbers as an array; text, categories and booleans as a Factor."""
        if name not in self._columns:
            self.require([name])
            position = self._position[name]
            if sparse.issparse(self.data):
                self._columns[name] = self.data[:, [position]].toarray().ravel()
            elif self.is_matrix:
                values = self.data[:, position]
                self._columns[name] = factorize(values) if values.dtype.kind == "b" else values
            else:
                self._columns[name] = self._read(name, self._series[position])
        return self._columns[name]

    def factor(self, name: str) -> Factor:
        column = self.column(name)
        if isinstance(column, Factor):
            return column
        self.refuse(name, np.isinf(column), "an infinite value")
        return factorize(column)

    def numbers(self, name: str) -> Array:
        """The column as floats, with NaN where a value is missing. Text must spell numbers."""
        column = self.column(name)
        if not isinstance(column, Factor):
            return column.astype(float, copy=False)
        values, words = parse_numbers(column.levels)
        if words.any():
            found = listing(level for level, is_word in zip(column.levels, words, strict=True) if is_word)
            self.refuse(
                name,
                column.recode(words, False),
                f"text ({found}) among its numbers",
                "Correct or empty those cells, or name the column under ",
                Argument("categorical"),
                " if it holds codes.",
            )
        return column.recode(values, np.nan)

    def finite(self, name: str) -> Array:
        values = self.numbers(name)
        if not np.isfinite(values).all():
            self.refuse(name, np.isnan(values), "a missing value (NaN)", "Fill it in or drop those rows.")
            self.refuse(name, np.isinf(values), "an infinite value")
        return values

    def matrix(self, names: Sequence[str]) -> Any:
        """Numeric columns side by side, without a copy where the input already has them so."""
        if self.is_matrix:
            chosen = self.data if list(names) == self.names else self.data[:, [self._position[n] for n in names]]
            return chosen if chosen.dtype in (np.float32, np.float64) else chosen.astype(float)
        if self.rows > 100_000 and list(names) == self.names and self.data.dtypes.map(_is_float).all():
            return self.data.to_numpy()
        stacked = np.empty((len(names), self.rows))
        for row, name in zip(stacked, names, strict=True):
            row[:] = self.numbers(name)
        return stacked.T

    def refuse(self, name: str, bad: Array, what: str, *advice: str | Argument) -> None:
        """Raise if any row is `bad`, naming the column and the first such rows."""
        if bad.any():
            rows = np.flatnonzero(bad)
            labels = (rows + self.offset if self.index is None else self.index[rows]).tolist()
            unit = "line" if getattr(self.index, "name", None) == "line" else "row"
            where = f" has {what} in {unit}{'s' * (len(rows) > 1)} {listing(labels)}.{' ' * bool(advice)}"
            raise InputError(Place(self.role, name), where, *advice)

    @cached_property
    def _series(self) -> list[pd.Series]:
        return [series for _, series in self.data.items()]

    def _read(self, name: str, series: pd.Series) -> Array | Factor:
        if series.dtype == object:
            kind = pd.api.types.infer_dtype(series)
            if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
                series = pd.to_numeric(series)
        if series.dtype.kind in "mMc":
            raise InputError(
                Place(self.role, name),
                f" holds {series.dtype} values. Turn it into real numbers, such as an age in days, or drop it.",
            )
        if series.dtype.kind not in "iuf":
            try:
                return factorize(series.array)
            except TypeError as error:
                raise InputError(Place(self.role, name), f" must hold numbers or text: {error}.") from None
        if isinstance(series.dtype, np.dtype) or not series.hasnans:
            return series.to_numpy()
        return series.to_numpy(dtype=float, na_value=np.nan)


MISSING_WORDS = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a"})


def parse_numbers(levels: Sequence[Any]) -> tuple[Array, Array]:
    """Each level as a number, and which levels are words: neither numbers nor a way to write "missing"."""
    values = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(dtype=float)
    words = np.isnan(values)
    for position in np.flatnonzero(words).tolist():
        words[position] = str(levels[position]).strip().casefold() not in MISSING_WORDS
    return values, words


def is_quantity(levels: Sequence[Any]) -> bool:
    """Whether text is really numbers with a few gaps or stray words: ages with a "?" are not seventy groups."""
    text = [level for level in levels if level is not None]
    if len(text) <= MAX_CODES:
        return False
    values, words = parse_numbers(text)
    return bool(np.isnan(values).any() and words.mean() < 0.2 and words.sum() <= 5)


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype in (np.float32, np.float64)


def _two_dimensional(data: Any, role: str) -> Any:
    if isinstance(data, pd.DataFrame) or sparse.issparse(data):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, pd.Categorical | pd.Index | dict):
        return pd.DataFrame(data)
    if hasattr(data, "to_pandas"):  # Polars and Arrow
        return _two_dimensional(data.to_pandas(), role)
    try:
        array = np.asarray(data)
        if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
            array = np.asarray(data, dtype=object)  # keeps numbers and NaN beside text as they are
    except ValueError:
        raise InputError(f"The rows of {role} differ in length.") from None
    if array.ndim not in ((2,) if role == "X" else (1, 2)):
        shape = "a table of rows by columns" if role == "X" else "a value for each row"
        raise InputError(f"{role} must be {shape}, not a {type(data).__name__} of shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    if np.ma.is_masked(data):
        array = np.where(np.ma.getmaskarray(data).reshape(array.shape), np.nan, array)
    return array if array.dtype.kind in "biuf" else pd.DataFrame(array)
