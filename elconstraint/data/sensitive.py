"""Sensitive columns, each read as groups, as bands of a quantity, as a continuous quantity or as a proxy."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, total
from ..base.errors import Argument, InputError, Place, listing, unknown
from .codes import refuse_codes
from .levels import encode_levels, merge_spellings, name_levels
from .missing import MISSING, MISSING_WORDS, fold
from .proxy import proxy_groups, read_probabilities
from .quantities import MAX_CODES, find_notation
from .spread import measure_columns
from .table import Factor, Table

MAX_GROUPS = 200
MOST_CODES = 30  # more distinct whole numbers than this are surely a quantity
ROWS_PER_CODE = 20  # and so are fewer of them, if they repeat less than this
TAILS = (0.02, 0.05, 0.1)  # shares of the rows, at either end of a quantity, that its thirds could hide

# How forms and registers say that a group was not recorded. "None" is not here: it is a religion, and a disability.
_UNKNOWN = re.compile(
    r"[-.?]*|\(?(missing|unk|unspecified|undisclosed|unreported|refused|declined?( to .*)?|prefer(s|red)? not to .*"
    r"|no (answer|response)|(\w+ )?(unknown|not (known|available|provided|stated|reported|recorded|specified"
    r"|disclosed|given|applicable)( .*)?))\)?"
)

Bands = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class SensitiveColumn:
    """How one sensitive column is read. It holds no rows, so it serves for new ones too."""

    name: str
    groups: tuple[str, ...] = ()  # empty for a continuous column
    knots: tuple[float, ...] = ()  # a continuous column's least value, terciles and greatest value
    missing: int = 0  # the rows whose group is unknown
    unknown: tuple[int, ...] = ()  # the numbers of the groups that mean "not known"
    cuts: tuple[float, ...] = ()  # where the user's bands of a quantity begin
    is_proxy: bool = False
    tails: tuple[float, ...] = ()  # a continuous column's quantiles at TAILS, and then as far from the top

    def encode(self, table: Table) -> Array:
        """Each row's group number or its value, or for a proxy the probabilities as groups × rows."""
        if self.is_proxy:
            return read_probabilities(table, self.groups)
        if self.cuts:
            values = table.numbers(self.name)
            return np.where(np.isnan(values), (*self.unknown, -1)[0], np.searchsorted(self.cuts, values, "right"))
        return encode_levels(table.factor(self.name), self.groups) if self.groups else table.finite(self.name)

    def known(self, values: Array) -> Array:
        """Whether each row's group is known, from what `encode` gave."""
        if self.is_proxy:
            return np.asarray(values.any(axis=0))
        return ~np.isin(values, (-1, *self.unknown)) if self.groups else np.ones(len(values), bool)

    @property
    def bands(self) -> tuple[str, ...]:
        """The groups, or for a continuous column the thirds in which its rates are shown."""
        if self.groups:
            return self.groups
        cuts = self.terciles
        middle = [f"over {cuts[0]:g} to {cuts[1]:g}"] if len(cuts) == 2 else []
        return (f"up to {cuts[0]:g}", *middle, f"over {cuts[-1]:g}")

    def band(self, values: Array) -> Array:
        """Each row's number among `bands`. A proxy has none, and its probabilities come back as they are."""
        return values if self.groups else np.searchsorted(self.terciles, values)

    def describe(self) -> str:
        if not self.groups:
            return f"{self.name}: continuous"
        count = len(self.groups) - len(self.unknown)
        words = [self.groups[group] for group in self.unknown if self.groups[group] != MISSING]
        missing = f", {self.missing:,} missing" * bool(self.missing) + f" ({listing(words)})" * bool(words)
        return f"{self.name}: {count} group{'s' * (count != 1)}{' by proxy' * self.is_proxy}{missing}"

    @property
    def terciles(self) -> list[float]:
        """Where a continuous column's thirds end: two values, or one if many rows tie."""
        return sorted({knot for knot in self.knots[1:-1] if knot < self.knots[-1]}) or [self.knots[0]]


def means_unknown(group: str) -> bool:
    folded = fold(group)
    return folded in MISSING_WORDS or bool(_UNKNOWN.fullmatch(folded))


def read_proxy(tables: Blocks[Table], header: Table, name: str) -> SensitiveColumn:
    groups = proxy_groups(header, name)
    if len(groups) > MAX_GROUPS:
        raise InputError(f"The proxy has {len(groups):,} groups, and the limit is {MAX_GROUPS}.")
    blank = tables.sum(lambda table: int(np.isnan(table.numbers(table.names[0])).sum()))
    return SensitiveColumn(name, groups, missing=blank, is_proxy=True)


