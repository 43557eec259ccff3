"""Learn an encoding from the training rows, and refuse columns that cannot be meant as features."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..base.blocks import BLOCK_ROWS, Array, Blocks, total, weighted
from ..base.errors import Argument, DataWarning, InputError, Place, listing
from .align import as_names
from .categories import Tally, ordered, pooled
from .codes import refuse_codes, warn_of_strays
from .curves import choose_knots, roughness
from .dates import refuse_dates
from .encoding import Categorical, Encoding, Numeric, count_gaps, read_numeric
from .levels import merge_spellings, name_levels
from .matrix import MAX_DENSE_WIDTH, Matrix, column_of
from .missing import MISSING, declared_for
from .quantities import Notation, find_notation
from .repeats import FEWEST_ROWS
from .spread import Spread, measure_columns
from .table import Factor, Table

MAX_WIDTH = 1_000_000
FAR_FROM_ZERO = 30  # in spreads; such a column is centred, which costs a copy
IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?(id|key|uuid)|index|unnamed: \d+)|.*[a-z](Id|ID)")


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
    unused = set(unused)
    names = [name for name in header.names if name not in unused]
    if not names:
        raise InputError(Place("X"), " has no feature columns.")
    if len(names) > MAX_WIDTH:
        raise InputError(Place("X"), f" has {len(names):,} feature columns, and the limit is {MAX_WIDTH:,}.")
    if form.base_score in categorical:
        raise InputError(Place("X", form.base_score), " is the base score, so it cannot be categorical.")
    textual = header.not_numeric()
    candidates = [name for name in names if name in categorical or name in textual]
    tallies = tables.sum(_tallies, candidates, categorical, counts) if candidates else {}
    grouped: list[Categorical] = []
    notations, curved = {}, set(form.curved)
    for name, (tally, headcount) in tallies.items():
        if name not in categorical:
            refuse_dates(name, tally)
        notation = None if name in categorical else find_notation(tally)
        if notation or name in continuous or name == form.base_score:
            notations[name] = notation or Notation()
        elif name not in form.monotone:
            levels = name_levels(tally if name in categorical else _as_categories(name, tally, rows))
            grouped.append(pooled(name, levels, None if counts is None else headcount, min_rows))
        elif steps := ordered(tables, name, tally, form.monotone[name], min_rows):
            grouped.append(steps)
        else:
            curved.add(name)  # codes that are numbers: a monotone curve also places those that training never saw
    if misplaced := [feature.name for feature in grouped if feature.name in form.curved]:
        why = " holds categories, so it has no curve. Leave it out of "
        raise InputError(Place("X", misplaced[0]), why, Argument("shapes"), ".")
    if notations:
        tables = tables.map(Table.reading, notations)

    def missing_values(name: str) -> tuple[str, ...]:
        return tuple(declared_for(header.missing, name))

    taken = {feature.name for feature in grouped}
    numeric = [Numeric(name, 0, 1, 0, log_odds=form.is_probability(name)) for name in names if name not in taken]
    numbers = tables.map(read_numeric, numeric)
    size = rows if counts is None else tables.sum(lambda table, each: total(each, table.rows), counts)
    spreads, trusted = measure_columns(numbers, mass, rows), {*continuous, form.base_score}
    if any(spread.infinite for spread in spreads):
        tables.sum(count_gaps, numbers, numeric)  # which refuses them, and names the rows
    for j, spread in enumerate(spreads):
        name, missing = numeric[j].name, spread.gaps
        _check_quantity(name, spread, header.named, name in trusted)
        bends = name in curved or (form.all_curved and name != form.base_score and len(spread.sample.values) > 2)
        knots = choose_knots(spread.sample, size * (1 - missing / rows), min_rows) if bends else ()
        unit, decimal = notations.get(name, Notation())
        direction, log_odds = form.monotone.get(name, 0), numeric[j].log_odds
        numeric[j] = Numeric(
            name, spread.median, spread.scale, missing, knots, direction, log_odds, unit, decimal, missing_values(name)
        )
    warn_of_strays({f.name: each.strays for f, each in zip(numeric, spreads, strict=True) if f.name not in trusted})
    if min_rows > 1:
        may_drop = header.named and size >= FEWEST_ROWS
        numeric = _without_small_cells(numeric, spreads, numbers, counts, min_rows, may_drop, form.columns)
    if not numeric and not grouped:
        raise InputError(Place("X"), " has no column that varies in enough rows. Lower ", Argument("min_rows"), ".")
    grouped = [replace(feature, missing_values=missing_values(feature.name)) for feature in grouped]
    grouped.sort(key=lambda feature: not feature.direction)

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
    """The rows and the people at each value. A column of Python objects may hold numbers, and is then left out."""
    return {
        name: (table.tally(name), {} if counts is None else table.factor(name).tally(counts))
        for name in names
        if name in categorical or isinstance(table.column(name), Factor)
    }


def _as_categories(name: str, tally: Tally, rows: int) -> Tally:
    if rows >= 30 and len(tally) > 0.9 * (rows - tally.get(None, 0)) > 20:
        raise _identifier(name, "categorical")
    return merge_spellings(name, tally)


def _check_quantity(name: str, spread: Spread, named: bool, trusted: bool) -> None:
    if not trusted:
        refuse_codes(Place("X", name), spread.codes)
    if not trusted and named and _numbers_rows(name, spread):
        raise _identifier(name, "continuous")
    if not 1e-100 < spread.scale < 1e100:
        raise InputError(Place("X", name), f" varies by about {spread.scale:.0e}. Change its units.")


def _without_small_cells(
    numeric: list[Numeric],
    spreads: list[Spread],
    numbers: Blocks[Any],
    counts: Blocks[Array | None] | None,
    min_rows: int,
    may_drop: bool,
    wanted: Collection[str],
) -> list[Numeric]:
    """A coefficient that under `min_rows` people decide would tell their outcome.

    So a few gaps get no indicator, and a column in which only a few differ from the rest is left out.
    """

    def is_doubtful(feature: Numeric, mass: Array) -> bool:
        if feature.missing:
            return counts is not None or feature.missing < min_rows
        return may_drop and len(mass) > 1 and mass.max() > 0.8 * mass.sum()

    medians = {j: f.median for j, f in enumerate(numeric) if is_doubtful(f, spreads[j].sample.mass)}

    def count(block: Any, each: Array | None) -> Array:
        people = np.zeros((len(medians), 2))
        for row, (j, median) in zip(people, medians.items(), strict=True):
            values = column_of(block, j)
            row[:] = [weighted(rows, each).sum() for rows in (np.isnan(values), np.abs(values - median) > 0)]
        return people

    kept = dict(enumerate(numeric))
    for j, (gaps, unusual) in zip(medians, numbers.sum(count, counts) if medians else (), strict=True):
        if numeric[j].missing and gaps < min_rows:
            kept[j] = replace(numeric[j], missing=0, few_missing=True)
        if may_drop and 0 < unusual < min_rows and not kept[j].missing and numeric[j].name not in wanted:
            del kept[j]
    if dropped := [feature.name for j, feature in enumerate(numeric) if j not in kept]:
        message = f"Left out {listing(dropped)}, in which fewer than min_rows={min_rows} rows differ from the rest."
        warnings.warn(message, DataWarning, stacklevel=5)
    return list(kept.values())


def _bounds(encoding: Encoding) -> Array | None:
    signs = np.zeros(len(encoding.names))
    for feature in (each for kind in (encoding.numeric, encoding.categorical) for each in kind if each.direction):
        span = encoding.spans[feature.name]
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
    """Ramps and steps are dense columns, and the curves' penalty is a dense matrix."""
    ramps = sum(len(feature.knots) for feature in encoding.numeric)
    dense = ramps or any(feature.direction for feature in encoding.categorical)
    width, limit = len(encoding.owners), MAX_DENSE_WIDTH if dense else MAX_WIDTH
    if width <= limit:
        return
    start = f"The features would make {width:,} columns, and the limit is {limit:,}"
    start += " with curves or ordered categories. " if dense else ". "
    if ramps > width / 2 or not encoding.categorical:
        raise InputError(start, "Drop some, or name fewer in ", Argument("shapes"), ".")
    widest = max(encoding.categorical, key=lambda feature: len(feature.levels))
    raise InputError(
        f"{start}Column {widest.name!r} has {len(widest.levels):,} categories. Leave it out with ",
        Argument("drop", [widest.name]),
        ", or pool more of them with a larger ",
        Argument("min_rows"),
        ".",
    )


def _numbers_rows(name: str, spread: Spread) -> bool:
    """Whole numbers without a repeat, either named like a key or too dense to be so by chance."""
    values, sampled = spread.sample.values, spread.sampled
    if sampled < 30 or len(values) < sampled or any((part % 1).any() for part in (values[:8], values)):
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
