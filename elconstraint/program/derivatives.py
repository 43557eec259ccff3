"""Several terms on the same margins, with exact first and second derivatives in (θ, intercept, λ).

However many terms there are, each block forms one product v'X for all gradients and one X'WX for the Hessian.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..constraints.terms import RowFunction, Term, are_like
from ..data.matrix import Matrix
from ..fairness.moments import MomentRows
from ..fairness.scores import MARGIN, BlockMargins
from .workspace import GramCache, Workspace

BARRIER = 0.05  # small enough to change only the weights of rows whose margins are beyond 7


class TermAtPoint(NamedTuple):
    """One term at one point, as the blocks need it."""

    function: RowFunction
    lam: Array
    mean: float = 0.0  # h̄, where the term is centred
    mass: float = 1.0
    mean_gradient: Array | None = None
    slope_sums: Array | None = None  # of each output in the centred scores, over all rows


class SumsAtPoint(NamedTuple):
    terms: Sequence[Term]
    beta: Array
    pieces: list[TermAtPoint]
    values: Array
    jacobian: Array  # outputs × (β, then each term's λ)
    products: Array  # v'X, from which the Jacobian in β is made. `StreamedSums` may have it for a nearby v

    @property
    def statistic(self) -> float:
        """The sum of the tests' first outputs, which is T where λ is right."""
        outputs = _slices([piece.function.outputs for piece in self.pieces])
        return sum(self.values[own.start] for own, piece in zip(outputs, self.pieces, strict=True) if len(piece.lam))


Parts = list[tuple[Array, Array, Array]]  # for each term its values, their Jacobian in λ, and their slopes' sums


class TermSums:
    """With `rough`, features in single precision give Jacobians in it too. The values are always exact."""

    def __init__(self, work: Workspace, terms: Sequence[Term], rough: bool = False) -> None:
        self.work, self.terms, self.rough = work, terms, rough
        self._rows = [term.rows for term in terms]
        self.output_slices = _slices([term.function.outputs for term in terms])
        self.lam_slices = _slices([term.function.lams for term in terms])
        self.outputs, self.lams = self.output_slices[-1].stop, self.lam_slices[-1].stop

    def evaluate(self, beta: Array, lam: Array, known: SumsAtPoint | None = None) -> SumsAtPoint:
        """`known` is an earlier answer, which is of use if it was for this point."""
        pieces = [TermAtPoint(term.function, lam[at]) for term, at in zip(self.terms, self.lam_slices, strict=True)]
        if known and not self._is_at(known, beta, lam):
            known = None
        if known and all(np.array_equal(a.offset, b.offset) for a, b in zip(known.terms, self.terms, strict=True)):  # type: ignore[arg-type]
            return known
        pieces, parts, products = self._sum(beta, pieces, known)
        width, row = len(beta), 0
        jacobian = np.zeros((self.outputs, width + self.lams))
        for k, (piece, (_, by_lam, slope_sums)) in enumerate(zip(pieces, parts, strict=True)):
            own = jacobian[self.output_slices[k]]
            own[:, :width], own[:, width:][:, self.lam_slices[k]] = products[row : row + len(own)], by_lam
            row += len(own)
            if piece.function.centred:
                mean_gradient, row = products[row] / piece.mass, row + 1
                own[:, :width] -= np.outer(slope_sums, mean_gradient)
                pieces[k] = piece._replace(mean_gradient=mean_gradient, slope_sums=slope_sums)
        return SumsAtPoint(self.terms, beta, pieces, np.concatenate([part[0] for part in parts]), jacobian, products)

    def _is_at(self, known: SumsAtPoint, beta: Array, lam: Array) -> bool:
        known_lam = np.concatenate([piece.lam for piece in known.pieces])
        return np.array_equal(known.beta, beta) and np.array_equal(known_lam, lam) and are_like(known.terms, self.terms)

    def _sum(
        self, beta: Array, pieces: list[TermAtPoint], known: SumsAtPoint | None
    ) -> tuple[list[TermAtPoint], Parts, Array]:
        points = self.work.points(beta)
        pieces = self._centred(points, pieces)
        return pieces, *self.work.matrix.sum(first_sums, points, pieces, self.rough, *self._rows)

    def _centred(self, points: Blocks[BlockMargins], pieces: list[TermAtPoint]) -> list[TermAtPoint]:
        if not any(piece.function.centred for piece in pieces):
            return pieces
        sums = points.sum(_score_sums, pieces, *self._rows)
        return [p._replace(mean=h / mass, mass=mass) for p, (h, mass) in zip(pieces, sums, strict=True)]

    def curvature(self, at: SumsAtPoint, nu: Array, convex: bool = False, rough: bool = False) -> Array:
        """The Hessian in β of the loss plus ν times the conditions' sums, where λ = 0. There it is X'WX alone.

        With `convex`, the conditions may not take more than half of a row's weight away. With `rough`, single
        precision will do.
        """
        weights = self._row_weights(at, nu, convex)
        return self.work.matrix.sum(Matrix.gram, weights, np.float32) if rough else self.work.grams.sum(_gram, weights)

    def curvature_diagonal(self, at: SumsAtPoint, nu: Array) -> Array:
        """The convex `curvature`'s diagonal and its last column.

        A row with an extreme value has no weight until a step carries it across the cut-off, and then a huge one. So
        each keeps the weight of a logarithmic barrier there, which does not depend on that value.
        """
        weights = self._row_weights(at, nu, True).map(_with_barrier, self.work.points(at.beta), self._rows[0])
        return self.work.matrix.sum(Matrix.gram_diagonal, weights)

    def _row_weights(self, at: SumsAtPoint, nu: Array, convex: bool) -> Blocks[Array]:
        by_term = [nu[own] for own in _slices([t.function.outputs - t.function.centred for t in self.terms[1:]])]
        return self.work.points(at.beta).map(_weights_at_zero, at.pieces, by_term, convex, *self._rows)

    def hessian(self, at: SumsAtPoint, multipliers: Array, exact: bool = False) -> Array:
        """Of Σ multiplier · output."""
        by_term = [multipliers[outputs] for outputs in self.output_slices]
        points = self.work.points(at.beta)
        gram, parts, products = self.work.grams.sum(_second_sums, points, at.pieces, by_term, exact, *self._rows)
        width, row = len(at.beta), 0
        hessian = np.zeros((width + self.lams, width + self.lams))
        hessian[:width, :width] = gram
        for piece, lams, part in zip(at.pieces, self.lam_slices, parts, strict=True):
            if piece.mean_gradient is None:
                continue
            # Centring adds terms of low rank: products with the gradient of h̄.
            lam_lam, sums = part
            own = products[row : row + len(sums)]
            row += len(sums)
            half = np.outer(own[0] - sums[0] / 2 * piece.mean_gradient, piece.mean_gradient)
            hessian[:width, :width] -= half + half.T
            lams = slice(width + lams.start, width + lams.stop)
            hessian[lams, :width] = own[1:] - np.outer(sums[1:], piece.mean_gradient)
            hessian[:width, lams], hessian[lams, lams] = hessian[lams, :width].T, lam_lam
        return hessian


