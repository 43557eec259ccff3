"""The sums over rows that programs are made of, with their derivatives in each row's score r and in λ.

`program.derivatives` carries these derivatives through the score, its centring and the features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..base.blocks import Array, Blocks, every, weighted
from ..base.coded import minus_outer
from ..base.linalg import inner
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


@dataclass(frozen=True, eq=False)
class LikelihoodSums:
    """The two constraints of (8), with g = a·r − offset for a row's columns a: 2 Σ log(1 + λ'g), then Σ g / (1 + λ'g).

    Write d₁, d₂ and d₃ for the derivatives of the logarithm at 1 + λ'g, and b = λ'a for that argument's slope in r.
    """

    score: Smooth
    lams: int
    size: float
    offset: Array | None = None
    centred: bool = True

    @property
    def outputs(self) -> int:
        return 1 + self.lams

    def first(self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array) -> FirstDerivatives:
        """A row adds 2·log and g·d₁. Their slopes are 2b·d₁ and a·d₁ + g·b·d₂ in r, and 2g·d₁ and gg'·d₂ in λ."""
        a, g = rows.columns, self._residuals(rows, r)
        if not lam.any():  # as in all long steps: the logarithm is 0, d₁ = 1 and d₂ = −1
            counted = weighted(g, rows.counts)
            equation, slopes = counted.sum(axis=1), np.vstack([np.zeros_like(r), weighted(a, rows.counts)])
            return FirstDerivatives(np.append(0, equation), slopes, np.vstack([2 * equation, -inner(counted, g)]))
        b, (log, d1, d2) = np.dot(lam, a), pseudo_log(1 + np.dot(lam, g), self.size, rows.counts)
        equation, bend = g @ d1, b * d2
        slopes = a * (d1 + r * bend)  # with g written out, this takes one product with the columns
        if self.offset is not None:
            slopes = minus_outer(slopes, self.offset, weighted(bend, rows.weights))
        return FirstDerivatives(
            np.append(2 * log, equation),
            np.vstack([2 * b * d1, slopes]),
            np.vstack([2 * equation, inner(g * d2, g)]),
        )

    def second(
        self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array, multipliers: Array
    ) -> SecondDerivatives:
        """With multipliers p / 2 and μ, a row adds F = p·log + e·d₁, where e = μ'g has the slope v = μ'a in r.

        Let F₁ = p·d₁ + e·d₂ and F₂ = p·d₂ + e·d₃ be F's derivatives in the logarithm's argument. By the chain rule,

            ∂F/∂r = b·F₁ + v·d₁                     ∂²F/∂r²   = b²·F₂ + 2v·b·d₂
            ∂F/∂λ = g·F₁                            ∂²F/∂λ∂r  = a·F₁ + g·(b·F₂ + v·d₂)
                                                    ∂²F/∂λ∂λ' = gg'·F₂
        """
        a, g, p = rows.columns, self._residuals(rows, r), 2 * multipliers[0]
        b, v, e, u = np.dot(lam, a), np.dot(multipliers[1:], a), np.dot(multipliers[1:], g), 1 + np.dot(lam, g)
        _, d1, d2 = pseudo_log(u, self.size, rows.counts)
        is_log = np.abs(d1 + u * d2) < 1e-12 * d1
        d3 = np.divide(-2 * d2, u, out=np.zeros_like(u), where=is_log)  # zero on the quadratic piece
        f1, f2 = p * d1 + e * d2, p * d2 + e * d3
        mixed = b * f2 + v * d2
        return SecondDerivatives(b * f1 + v * d1, b * (mixed + v * d2), a * f1 + g * mixed, (g * f2) @ g.T)

    def _residuals(self, rows: MomentRows, r: Array) -> Array:
        g = rows.columns * r
        return g if self.offset is None else minus_outer(g, self.offset, rows.weights)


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

    @property
    def offset(self) -> Array | None:
        return getattr(self.function, "offset", None)

    def thinned(self, step: int) -> "Term":
        return replace(self, rows=self.rows.map(_standing_for_all, step).keep())


def are_like(some: Sequence[Term], others: Sequence[Term]) -> bool:
    """Whether they are the same kinds of sum, of the same scores and rows. The rows settle all else but offsets."""
    first, second = ([(t.rows, type(t.function), t.function.score) for t in terms] for terms in (some, others))
    return first == second


def _standing_for_all(rows: MomentRows, step: int) -> MomentRows:
    """Every step-th row, standing for the rows left out."""
    kept = every(rows, step)
    return kept._replace(counts=weighted(np.full(kept.columns.shape[1], float(step)), kept.counts))
