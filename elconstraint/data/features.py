"""Learn an encoding from the training rows, and refuse columns that cannot be meant as features."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import BLOCK_ROWS, Array, Blocks, total
from ..base.errors import Argument, InputError, Place, listing
from .align import as_names
from .curves import choose_knots, roughness
from .dates import refuse_dates
from .encoding import OTHER, Categorical, Encoding, Numeric, count_gaps, read_numeric
from .levels import MISSING, count_missing, level_name, match_levels, name_levels
from .matrix import Matrix
from .spread import EXACT_ROWS, SAMPLE_ROWS, Spread, measure
from .table import Factor, Table, is_quantity, parse_numbers

MAX_WIDTH = 5_000  # the Hessian is dense: 200 MB at this width
FAR_FROM_ZERO = 30  # in spreads; such a column is centred, which costs a copy
IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?(id|key|uuid)|index|unnamed: \d+)|.*[a-z](Id|ID)")

Tally = dict[Any, float]


@dataclass(frozen=True)
class Form:
    """How the user asked columns to enter the margin, where not as a free straight line."""

    curved: Collection[str] = ()
    all_curved: bool = False
    monotone: Mapping[str, int] = field(default_factory=dict)
    base_score: str | None = None
    classify: bool = True

    @property
    def columns(self) -> list[str]:
        return [*self.curved, *self.monotone, *as_names(self.base_score)]

    def is_probability(self, name: str) -> bool:
        return self.classify and name == self.base_score


STRAIGHT = Form()


@dataclass(frozen=True)
class Design:
    """The encoded training rows, less `shift`: the margin is matrix · (θ, intercept + shift'θ)."""

    matrix: Blocks[Matrix]
    encoding: Encoding
    shift: Array
    rows: int
    block_rows: int
    bounds: Array | None = None  # on θ: a row of lower ones and a row of upper ones, each 0 or infinite
    roughness: Array | None = None  # Q in the penalty θ'Qθ that keeps curves smooth

    def shifted(self, beta: Array, sign: float = 1) -> Array:
        """Coefficients in the user's terms as the matrix takes them, or back again with sign −1."""
        return np.append(beta[:-1], beta[-1] + sign * (self.shift @ beta[:-1]))

    def explicit(self, shifted: bool = False) -> sparse.csr_array:
        """All rows in one matrix, for a modelling language."""
        if not self.matrix.in_memory:
            raise InputError("Plain algebra and CVXPY need the rows in memory. On Dask data use solver='ipopt'.")
        matrix = sparse.vstack(self.matrix.collect(Matrix.explicit), format="csr")
        if shifted or not self.shift.any():
            return matrix
        return matrix + sparse.kron(np.ones((self.rows, 1)), sparse.csr_array(self.shift[None]), format="csr")


def read_design(
    tables: Blocks[Table],
    header: Table,
    mass: Blocks[Array | None],
    rows: int,
    *,
    unused: Collection[str] = (),
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
    may_shift: bool = True,
    min_rows: int = 1,
    counts: Blocks[Array | None] | None = None,
    form: Form = STRAIGHT,
) -> Design:
    """`mass` weighs the rows in quantiles. `counts` says how many people each stands for, if not one."""
    names = [name for name in header.names if name not in unused]
    if not names:
        raise InputError(Place("X"), " has no feature columns.")
    if len(names) > MAX_WIDTH:
        raise InputError(Place("X"), f" has {len(names):,} feature columns, and the limit is {MAX_WIDTH:,}.")
    textual = header.not_numeric() - {*continuous, form.base_score}
    candidates = [name for name in names if name in categorical or name in textual]
    if form.base_score in categorical:
        raise InputError(Place("X", form.base_score), " is the base score, so it cannot be categorical.")
    tallies = tables.sum(_tallies, candidates, categorical, counts) if candidates else {}
    grouped, curved = [], set(form.curved)
    for name, (tally, people) in tallies.items():
        if name not in categorical and not _holds_categories(name, tally, rows):
            continue
        if name not in form.monotone:
            grouped.append(_pooled(name, name_levels(tally), name_levels(people), min_rows))
        elif order := _order(tables, name, tally):
            grouped.insert(sum(bool(each.direction) for each in grouped), _ordered(name, order, tally, form))
        else:
            curved.add(name)  # codes that are numbers: a monotone curve also places those that training never saw
    if misplaced := [feature.name for feature in grouped if feature.name in form.curved]:
        raise InputError(
            Place("X", misplaced[0]), " holds categories, so it has no curve. Leave it out of ", Argument("shapes")
        )

    taken = {feature.name for feature in grouped}
    numeric = [Numeric(name, 0, 1, 0, log_odds=form.is_probability(name)) for name in names if name not in taken]
    numbers = tables.map(read_numeric, numeric)
    gaps = tables.sum(count_gaps, numbers, numeric).tolist()
    spreads = measure(numbers, mass, tables.map(lambda table: table.offset), rows)
    size = rows if counts is None else tables.sum(lambda table, each: total(each, table.rows), counts)
    for j, (feature, spread, missing) in enumerate(zip(numeric, spreads, gaps, strict=True)):
        name = feature.name
        if header.named and name not in continuous and _numbers_rows(name, spread, rows):
            raise _identifier(name, "continuous")
        if not 1e-100 < spread.scale < 1e100:
            raise InputError(Place("X", name), f" varies by about {spread.scale:.0e}. Change its units.")
        bends = name in curved or (form.all_curved and name != form.base_score and len(spread.sample.values) > 2)
        knots = choose_knots(spread.sample, size * (1 - missing / rows), min_rows) if bends else ()
        direction = form.monotone.get(name, 0)
        numeric[j] = replace(
            feature, median=spread.median, scale=spread.scale, missing=missing, knots=knots, direction=direction
        )

    encoding = Encoding(numeric, grouped, header.names, header.named, form.base_score)
    _check_width(encoding)
    shift = np.zeros(len(encoding.names))
    if may_shift and not sparse.issparse(header.data):
        for feature in numeric:
            if not feature.knots and abs(feature.median) > FAR_FROM_ZERO * feature.scale:
                shift[encoding.spans[feature.name]] = feature.median
    # Every block adds a width × width matrix to the Hessian, so wide data take longer blocks.
    block_rows = BLOCK_ROWS * int(np.clip((len(shift) / 400) ** 2, 1, 8))
    matrix = tables.map(encoding.training_block, shift).split(rows, block_rows)
    return Design(matrix, encoding, shift, rows, block_rows, _bounds(encoding), _roughness(encoding, size))


def _tallies(
    table: Table, names: Sequence[str], categorical: Collection[str], counts: Array | None
) -> dict[str, tuple[Tally, Tally]]:
    """The rows and the people at each level. A column of Python objects may hold numbers, and is then left out."""
    tallies = {}
    for name in names:
        if name in categorical or isinstance(table.column(name), Factor):
            tally = table.factor(name).tally()
            tallies[name] = tally, tally if counts is None else table.factor(name).tally(counts)
    return tallies


def _holds_categories(name: str, tally: Tally, rows: int) -> bool:
    refuse_dates(name, tally)
    if is_quantity(list(tally)):
        return False
    if rows >= 30 and len(tally) > 0.9 * (rows - tally.get(None, 0)) > 20:
        raise _identifier(name, "categorical")
    return True


def _pooled(name: str, levels: dict[str, float], people: dict[str, float], min_rows: int) -> Categorical:
    """Categories of under `min_rows` people become one. If that is still too small, they join the largest."""
    everyone, missing = sum(people.values()), count_missing(levels)
    rare = [level for level in levels if people.get(level, 0) < max(min_rows, 2) and not count_missing({level: 1})]
    rare_share = sum(people.get(level, 0) for level in rare) / everyone
    if min_rows == 1 or not rare:
        return Categorical(name, list(levels), missing, rare_share=rare_share)
    kept = sorted(levels.keys() - set(rare), key={level: k for k, level in enumerate(levels)}.__getitem__)
    pool = sum(people.get(level, 0) for level, at in zip(rare, match_levels(rare, kept), strict=True) if at < 0)
    fallback = OTHER if pool >= min_rows or not kept else max(kept, key=lambda level: people.get(level, 0))
    kept += [fallback] * (fallback not in kept)
    return Categorical(name, kept, missing, fallback=fallback, rare_share=rare_share)


def _order(tables: Blocks[Table], name: str, tally: Tally) -> list[Any]:
    """A monotone column's categories from low to high, or nothing if they are numbers."""

    def declared(table: Table) -> tuple[Any, ...]:
        dtype = None if table.is_matrix else table.data.dtypes.iloc[table.names.index(name)]
        return tuple(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else ()

    orders, present = set(tables.collect(declared)), [level for level in tally if level is not None]
    if len(orders) == 1 and (order := orders.pop()):
        return list(order)
    if all(isinstance(level, bool) for level in present):
        return [False, True]
    if not parse_numbers(present)[1].any():
        return []
    raise InputError(
        Place("X", name),
        f" holds categories in no order ({listing(sorted(map(str, present)))}), so it cannot be monotone. Number them "
        "from low to high, or declare their order, as with pandas.Categorical(values, order, ordered=True).",
    )


def _ordered(name: str, order: list[Any], tally: Tally, form: Form) -> Categorical:
    """Every level of the scale keeps its place, however rare. An unseen value gets the median level."""
    rows, levels = name_levels(tally), [level_name(level) for level in order]
    below = np.cumsum([rows.get(level, 0) for level in levels])
    median = levels[np.searchsorted(below, below[-1] / 2)]
    levels += [MISSING] * (MISSING in rows and MISSING not in levels)
    return Categorical(name, levels, count_missing(rows), form.monotone[name], fallback=median, rare_share=0.0)


def _bounds(encoding: Encoding) -> Array | None:
    signs = np.zeros(len(encoding.names))
    for name, span in encoding.spans.items():
        feature = encoding.feature(name)
        ends_outside_order = isinstance(feature, Categorical) and feature.levels[-1] == MISSING
        signs[span.start : span.stop - ends_outside_order] = feature.direction
    return np.where([signs > 0, signs < 0], 0, [[-np.inf], [np.inf]]) if signs.any() else None


def _roughness(encoding: Encoding, rows: float) -> Array | None:
    curves = [feature for feature in encoding.numeric if len(feature.knots) > 2]
    if not curves:
        return None
    quadratic = np.zeros((len(encoding.names), len(encoding.names)))
    for feature in curves:
        span = encoding.spans[feature.name]
        quadratic[span, span] = roughness(feature.knots, rows)
    return quadratic


def _check_width(encoding: Encoding) -> None:
    width = len(encoding.owners)
    if width <= MAX_WIDTH:
        return
    start = f"The features would make {width:,} columns, and the limit is {MAX_WIDTH:,}. "
    if sum(len(feature.knots) for feature in encoding.numeric) > width / 2 or not encoding.categorical:
        raise InputError(start, "Drop some, or name fewer in ", Argument("shapes"))
    widest = max(encoding.categorical, key=lambda feature: len(feature.levels))
    raise InputError(
        f"{start}Column {widest.name!r} has {len(widest.levels):,} categories. Leave it out with ",
        Argument("drop", [widest.name]),
        ", or pool more of them with a larger ",
        Argument("min_rows"),
    )


def _numbers_rows(name: str, spread: Spread, rows: int) -> bool:
    """Whole numbers without a repeat, either named like a key or too dense to be so by chance."""
    values, sampled = spread.sample.values, rows if rows <= EXACT_ROWS else SAMPLE_ROWS
    if sampled < 30 or len(values) < sampled or (values != np.round(values)).any():
        return False
    return bool(IDENTIFIER.fullmatch(name)) or np.ptp(values) < sampled**2 / 25


def _identifier(name: str, override: str) -> InputError:
    return InputError(
        f"Column {name!r} looks like a row identifier: nearly every row has its own value. Leave it out with ",
        Argument("drop", [name]),
        ", or name it under ",
        Argument(override),
        " if it is a real feature.",
        column=name,
    )