def _slices(lengths: list[int]) -> list[slice]:
    return [slice(int(end) - n, int(end)) for n, end in zip(lengths, np.cumsum(lengths), strict=True)]


def _score_sums(point: BlockMargins, pieces: list[TermAtPoint], *rows: MomentRows) -> Array:
    return np.array(
        [
            block.score_sums(point.score(function.score)) if function.centred else (0, 1)
            for (function, *_), block in zip(pieces, rows, strict=True)
        ]
    )


def first_sums(
    matrix: Matrix, point: BlockMargins, pieces: list[TermAtPoint], rough: bool, *rows: MomentRows
) -> tuple[Parts, Array]:
    parts, vectors = sums_of_rows(point, pieces, *rows)
    return parts, matrix.left_times(np.vstack(vectors), rough)


def sums_of_rows(point: BlockMargins, pieces: list[TermAtPoint], *rows: MomentRows) -> tuple[Parts, list[Array]]:
    """What needs no features, and the vectors that they are to be multiplied by."""
    parts, vectors = [], []
    for piece, block in zip(pieces, rows, strict=True):
        function = piece.function
        h = point.score(function.score)
        slope = function.score.slope(h)
        first = function.first(block, point, h - piece.mean, piece.lam)
        parts.append((first.values, first.by_lam, first.by_score.sum(axis=1)))
        vectors.append(first.by_score * slope)
        if function.centred:
            vectors.append(weighted(np.broadcast_to(slope, h.shape), block.mass))
    return parts, vectors


def _second_sums(
    cache: GramCache,
    point: BlockMargins,
    pieces: list[TermAtPoint],
    multipliers: list[Array],
    exact: bool,
    *rows: MomentRows,
) -> tuple[Array, list[tuple[Array, ...]], Array]:
    vectors = []
    parts: list[tuple[Array, ...]] = []
    weights = np.zeros_like(point.z)
    for piece, multiplier, block in zip(pieces, multipliers, rows, strict=True):
        score = piece.function.score
        h = point.score(score)
        slope = score.slope(h)
        second = piece.function.second(block, point, h - piece.mean, piece.lam, multiplier)
        pull = second.slope
        parts.append(())
        if piece.slope_sums is not None:
            pull = pull - weighted(np.full(1, multiplier @ piece.slope_sums / piece.mass), block.mass)
            stacked = np.vstack([second.curvature, second.cross])
            parts[-1] = second.lam_lam, stacked.sum(axis=1)
            vectors.append(stacked * slope)
        weights += second.curvature * slope * slope + pull * score.curvature(h)
    products = cache.matrix.left_times(np.vstack(vectors)) if vectors else np.empty(0)
    return cache.gram(weights, exact), parts, products


def _with_barrier(weights: Array, point: BlockMargins, rows: MomentRows) -> Array:
    return np.maximum(weights, weighted(BARRIER / (1 + point.z**2), rows.mass))


def _gram(cache: GramCache, weights: Array) -> Array:
    return cache.gram(weights, exact=False)


def _weights_at_zero(
    point: BlockMargins, pieces: list[TermAtPoint], nus: list[Array], convex: bool, *rows: MomentRows
) -> Array:
    weights = own = pieces[0].function.second(rows[0], point, point.z, pieces[0].lam, np.ones(1)).curvature
    for (function, *_), nu, block in zip(pieces[1:], nus, rows[1:], strict=True):
        if nu.any() and function.score != MARGIN:
            pull = weighted(np.dot(nu, block.columns), block.counts)
            weights = weights + pull * function.score.curvature(point.score(function.score))
    return np.maximum(weights, own / 2) if convex else np.asarray(weights)
