"""How feature columns become numbers. It is learnt in training, saved with the model and applied to new rows."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import DataWarning, InputError, Place, listing
from .levels import MISSING, encode_levels, level_name
from .matrix import Matrix
from .table import Table


@dataclass(frozen=True)
class Numeric:
    name: str
    median: float  # stands in for a missing value
    scale: float  # the unit in which penalties measure the coefficient
    missing: int  # training rows without a value; if any, the column gets an indicator


@dataclass(frozen=True)
class Categorical:
    name: str
    levels: list[str]
    missing: int


@dataclass(frozen=True)
class Encoding:
    numeric: list[Numeric]
    categorical: list[Categorical]
    inputs: list[str]  # every column of the training table, in order, used or not
    named: bool  # whether those names were the user's

    @cached_property
    def columns(self) -> list[str]:
        """The input columns that the model reads."""
        used = {feature.name for features in (self.numeric, self.categorical) for feature in features}
        return [name for name in self.inputs if name in used]

    @cached_property
    def names(self) -> list[str]:
        """The encoded columns: numbers, indicators of missing numbers, then categories."""
        names = [
            *(feature.name for feature in self.numeric),
            *(f"{feature.name}={MISSING}" for feature in self.numeric if feature.missing),
            *(f"{feature.name}={level}" for feature in self.categorical for level in feature.levels),
        ]
        if len(set(names)) < len(names):
            clash = next(name for name in names if names.count(name) > 1)
            raise InputError(f"Two features would both be named {clash!r}. Rename or drop one of their columns.")
        return names

    @property
    def scales(self) -> Array:
        scales = np.ones(len(self.names))
        scales[: len(self.numeric)] = [feature.scale for feature in self.numeric]
        return scales

    def training_block(self, table: Table, shift: Array) -> Matrix:
        """Rows that the encoding was learnt from, less `shift`."""
        numbers = table.matrix([feature.name for feature in self.numeric])
        numbers = self._filled(numbers, np.flatnonzero([feature.missing for feature in self.numeric]))
        if shift.any():
            numbers = numbers - shift[: numbers.shape[1]]
        codes = [encode_levels(table.factor(feature.name), feature.levels) for feature in self.categorical]
        return Matrix.assemble(numbers, codes, [len(feature.levels) for feature in self.categorical])

    def product(self, X: Any, theta: Array) -> Array:
        """Xθ for new rows. A category that training never saw adds nothing, and is counted in a warning."""
        table = self._by_name(Table(X, "X"))
        names = [feature.name for feature in self.numeric]
        numbers = table.matrix(names)
        missing = count_gaps(table, names, numbers)
        numbers = self._filled(numbers, np.flatnonzero(missing))
        start = numbers.shape[1]
        product = numbers @ theta[:start]
        surprises = [
            f"{feature.name!r} is missing in {count:,} rows, which got its median"
            for feature, count in zip(self.numeric, missing, strict=True)
            if count and not feature.missing
        ]
        for feature in self.categorical:
            factor = table.factor(feature.name)
            codes = encode_levels(factor, feature.levels)
            product += np.append(theta[start : start + len(feature.levels)], 0.0).take(codes)
            start += len(feature.levels)
            if unseen := np.count_nonzero(codes < 0):
                values = listing(level_name([*factor.levels, None][k]) for k in np.unique(factor.codes[codes < 0]))
                surprises.append(f"{feature.name!r} has an unseen category in {unseen:,} rows ({values})")
        if surprises:
            warnings.warn(f"Not seen in training: {'; '.join(surprises)}.", DataWarning, stacklevel=4)
        return product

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


def count_gaps(table: Table, names: list[str], numbers: Any) -> Array:
    """The missing values in each numeric column. An infinity is an error."""
    gaps = np.zeros(len(names), dtype=int)
    with np.errstate(all="ignore"):
        sums = np.ones(table.rows, numbers.dtype) @ numbers
    for j in np.flatnonzero(~np.isfinite(sums)).tolist():
        values = table.numbers(names[j])
        table.refuse(names[j], np.isinf(values), "an infinite value")
        gaps[j] = np.count_nonzero(np.isnan(values))
    return gaps
