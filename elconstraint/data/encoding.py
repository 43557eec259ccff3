"""How feature columns become numbers. It is learnt in training, saved with the model and applied to new rows."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from ..base.blocks import Array
from ..base.errors import Argument, DataWarning, InputError, Place, listing, unknown
from ..base.forks import cached_property
from .curves import ramps
from .frames import as_frame
from .levels import encode_levels, level_name
from .matrix import Matrix, column_of
from .missing import MISSING
from .quantities import Notation
from .table import Table

CHUNK_ROWS = 2048
SUREST = 1e-6  # a base score is kept this far from 0 and 1, whose log odds are infinite


@dataclass(frozen=True)
class Numeric:
    """A quantity, which enters the margin as a straight line or as a curve."""

    name: str
    median: float  # stands in for a missing value
    scale: float  # the unit in which penalties measure a straight line's coefficient
    missing: int  # training rows without a value; if any, the column gets an indicator
    knots: tuple[float, ...] = ()  # of its curve
    direction: int = 0  # 1 or -1 if it is monotone
    log_odds: bool = False  # it holds probabilities, and the fields above speak of their log odds
    unit: str = ""  # in which text wrote it, such as "%"
    decimal: str = ""  # that text's decimal mark, where it showed one
    missing_values: tuple[str, ...] = ()  # the words and codes that mean no value
    few_missing: bool = False  # training had gaps, but too few to count or to give an indicator

    @property
    def names(self) -> list[str]:
        """Its encoded columns, but for the indicator of a missing value."""
        name = f"logit({self.name})" if self.log_odds else self.name
        return [f"{name}: {level_name(a)} to {level_name(b)}" for a, b in pairwise(self.knots)] or [name]

    def by_knot(self, theta: Array) -> Array:
        """What its curve adds to the margin at each knot. `theta` is its own."""
        return np.append(0, np.cumsum(theta))

    def effect(self, theta: Array) -> pd.Series:
        """What it adds to the margin at its knots, or at two points of its line. `theta` is its own."""
        if self.knots:
            return pd.Series(self.by_knot(theta), list(self.knots), name=self.name)
        points = self.median + np.array([-self.scale, self.scale])
        return pd.Series(theta[0] * points, points, name=self.name)


@dataclass(frozen=True)
class Categorical:
    """Categories, each with a column of its own. If monotone, each column is the step up from the level before."""

    name: str
    levels: list[str]
    missing: int
    direction: int = 0  # 1 or -1 if it is monotone in the order of `levels`
    fallback: str | None = None  # the level of any value that is not in `levels`; without one, it adds nothing
    rare_share: float | None = None  # of training rows in rare categories, which foretells that of unseen ones
    missing_values: tuple[str, ...] = ()  # the words and codes that mean no value

    @property
    def names(self) -> list[str]:
        """Its encoded columns."""
        if not self.direction:
            return [f"{self.name}={level}" for level in self.levels]
        return [f"{self.name}{'=' if level == MISSING else '>='}{level}" for level in self.levels[1:]]

    def steps(self) -> Array:
        """Encoded columns by levels, 0/1, of a monotone feature. A missing value stands outside the order."""
        steps = np.triu(np.ones((len(self.levels), len(self.levels))))[1:]
        if self.levels[-1] == MISSING:
            steps[:-1, -1] = 0
        return steps

    def by_level(self, theta: Array) -> Array:
        """What each level adds to the margin. `theta` is its own."""
        return theta @ self.steps() if self.direction else theta

    def effect(self, theta: Array) -> pd.Series:
        """`by_level`, with the levels' names."""
        return pd.Series(self.by_level(theta), self.levels, name=self.name)

    def codes(self, table: Table) -> tuple[Array, Array]:
        """Each row's position in `levels`, which is -1 if it has none, and which rows' values are not in them."""
        codes = encode_levels(table.factor(self.name), self.levels)
        unseen = codes < 0
        if self.fallback is not None:
            codes[unseen] = self.levels.index(self.fallback)
        return codes, unseen


