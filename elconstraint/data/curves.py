"""Curves as columns. Between two knots a ramp climbs from 0 to 1, so its coefficient is the curve's rise there.

A sum of ramps is flat beyond the knots, and monotone exactly when their coefficients share a sign.
"""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array
from .spread import Distribution

MOST_PIECES = 16
STIFF_ROWS = 2_500  # at this many rows a squared bend costs 1; a small sample stays nearer to a straight line


def ramps(values: Array, knots: Sequence[float]) -> Array:
    """Rows by pieces."""
    at = np.array(knots, dtype=float)[:, None]
    climbed = values.clip(at[:-1], at[1:])
    climbed -= at[:-1]
    climbed /= np.diff(at, axis=0)
    return climbed.T


def choose_knots(column: Distribution, rows: float, min_rows: int) -> tuple[float, ...]:
    """Quantiles of a column that stands for `rows` rows, or nothing if it has too few values to bend.

    No value weighs more than one piece, so that a common one, such as a gain of 0, leaves the knots to the rest.
    The outer knots have `min_rows` rows at or beyond them, and so do not tell one person's extreme value.
    """
    if len(column.values) < 2:
        return ()
    counts = column.mass * (rows / column.mass.sum())
    edge = min(min_rows / rows, 0.25) * (1 - 1e-9)
    cumulative = np.cumsum(counts) / rows
    first, last = np.searchsorted(cumulative, [edge, 1 - edge]).clip(max=len(counts) - 1)
    pieces = int(np.clip(np.sqrt(rows - counts.max()) / 3, 2, MOST_PIECES))
    inner = np.arange(first, last + 1)
    if len(inner) > pieces + 1:
        capped = np.cumsum(np.minimum(counts, _cap(counts, pieces)))
        inner = np.searchsorted(capped, capped[-1] * (np.arange(1, pieces) / pieces - 1e-9)).clip(first, last)
    knots = column.values[np.unique([first, *inner, last])]
    knots = knots[np.append(True, np.diff(knots) > 1e-14 * np.abs(knots[1:]))]  # 0.1 + 0.2 is 0.3
    return _rounded(knots) if len(knots) > 1 else ()


def _cap(counts: Array, pieces: int) -> float:
    """The weight of one piece, once every value that weighs more has been cut down to it."""
    heaviest = np.sort(counts)[::-1][: pieces - 1]
    rest = counts.sum() - np.append(0, np.cumsum(heaviest))
    return float((rest / (pieces - np.arange(pieces))).min())


def _rounded(knots: Array) -> tuple[float, ...]:
    """To a hundredth of the nearest knot's distance or better, since knots are read in the coefficients' names."""
    gaps = np.diff(knots)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    digits = 2 - np.floor(np.log10(nearest)).astype(int)
    return tuple(round(knot, places) for knot, places in zip(knots.tolist(), digits.tolist(), strict=True))


def roughness(knots: Sequence[float], rows: float) -> Array:
    """Q, such that θ'Qθ sums the squared bends. A straight line has none.

    A bend is the change of slope at a knot, times the harmonic mean of the two pieces' lengths. So it has
    the margin's unit, and a long thin tail may turn as freely as the crowded middle.
    """
    lengths = np.diff(knots)
    left, right = lengths[:-1, None], lengths[1:, None]
    bends = np.diff(np.diag(1 / lengths), axis=0) * (2 / (1 / left + 1 / right))
    return np.clip(STIFF_ROWS / rows, 0.1, 5) * bends.T @ bends
