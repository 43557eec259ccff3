"""One view of whatever holds the user's columns: a DataFrame, Series, list, array or sparse matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import Argument, InputError, Place, listing, unknown
from ..base.forks import cached_property
from .frames import as_frame, is_decimal
from .missing import MISSING, Missing, declared_for, is_declared, missing_by_column
from .quantities import AS_CODES, Amounts, Notation, advice_on_words
from .quantities import MAX_CODES as MAX_CODES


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

    def __init__(self, data: Any, role: str, offset: int = 0, missing: Missing = None) -> None:
        self.role, self.offset, self.missing = role, offset, missing_by_column(missing)
        self.notations: Mapping[str, Notation] = {}
        self.index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        data = sparse.csr_array(data).astype(float, copy=False) if sparse.issparse(data) else as_frame(data)
        self._columns: dict[str, Array | Factor] = {}
        self.named = isinstance(data, pd.DataFrame) or getattr(data, "name", None) is not None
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

    def reading(self, notations: Mapping[str, Notation], missing: Missing = None) -> "Table":
        """The same table, whose text is held to these notations, with more words and codes for a missing value."""
        table = copy(self)
        table.notations, table.missing = notations, missing_by_column(self.missing, missing)
        table._columns = {} if missing else self._columns
        return table

    def take(self, rows: Array) -> "Table":
        table = Table(self.data[rows] if self.is_matrix else self.data.take(rows), self.role, missing=self.missing)
        table.named, table.notations = self.named, self.notations
        return table.renamed(self.names)

    def only(self) -> str:
        if len(self.names) != 1:
            raise InputError(f"{self.role} must be one column, not {len(self.names)}.")
        return self.names[0]

    def column(self, name: str) -> Array | Factor:
        """Numbers as an array; text, categories and booleans as a Factor. What `missing` declares is missing."""
        if name not in self._columns:
            column = self._as_given(name)
            if declared := declared_for(self.missing, name):
                column = _without(column, declared)
            self._columns[name] = column
        return self._columns[name]

    def tally(self, name: str) -> dict[Any, float]:
        """The rows at each value, for `find_notation`. Those with a declared word count under MISSING."""
        declared = declared_for(self.missing, name)
        if not declared or not isinstance(given := self._as_given(name), Factor):
            return self.factor(name).tally()
        tally: dict[Any, float] = {}
        found = given.tally()
        for (level, rows), hit in zip(found.items(), is_declared(list(found), declared), strict=True):
            key = level if not hit or level is None else MISSING if isinstance(level, str) else None
            tally[key] = tally.get(key, 0) + rows
        return tally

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
        amounts = self._read_amounts(name, column)
        if declared := declared_for(self.missing, name):  # a code may be written with the column's unit
            amounts = np.where(is_declared(amounts, declared), np.nan, amounts)
        return column.recode(amounts, np.nan)

    def finite(self, name: str) -> Array:
        values = self.numbers(name)
        if not np.isfinite(values).all():
            self.refuse(name, np.isnan(values), "a missing value (NaN)", "Fill it in or drop those rows.")
            self.refuse(name, np.isinf(values), "an infinite value")
        return values

    def refuse_fractions(self, name: str, median: float) -> None:
        """A spreadsheet stores 8.9% as 0.089, which a model of percentages around `median` would take for 0.089%."""
        if abs(median) > 1 and not isinstance(column := self.column(name), Factor):
            present = np.abs(column[~np.isnan(column)])
            if len(present) and 0 < np.median(present) < abs(median) / 25:
                raise InputError(
                    Place(self.role, name),
                    f" holds numbers around {np.median(present):.3g}, and the model was trained on percentages around "
                    f"{median:.3g}%. If they are fractions, multiply them by 100. If not, write them with a % sign.",
                )

    def matrix(self, names: Sequence[str]) -> Any:
        """Numeric columns side by side, without a copy where the input already has them so."""
        if sparse.issparse(self.data) or (self.is_matrix and not self.missing):
            chosen = self.data if list(names) == self.names else self.data[:, [self._position[n] for n in names]]
            chosen = chosen if chosen.dtype in (np.float32, np.float64) else chosen.astype(float)
            return self._sparse_without_codes(chosen, names) if self.missing else chosen
        whole = self.rows > 10_000 and list(names) == self.names and not self.missing
        if whole and all(map(_is_float, self.data.dtypes)):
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

    def _as_given(self, name: str) -> Array | Factor:
        self.require([name])
        position = self._position[name]
        if sparse.issparse(self.data):
            return self.data[:, [position]].toarray().ravel()
        if self.is_matrix:
            values = self.data[:, position]
            return factorize(values) if values.dtype.kind == "b" else values
        return self._read(name, self._series[position])

    def _sparse_without_codes(self, matrix: sparse.csr_array, names: Sequence[str]) -> sparse.csr_array:
        columns = matrix.tocsc()
        for j, name in enumerate(names):
            declared, stored = declared_for(self.missing, name), columns.data[slice(*columns.indptr[j : j + 2])]
            if is_declared([0], declared).any():
                raise InputError(Place(self.role), " is sparse, so 0 cannot be named under ", Argument("missing"), ".")
            stored[is_declared(stored, declared)] = np.nan
        return columns.tocsr()

    def _read_amounts(self, name: str, column: Factor) -> Array:
        """Each level as a number. Where the unit is known from training, it need not be written."""
        amounts, known = Amounts(column.levels), self.notations.get(name)
        unit = known.unit if known else amounts.usual_unit()
        mark = amounts.shown_mark() or (known.decimal if known else "")
        values = amounts.readings[mark or "."]

        def refuse(bad: Array, what: str, *advice: str | Argument) -> None:
            if bad.any():
                found = listing([column.levels[at] for at in np.flatnonzero(bad)])
                self.refuse(name, column.recode(bad, False), what.format(found), *advice)

        refuse(amounts.words, "text ({}) among its numbers", *advice_on_words(column.levels, amounts.words))
        usual = f"numbers in {unit!r}" if unit else "plain numbers"
        if known:
            refuse(amounts.in_other_unit(unit, ""), "another unit ({})", f"The model reads it as {usual}.")
        else:
            refuse(amounts.in_other_unit(unit), "another unit ({})", f"The rest are {usual}. Use one, or ", *AS_CODES)
        if not mark:
            what = "a mark ({}) that may be decimal or separate thousands"
            refuse(amounts.unsettled(unit), what, "Write plain numbers.")
        refuse(amounts.present & np.isnan(values), "another decimal mark ({})", f"The rest have {mark or '.'!r}.")
        return values

    def _read(self, name: str, series: pd.Series) -> Array | Factor:
        if is_decimal(series.dtype):
            series = series.astype("string[pyarrow]").astype("float64[pyarrow]")  # a direct cast rounds twice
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
        return series.to_numpy(
            dtype="f4" if series.dtype.kind == "f" and series.dtype.itemsize == 4 else float, na_value=np.nan
        )


def check_same_rows(tables: Sequence[Table]) -> None:
    first = tables[0]
    for table in tables[1:]:
        if table.rows != first.rows:
            raise InputError(
                f"{table.role} has {table.rows:,} rows and {first.role} has {first.rows:,}. "
                "Give one value for each row."
            )
    indexed = [table for table in tables if table.index is not None]
    for table in indexed[1:]:
        if not table.index.equals(indexed[0].index):  # type: ignore[union-attr]
            raise InputError(
                f"{indexed[0].role} and {table.role} have different pandas indexes, so their rows may not "
                "belong together. Match them with .loc, or pass .to_numpy() if they are in the same order."
            )


def _without(column: Array | Factor, declared: Sequence[str]) -> Array | Factor:
    if not isinstance(column, Factor):
        hit = is_declared(column, declared)
        return np.where(hit, np.nan, column) if hit.any() else column
    hit = is_declared(column.levels, declared)
    levels = [level for level, gone in zip(column.levels, hit, strict=True) if not gone]
    return Factor(column.recode(np.where(hit, -1, np.cumsum(~hit) - 1), -1), levels)


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype in (np.float32, np.float64)


def _two_dimensional(data: Any, role: str) -> Any:
    if isinstance(data, pd.DataFrame) or sparse.issparse(data):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, pd.Categorical | pd.Index):
        return pd.DataFrame(data)
    if hasattr(data, "to_pandas"):  # one column of Polars or Arrow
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