def read_sensitive(
    tables: Blocks[Table],
    names: Sequence[str],
    mass: Blocks[Array | None],
    rows: int,
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
    bands: Bands | None = None,
) -> list[SensitiveColumn]:
    cuts = _checked_bands(bands, names)
    unbanded = [name for name in names if name not in cuts]

    def survey(table: Table, weights: Array | None) -> tuple[float, list[tuple[dict[Any, float], int]]]:
        return total(weights, table.rows), [
            (
                {...: 1} if name in continuous else _tally(table, name, name in categorical),
                int(isinstance(table.column(name), Factor)),
            )
            for name in unbanded
        ]

    columns = {name: _banded(tables, name, at) for name, at in cuts.items()}
    for name in cuts.keys() - set(continuous):  # 999 for "not known" would land in the top band
        (spread,) = measure_columns(tables.map(lambda table, name: table.numbers(name)[:, None], name), mass, rows)
        refuse_codes(Place("sensitive_features", name), spread.codes)
    size, surveys = tables.sum(survey, mass)
    for name, (tally, is_text) in zip(unbanded, surveys, strict=True):
        if name not in categorical and _is_continuous(name, tally, bool(is_text), size):
            (spread,) = measure_columns(tables.map(_complete, name), mass, rows)
            refuse_codes(Place("sensitive_features", name), () if name in continuous else spread.codes)
            marks = tuple(spread.sample.quantiles([0, 1 / 3, 2 / 3, 1, *TAILS, *(1 - t for t in TAILS)]).tolist())
            columns[name] = SensitiveColumn(name, knots=marks[:4], tails=marks[4:])
        else:
            columns[name] = _grouped(name, name_levels(tally if name in categorical else merge_spellings(name, tally)))
    return [columns[name] for name in names]


def _tally(table: Table, name: str, as_groups: bool) -> dict[Any, float]:
    """The column's levels, or the key `Ellipsis` where this block already shows it to be continuous."""
    column = table.column(name)
    if not (isinstance(column, Factor) or as_groups):
        for part in (column[:200], column):  # the first rows usually settle it
            present = part[~np.isnan(part)]
            if (present != np.round(present)).any() or len(pd.unique(present)) > MOST_CODES:
                return {...: 1}
    return table.tally(name)


def _is_continuous(name: str, tally: dict[Any, float], is_text: bool, size: float) -> bool:
    levels = [level for level in tally if level not in (None, MISSING)]
    if ... in tally:
        return True
    if len(levels) <= MAX_CODES or (is_text and not find_notation(tally)):
        return False
    if len(levels) <= MOST_CODES and size >= ROWS_PER_CODE * len(levels):
        raise InputError(
            f"The sensitive column {name!r} holds {len(levels)} distinct whole numbers, which may be codes for groups "
            "or a quantity. Say which, with ",
            Argument("categorical", [name]),
            " or ",
            Argument("continuous", [name]),
            ".",
            column=name,
        )
    return True


def _complete(table: Table, name: str) -> Array:
    advice = "Fill it in, drop those rows, or cut the column into groups with "
    table.refuse(name, np.isnan(table.numbers(name)), "a missing value (NaN)", advice, Argument("bands"), ".")
    return table.finite(name)[:, None]


def _grouped(name: str, rows_by_group: dict[str, float]) -> SensitiveColumn:
    groups = tuple(rows_by_group)
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"The sensitive column {name!r} has {len(groups):,} groups, and the limit is {MAX_GROUPS}. "
            "Merge its groups, or name it under ",
            Argument("continuous"),
            " if it is a quantity.",
        )
    not_known = tuple(number for number, group in enumerate(groups) if means_unknown(group))
    missing = round(sum(rows_by_group[groups[number]] for number in not_known))
    return SensitiveColumn(name, groups, missing=missing, unknown=not_known)


def _checked_bands(bands: Bands | None, names: Sequence[str]) -> dict[str, tuple[float, ...]]:
    if bands is not None and not isinstance(bands, Mapping):
        raise InputError("Bands are given by column, as in ", Argument("bands", {"age": [25, 62]}), ".")
    checked = {}
    for name, given in (bands or {}).items():
        if str(name) not in names:
            raise unknown("sensitive column", name, names)
        cuts = np.ravel(given)
        if cuts.dtype.kind not in "iuf" or not 0 < len(cuts) < MAX_GROUPS or not np.isfinite(cuts).all():
            raise InputError(
                Place("bands", str(name)), f" needs the numbers at which groups begin, such as [25, 62], not {given!r}."
            )
        checked[str(name)] = tuple(np.unique(cuts).astype(float).tolist())
    return checked


def _banded(tables: Blocks[Table], name: str, cuts: tuple[float, ...]) -> SensitiveColumn:
    def survey(table: Table) -> tuple[int, int]:
        values = table.numbers(name)
        table.refuse(name, np.isinf(values), "an infinite value")
        return int(np.isnan(values).sum()), int((values % 1 > 0).sum())

    missing, fractions = tables.sum(survey)
    whole = not fractions and all(cut.is_integer() for cut in cuts)

    def between(low: float, high: float) -> str:
        if not whole:
            return f"{low:.12g} to under {high:.12g}"
        return f"{low:.12g}" if high == low + 1 else f"{low:.12g} to {high - 1:.12g}"

    groups = [f"under {cuts[0]:.12g}", *(between(*ends) for ends in pairwise(cuts)), f"{cuts[-1]:.12g} and over"]
    if not missing:
        return SensitiveColumn(name, tuple(groups), cuts=cuts)
    return SensitiveColumn(name, (*groups, MISSING), missing=missing, unknown=(len(groups),), cuts=cuts)
