"""Learn an encoding from the training rows, and refuse columns that cannot be meant as features."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..base.blocks import BLOCK_ROWS, Array, Blocks
from ..base.errors import Argument, InputError, Place
from .dates import refuse_dates
from .encoding import Categorical, Encoding, Numeric, count_gaps
from .levels import count_missing, name_levels
from .matrix import Matrix
from .spread import EXACT_ROWS, SAMPLE_ROWS, Spread, measure
from .table import Factor, Table, is_quantity

MAX_WIDTH = 5_000  # the Hessian is dense: 200 MB at this width
FAR_FROM_ZERO = 30  # in spreads; such a column is centred, which costs a copy
IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?(id|key|uuid)|index|unnamed: \d+)|.*[a-z](Id|ID)")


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
) -> Design:
    names = [name for name in header.names if name not in unused]
    if not names:
        raise InputError(Place("X"), " has no feature columns.")
    if len(names) > MAX_WIDTH:
        raise InputError(Place("X"), f" has {len(names):,} feature columns, and the limit is {MAX_WIDTH:,}.")
    grouped = []
    textual = header.not_numeric()
    candidates = [name for name in names if name in categorical or (name in textual and name not in continuous)]
    tallies = tables.sum(_tallies, candidates, categorical) if candidates else {}
    for name, tally in tallies.items():
        if name not in categorical:
            refuse_dates(name, tally)
        if name in categorical or not is_quantity(list(tally)):
            if name not in categorical and rows >= 30 and len(tally) > 0.9 * (rows - tally.get(None, 0)) > 20:
                raise _identifier(name, "categorical")
            levels = name_levels(tally)
            grouped.append(Categorical(name, list(levels), count_missing(levels)))
    _check_width(len(names), grouped)

    numeric_names = [name for name in names if all(name != feature.name for feature in grouped)]
    numbers = tables.map(Table.matrix, numeric_names)
    gaps = tables.sum(count_gaps, numeric_names, numbers)
    spreads = measure(numbers, mass, tables.map(lambda table: table.offset), rows)
    numeric, sampled = [], rows if rows <= EXACT_ROWS else SAMPLE_ROWS
    for name, spread, missing in zip(numeric_names, spreads, gaps.tolist(), strict=True):
        if header.named and name not in continuous and _numbers_rows(name, spread, sampled):
            raise _identifier(name, "continuous")
        if not 1e-100 < spread.scale < 1e100:
            raise InputError(Place("X", name), f" varies by about {spread.scale:.0e}. Change its units.")
        numeric.append(Numeric(name, spread.median, spread.scale, missing))

    encoding = Encoding(numeric, grouped, header.names, header.named)
    shift = np.zeros(len(encoding.names))
    if may_shift and not sparse.issparse(header.data):
        shift[: len(numeric)] = [f.median * (abs(f.median) > FAR_FROM_ZERO * f.scale) for f in numeric]
    # Every block adds a width × width matrix to the Hessian, so wide data take longer blocks.
    block_rows = BLOCK_ROWS * int(np.clip((len(shift) / 400) ** 2, 1, 8))
    matrix = tables.map(encoding.training_block, shift).split(rows, block_rows)
    return Design(matrix, encoding, shift, rows, block_rows)


def _tallies(table: Table, names: Sequence[str], categorical: Collection[str]) -> dict[str, dict[Any, float]]:
    """A column of Python objects may turn out to hold numbers, and is then left out."""
    return {
        name: table.factor(name).tally()
        for name in names
        if name in categorical or isinstance(table.column(name), Factor)
    }


def _check_width(columns: int, grouped: list[Categorical]) -> None:
    width = columns + sum(len(feature.levels) - 1 for feature in grouped)
    if width > MAX_WIDTH:
        widest = max(grouped, key=lambda feature: len(feature.levels))
        raise InputError(
            f"The features would make {width:,} columns, and the limit is {MAX_WIDTH:,}. Column {widest.name!r} "
            f"has {len(widest.levels):,} categories. Leave it out with ",
            Argument("drop", [widest.name]),
            ", or merge its rare categories.",
        )


def _numbers_rows(name: str, spread: Spread, sampled: int) -> bool:
    """Whole numbers without a repeat, either named like a key or too dense to be so by chance."""
    values = spread.sample.values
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
