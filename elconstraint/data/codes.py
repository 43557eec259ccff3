"""Codes for a missing value, such as 999999999, which pass for amounts and flatten a column's coefficient."""

import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import product

from ..base.blocks import Array
from ..base.errors import Argument, DataWarning, InputError, Place, listing
from .levels import level_name
from .quantities import MAX_CODES

MOST_CODES = 3  # at either end of a column, as in 997, 998 and 999
# A code's gap to the other values, in lengths of their whole range. A top-coded amount, such as Adult's capital
# gain of 99999, is within 2. One that is written like a code needs less of a gap than any other value.
GAP_IF_LIKE_CODE, GAP = 5, 20
LIKE_CODE = re.compile(r"-?(9+[6-9](\.\d+)?|([1678])\3\3+)")


def far_values(values: Array) -> tuple[float, ...]:
    """Those of a column's distinct, sorted values that stand far apart from all the others."""
    inner = values[MOST_CODES:-MOST_CODES]
    if len(inner) and values[-1] - values[0] < GAP_IF_LIKE_CODE * (inner[-1] - inner[0]):
        return ()
    ends = [*values[: MOST_CODES + 1].tolist(), *values[MOST_CODES + 1 :][-MOST_CODES - 1 :].tolist()]
    found: tuple[float, ...] = ()
    for below, above in product(range(MOST_CODES + 1), repeat=2):
        rest = len(values) - below - above
        if rest < 2 or below + above <= len(found):
            continue
        low, high = ends[below], ends[-1 - above]
        outside = (*ends[:below], *ends[len(ends) - above :])
        gaps = [max(low - value, value - high) / (high - low) for value in outside]
        if min(gaps) > GAP_IF_LIKE_CODE and all(
            LIKE_CODE.fullmatch(level_name(value)) or (gap > GAP and rest > MAX_CODES)
            for value, gap in zip(outside, gaps, strict=True)
        ):
            found = outside
    return found


def refuse_codes(place: Place, codes: Sequence[float]) -> None:
    """`codes` are those of a column's `Spread`."""
    if codes:
        plain = [int(code) if code.is_integer() else code for code in codes]
        raise InputError(
            place,
            f" repeats {listing(plain)}, so far from its other values that the model could not tell those apart. "
            "If that is a code for a missing value, say so with ",
            Argument("missing", {place.column: plain}),
            ". If it is a real amount, name the column under ",
            Argument("continuous"),
            ".",
        )


def warn_of_strays(strays: Mapping[str, Sequence[float]]) -> None:
    """`strays` are those of each column's `Spread`. One cell is too little to tell a mistake from an amount."""
    if found := {name: values[0] for name, values in strays.items() if values}:
        warnings.warn(
            f"One cell of {listing(found)} ({', '.join(map(level_name, [*found.values()][:5]))}) lies so far from the "
            "rest that it alone may set the column's coefficient. If it is a mistake, correct it or name it under "
            "missing=. If not, name the column under continuous=.",
            DataWarning,
            stacklevel=5,
        )