@dataclass(frozen=True)
class Encoding:
    """The encoded columns are the numbers, the indicators of missing numbers, then the categories."""

    numeric: list[Numeric]
    categorical: list[Categorical]  # the monotone ones first
    inputs: list[str]  # every column of the training table, in order, used or not
    named: bool  # whether those names were the user's
    base_score: str | None = None  # the column that holds another model's score

    @cached_property
    def columns(self) -> list[str]:
        """The input columns that the model reads."""
        return [name for name in self.inputs if name in self._features]

    @cached_property
    def names(self) -> list[str]:
        """The encoded columns."""
        names = [name for _, own in self._runs for name in own]
        if len(set(names)) < len(names):
            clash = next(name for name in names if names.count(name) > 1)
            raise InputError(f"Two features would both be named {clash!r}. Rename or drop one of their columns.")
        return names

    @cached_property
    def owners(self) -> list[str]:
        """The input column of each encoded column."""
        return [owner for owner, own in self._runs for _ in own]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each feature's `names` stand among the encoded columns."""
        spans: dict[str, slice] = {}
        start = 0
        for owner, own in self._runs:
            spans.setdefault(owner, slice(start, start + len(own)))
            start += len(own)
        return spans

    @cached_property
    def scales(self) -> Array:
        """The unit of each encoded column. Ramps and indicators run from 0 to 1."""
        scales = np.ones(len(self.names))
        lines = [feature for feature in self.numeric if not feature.knots]
        scales[[self.spans[feature.name].start for feature in lines]] = [feature.scale for feature in lines]
        return scales

    def feature(self, name: str) -> Numeric | Categorical:
        """How one input column is read."""
        if name not in self._features:
            raise unknown("feature", name, self.columns)
        return self._features[name]

    def effect(self, name: str, theta: Array) -> pd.Series:
        """What one input column adds to the margin, by knot or by level."""
        return self.feature(name).effect(theta[self.spans[name]])

    def check(self) -> None:
        """Raise ValueError if the fields contradict each other, as they may in an edited file."""
        faults = {
            "the inputs and the features do not match": len(self.columns) != len(self.numeric) + len(self.categorical),
            "a direction is not 1, 0 or -1": any(each.direction not in (1, 0, -1) for each in self._features.values()),
            "the base score is no numeric feature": self.base_score not in [None, *(f.name for f in self.numeric)],
            "a median or a scale is not finite": not all(
                math.isfinite(each.median) and math.isfinite(each.scale) for each in self.numeric
            ),
            "a curve's knots do not increase": any(
                len(each.knots) == 1 or not all(0 < b - a < math.inf for a, b in pairwise(each.knots))
                for each in self.numeric
            ),
            "a decimal mark is unknown": any(each.decimal not in ("", ".", ",") for each in self.numeric),
            "a column has no categories": not all(each.levels for each in self.categorical),
            "a fallback is no category": any(each.fallback not in [None, *each.levels] for each in self.categorical),
            "a share is not between 0 and 1": not all(0 <= (each.rare_share or 0) <= 1 for each in self.categorical),
        }
        for fault, found in faults.items():
            if found:
                raise ValueError(fault)

    def training_block(self, table: Table, shift: Array) -> Matrix:
        """Rows that the encoding was learnt from, less `shift`."""
        gaps = np.flatnonzero([feature.missing or feature.few_missing for feature in self.numeric])
        numbers = self._widened(self._filled(read_numeric(table, self.numeric), gaps), table)
        if shift.any():
            numbers = numbers - shift[: numbers.shape[1]]
        plain = [feature for feature in self.categorical if not feature.direction]
        return Matrix.assemble(numbers, [each.codes(table)[0] for each in plain], [len(each.levels) for each in plain])

    def products(self, X: Any) -> Callable[[Array], Array]:
        """Read new rows once, and give Xθ as a function of θ. What training did not foretell is a warning."""
        numbers, codes = self._read(X)

        def product(theta: Array) -> Array:
            summed = numbers @ self._slopes(theta)
            for _, part in self._looked_up(numbers, codes, theta):
                summed += part
            return summed

        return product

    def product(self, X: Any, theta: Array) -> Array:
        """Xθ for new rows."""
        return self.products(X)(theta)

    def parts(self, X: Any, theta: Array) -> Array:
        """Each input column's part of Xθ for new rows: rows by `columns`."""
        numbers, codes = self._read(X)
        position, slopes = {name: j for j, name in enumerate(self.columns)}, self._slopes(theta)
        owners = np.array([position[self.owners[at]] for at in self._starts], dtype=int)
        parts = numbers @ sparse.csr_array((slopes, (np.arange(len(slopes)), owners)), (len(slopes), len(position)))
        parts = parts.toarray() if sparse.issparse(parts) else parts
        for name, part in self._looked_up(numbers, codes, theta):
            parts[:, position[name]] += part
        return parts

    @cached_property
    def _features(self) -> dict[str, Numeric | Categorical]:
        return {feature.name: feature for features in (self.numeric, self.categorical) for feature in features}

    @cached_property
    def _runs(self) -> list[tuple[str, list[str]]]:
        return [
            *((feature.name, feature.names) for feature in self.numeric),
            *((feature.name, [f"{feature.name}={MISSING}"]) for feature in self.numeric if feature.missing),
            *((feature.name, feature.names) for feature in self.categorical),
        ]

    @cached_property
    def _curves(self) -> dict[int, Numeric]:
        return {j: feature for j, feature in enumerate(self.numeric) if feature.knots}

    @cached_property
    def _starts(self) -> Array:
        """The first encoded column of each number, then that of each indicator of a missing number."""
        widths = [len(own) for _, own in self._runs[: len(self._runs) - len(self.categorical)]]
        return np.cumsum([0, *widths])[:-1]

    def _slopes(self, theta: Array) -> Array:
        """The coefficient of each column that `_filled` gives. A curve has none."""
        slopes = theta[self._starts]
        slopes[list(self._curves)] = 0
        return slopes

    def _looked_up(self, numbers: Any, codes: list[Array], theta: Array) -> Iterator[tuple[str, Array]]:
        """What each curve and each categorical column adds to the rows' margins."""
        for j, curve in self._curves.items():
            yield (
                curve.name,
                np.interp(column_of(numbers, j), curve.knots, curve.by_knot(theta[self.spans[curve.name]])),
            )
        for feature, code in zip(self.categorical, codes, strict=True):
            yield feature.name, np.append(feature.by_level(theta[self.spans[feature.name]]), 0.0).take(code)

    def _read(self, X: Any) -> tuple[Any, list[Array]]:
        """New rows' numbers with their gaps filled, and their codes in each categorical column."""
        table = self._by_name(Table(as_frame(X, self.columns), "X")).reading(
            {feature.name: Notation(feature.unit, feature.decimal) for feature in self.numeric},
            {name: feature.missing_values for name, feature in self._features.items() if feature.missing_values},
        )
        numbers = read_numeric(table, self.numeric)
        missing = count_gaps(table, numbers, self.numeric)
        for percentage in (feature for feature in self.numeric if feature.unit == "%"):
            table.refuse_fractions(percentage.name, percentage.median)
        surprises = [
            f"{feature.name!r} is missing in {count:,} rows, which got its median"
            for feature, count in zip(self.numeric, missing, strict=True)
            if count and not feature.missing and not feature.few_missing
        ]
        codes = []
        for feature in self.categorical:
            code, unseen = feature.codes(table)
            codes.append(code)
            surprises += _unexpected_categories(feature, table, unseen)
        if surprises:
            warnings.warn(f"Not seen in training: {'; '.join(surprises)}.", DataWarning, stacklevel=7)
        return self._filled(numbers, np.flatnonzero(missing)), codes

    def _by_name(self, table: Table) -> Table:
        if table.named and (self.named or set(self.columns) <= set(table.names)):
            if absent := sorted(set(self.columns) - set(table.names)):
                raise InputError(Place("X"), f" lacks the column {listing(absent)}, which the model was trained with.")
            return table
        for names in (self.inputs, self.columns):
            if len(names) == len(table.names):
                return table.renamed(names)
        raise InputError(Place("X"), f" has {len(table.names)} features, but the model expects {len(self.columns)}.")

    def _filled(self, numbers: Any, with_gaps: Array) -> Any:
        """`numbers` with medians for NaN in the columns `with_gaps`, and the indicators beside them."""
        flagged = np.flatnonzero([feature.missing for feature in self.numeric])
        if not len(with_gaps) and not len(flagged):
            return numbers
        medians = np.array([feature.median for feature in self.numeric])
        if sparse.issparse(numbers):
            filled, flags = numbers.copy(), numbers[:, flagged]
            filled.data = np.where(np.isnan(filled.data), medians[filled.indices], filled.data)
            flags.data = np.isnan(flags.data).astype(float)
            return sparse.hstack([filled, flags], format="csr")
        filled = np.hstack([numbers, np.isnan(numbers[:, flagged])], dtype=float)
        for j in with_gaps:
            filled[np.isnan(filled[:, j]), j] = medians[j]
        return filled

    def _widened(self, numbers: Any, table: Table) -> Any:
        """`numbers` with each curve's ramps in its place, then the steps of the monotone categories."""
        scales = [(feature.steps().T, feature.codes(table)[0]) for feature in self.categorical if feature.direction]
        if not self._curves and not scales:
            return numbers

        def widen(rows: slice) -> Any:
            some = numbers[rows]
            curved = _replaced(some, {j: ramps(column_of(some, j), curve.knots) for j, curve in self._curves.items()})
            return _side_by_side([curved, *(steps[codes[rows]] for steps, codes in scales)]) if scales else curved

        if sparse.issparse(numbers):
            return widen(slice(None))
        wide = np.empty((table.rows, widen(slice(1)).shape[1]))
        for start in range(0, table.rows, CHUNK_ROWS):  # so that the rows are not held twice
            wide[start : start + CHUNK_ROWS] = widen(slice(start, start + CHUNK_ROWS))
        return wide


