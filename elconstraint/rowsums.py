"""Several terms on the same margins, with exact first and second derivatives in (θ, intercept, λ).

However many terms there are, each block forms one product v'X for all gradients and one X'WX for the Hessian.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .blocks import Array, Blocks, weighted
from .data.matrix import Matrix
from .moments import MomentRows
from .scores import Point, Score
from .terms import RowFunction, Term

REUSE_FROM = 3e7  # rows × width² above which X'WX is worth reusing
DRIFT = 0.03  # the relative change in a row's weight that a reused X'WX may ignore


class Workspace:
    """One block of features, with what a solve last computed from it."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._last: tuple[bytes, Point] | None = None
        self._gram: tuple[Array, Array] | None = None

    def at(self, beta: Array) -> Point:
        last = self._last
        if last is None or last[0] != beta.tobytes():
            last = self._last = beta.tobytes(), Point(self.matrix.times(beta))
        return last[1]

    def scores(self, beta: Array, score: Score) -> Array:
        return self.at(beta).score(score)

    def gram(self, weights: Array, exact: bool) -> Array:
        """X'WX. Unless `exact`, a costly one is updated only in the rows whose weights have moved.

        Gradients stay exact, so this changes the path to the answer and not the answer.
        """
        if exact or self.matrix.rows * self.matrix.width**2 < REUSE_FROM:
            return self.matrix.gram(weights)
        if self._gram is not None:
            used, gram = self._gram
            change = weights - used
            moved = np.flatnonzero(np.abs(change) > DRIFT * np.abs(weights))
            if len(moved) < len(weights) / 5:
                if len(moved):
                    used = used.copy()
                    used[moved] = weights[moved]
                    self._gram = used, gram + self.matrix.take(moved).gram(change[moved])
                return self._gram[1]
        self._gram = weights, self.matrix.gram(weights)
        return self._gram[1]


class Piece(NamedTuple):
    """One term at one point, as the blocks need it."""

    function: RowFunction
    lam: Array
    mean: float = 0.0  # h̄, where the term is centred
    mass: float = 1.0
    mean_gradient: Array | None = None
    slope_sums: Array | None = None  # of each output in the centred scores, over all rows


class Evaluation(NamedTuple):
    beta: Array
    pieces: list[Piece]
    values: Array
    jacobian: Array  # outputs × (β, then each term's λ)


class RowSums:
    def __init__(self, work: Blocks[Workspace], terms: Sequence[Term]) -> None:
        self.work, self.terms = work, terms
        self._rows = [term.rows for term in terms]
        self.output_slices = _slices([term.function.outputs for term in terms])
        self.lam_slices = _slices([term.function.lams for term in terms])
        self.outputs, self.lams = self.output_slices[-1].stop, self.lam_slices[-1].stop

    def evaluate(self, beta: Array, lam: Array) -> Evaluation:
        pieces = [Piece(term.function, lam[at]) for term, at in zip(self.terms, self.lam_slices, strict=True)]
        if any(piece.function.centred for piece in pieces):
            sums = self.work.sum(_score_sums, beta, pieces, *self._rows)
            pieces = [p._replace(mean=h / mass, mass=mass) for p, (h, mass) in zip(pieces, sums, strict=True)]
        parts, products = self.work.sum(_first_sums, beta, pieces, *self._rows)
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
        return Evaluation(beta, pieces, np.concatenate([part[0] for part in parts]), jacobian)

    def hessian(self, at: Evaluation, multipliers: Array, exact: bool = False) -> Array:
        """Of Σ multiplier · output."""
        by_term = [multipliers[outputs] for outputs in self.output_slices]
        gram, parts, products = self.work.sum(_second_sums, at.beta, at.pieces, by_term, exact, *self._rows)
        width, row = len(at.beta), 0
        hessian = np.zeros((width + self.lams, width + self.lams))
        hessian[:width, :width] = gram
        for piece, lams, lam_lam in zip(at.pieces, self.lam_slices, parts, strict=True):
            if piece.mean_gradient is None:
                continue
            # Centring adds terms of low rank: products with the gradient of h̄.
            lam_lam, sums = lam_lam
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


def _score_sums(work: Workspace, beta: Array, pieces: list[Piece], *rows: MomentRows) -> Array:
    return np.array(
        [
            block.score_sums(work.scores(beta, function.score)) if function.centred else (0, 1)
            for (function, *_), block in zip(pieces, rows, strict=True)
        ]
    )


def _first_sums(
    work: Workspace, beta: Array, pieces: list[Piece], *rows: MomentRows
) -> tuple[list[tuple[Array, Array, Array]], Array]:
    point, parts, vectors = work.at(beta), [], []
    for piece, block in zip(pieces, rows, strict=True):
        function = piece.function
        h = point.score(function.score)
        slope = function.score.slope(h)
        first = function.first(block, point, h - piece.mean, piece.lam)
        parts.append((first.values, first.by_lam, first.by_score.sum(axis=1)))
        vectors.append(first.by_score * slope)
        if function.centred:
            vectors.append(weighted(np.broadcast_to(slope, h.shape), block.mass))
    return parts, work.matrix.left_times(np.vstack(vectors))


def _second_sums(
    work: Workspace,
    beta: Array,
    pieces: list[Piece],
    multipliers: list[Array],
    exact: bool,
    *rows: MomentRows,
) -> tuple[Array, list[tuple[Array, ...]], Array]:
    point, vectors = work.at(beta), []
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
    products = work.matrix.left_times(np.vstack(vectors)) if vectors else np.empty(0)
    return work.gram(weights, exact), parts, products
