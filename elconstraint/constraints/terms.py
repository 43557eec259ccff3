"""The sums over rows that programs are made of, with their derivatives in each row's score r and in λ.

`program.derivatives` carries these derivatives through the score, its centring and the features.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..base.blocks import Array, Blocks, take, weighted
from ..el import pseudo_log
from ..fairness.moments import MomentRows
from ..fairness.scores import BlockMargins, Smooth


class FirstDerivatives(NamedTuple):
    values: Array
    by_score: Array  # outputs × rows
    by_lam: Array  # outputs × λ


class SecondDerivatives(NamedTuple):
    """Derivatives of the outputs' sum, weighted by their multipliers."""

    slope: Array
    curvature: Array | float
    cross: Array  # λ × rows
    lam_lam: Array


def first_without_lam(values: Array, by_score: Array) -> FirstDerivatives:
    return FirstDerivatives(values, by_score, np.empty((len(values), 0)))


def second_without_lam(slope: Array, curvature: Array | float) -> SecondDerivatives:
    return SecondDerivatives(slope, curvature, np.empty((0, len(slope))), np.empty((0, 0)))


@dataclass(frozen=True)
class ScoreSums:
    """Σ column · h for each column: n times a covariance, where the columns are centred."""

    score: Smooth
    outputs: int
    centred: bool = False
    lams: int = 0

    def first(self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array) -> FirstDerivatives:
        columns = weighted(rows.columns, rows.counts)
        return first_without_lam(columns @ r, columns)

    def second(
        self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array, multipliers: Array
    ) -> SecondDerivatives:
        return second_without_lam(weighted(np.dot(multipliers, rows.columns), rows.counts), 0.0)


@dataclass(frozen=True)
class LikelihoodSums:
    """The two constraints of (8), with g = columns · r: 2 Σ log(1 + λ'g), then Σ g / (1 + λ'g)."""

    score: Smooth
    lams: int
    size: float
    centred: bool = True

    @property
    def outputs(self) -> int:
        return 1 + self.lams

    def first(self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array) -> FirstDerivatives:
        a, b = rows.columns, np.dot(lam, rows.columns)
        tilt, g = b * r, a * r
        log, d1, d2 = (weighted(part, rows.counts) for part in pseudo_log(1 + tilt, self.size, rows.counts))
        equation = g @ d1
        return FirstDerivatives(
            np.append(2 * log.sum(), equation),
            np.vstack([2 * b * d1, a * (d1 + tilt * d2)]),
            np.vstack([2 * equation, (g * d2) @ g.T]),
        )

    def second(
        self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array, multipliers: Array
    ) -> SecondDerivatives:
        a, b, v = rows.columns, np.dot(lam, rows.columns), np.dot(multipliers[1:], rows.columns)
        tilt, g, price = b * r, a * r, 2 * multipliers[0]
        _, d1, d2 = pseudo_log(1 + tilt, self.size, rows.counts)
        d3 = -2 * d1 * d2 * (d1 * (1 + tilt) > 1 - 1e-12)  # zero on the quadratic piece
        d1, d2, d3 = (weighted(part, rows.counts) for part in (d1, d2, d3))
        once, twice = d1 + tilt * d2, v * (2 * d2 + tilt * d3)
        return SecondDerivatives(
            price * b * d1 + v * once,
            b * (price * b * d2 + twice),
            a * (price * once + r * twice),
            (g * (price * d2 + v * r * d3)) @ g.T,
        )


class RowFunction(Protocol):
    """Some sums over rows of a function of each row's score."""

    @property
    def score(self) -> Smooth: ...
    @property
    def centred(self) -> bool: ...
    @property
    def outputs(self) -> int: ...
    @property
    def lams(self) -> int: ...
    def first(self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array) -> FirstDerivatives: ...
    def second(
        self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array, multipliers: Array
    ) -> SecondDerivatives: ...


@dataclass(frozen=True, eq=False)
class Term:
    function: RowFunction
    rows: Blocks[MomentRows]

    def thinned(self, step: int) -> "Term":
        return replace(self, rows=self.rows.map(_thinned, step).keep())


def _thinned(rows: MomentRows, step: int) -> MomentRows:
    """Every step-th row, standing for the rows left out."""
    kept = take(rows, np.arange(0, rows.columns.shape[1], step))
    return kept._replace(counts=weighted(np.full(kept.columns.shape[1], float(step)), kept.counts))