def read_numeric(table: Table, features: list[Numeric]) -> Any:
    """The features' values side by side, with NaN where one is missing."""
    numbers = table.matrix([feature.name for feature in features])
    return _replaced(
        numbers,
        {j: _log_odds(table, f.name, column_of(numbers, j))[:, None] for j, f in enumerate(features) if f.log_odds},
    )


def count_gaps(table: Table, numbers: Any, features: list[Numeric]) -> Array:
    """The missing values in each numeric column. An infinity is an error."""
    gaps = np.zeros(len(features), dtype=int)
    with np.errstate(all="ignore"):
        sums = np.ones(table.rows, numbers.dtype) @ numbers
    for j in np.flatnonzero(~np.isfinite(sums)).tolist():
        values = column_of(numbers, j)
        table.refuse(features[j].name, np.isinf(values), "an infinite value")
        gaps[j] = np.count_nonzero(np.isnan(values))
    return gaps


def _log_odds(table: Table, name: str, values: Array) -> Array:
    advice = "A ", Argument("base_score"), " is a probability. Leave a score on another scale as a plain feature."
    table.refuse(name, (values < 0) | (values > 1), "a value below 0 or above 1", *advice)
    return special.logit(values.clip(SUREST, 1 - SUREST))


def _unexpected_categories(feature: Categorical, table: Table, unseen: Array) -> list[str]:
    """Nothing, if the rare categories of training account for the unseen ones. If nearly all are unseen, an error."""
    count, share = np.count_nonzero(unseen), feature.rare_share
    pooled = feature.fallback is not None and share
    if not count or (pooled and special.bdtrc(count - 1, table.rows, min(2 * (share or 0), 1)) > 0.01):
        return []
    factor = table.factor(feature.name)
    values = listing(level_name([*factor.levels, None][k]) for k in np.unique(factor.codes[unseen]))
    if share is not None and share < 0.45 and table.rows >= 100 and count > 0.9 * table.rows:
        raise InputError(
            Place("X", feature.name),
            f" has a category that training never saw in {count:,} of its {table.rows:,} rows ({values}). The model "
            f"knows {listing(feature.levels)}. Write the column as it was in training, or fit again without it.",
        )
    return [f"{feature.name!r} has an unseen category in {count:,} rows ({values})"]


def _replaced(numbers: Any, columns: dict[int, Array]) -> Any:
    """`numbers` with some of its columns each replaced by one or several."""
    if not columns:
        return numbers
    parts = []
    for is_new, run in groupby(range(numbers.shape[1]), columns.__contains__):
        positions = list(run)
        parts += [columns[j] for j in positions] if is_new else [numbers[:, positions[0] : positions[-1] + 1]]
    return _side_by_side(parts)


def _side_by_side(parts: list[Any]) -> Any:
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate([part.T for part in parts], dtype=float).T
