"""Sums on many rows whose features are read again for each pass, at one pass for each β.

Margins and gradients would take a pass each, since the gradients need the scores' mean. But a mean or an offset enters
them only through λ'g, and λ shrinks with the rows. So the last β's mean will do, unless a rare group's λ is large. An
offset moves by some standard errors, and so λ'g by about 1 / rows: that needs no pass at all. The values come from the
margins alone, and stay exact.
"""

from operator import itemgetter

import numpy as np

from ..base.blocks import Array
from ..data.matrix import Matrix
from ..fairness.moments import MomentRows
from ..fairness.scores import BlockMargins
from .derivatives import Parts, SumsAtPoint, TermAtPoint, TermSums, first_sums, sums_of_rows

SLIGHT = 0.005  # a change in λ'g, and so about the relative error of a gradient, that is let pass


class StreamedSums(TermSums):
    def _sum(
        self, beta: Array, pieces: list[TermAtPoint], known: SumsAtPoint | None
    ) -> tuple[list[TermAtPoint], Parts, Array]:
        if known:
            guessed, products = known.pieces, known.products
        elif self.work.at_hand(beta):
            return super()._sum(beta, pieces, known)
        else:
            guessed = self._centred(last, pieces) if (last := self.work.at_hand()) else pieces
            both = self.work.matrix.map(_margins_and_products, beta, guessed, self.rough, *self._rows).keep()
            self.work.remember(beta, both.map(itemgetter(0)))
            products = both.sum(itemgetter(1))
        points = self.work.points(beta)
        pieces = self._centred(points, pieces)
        for piece, guess, rows in zip(pieces, guessed, self._rows, strict=True):
            if piece.lam.any() and not max(rows.collect(_largest, piece.lam * (piece.mean - guess.mean))) < SLIGHT:
                return super()._sum(beta, pieces, known)
        return pieces, points.sum(_parts, pieces, *self._rows), products


@np.errstate(all="ignore")
def _margins_and_products(
    matrix: Matrix, beta: Array, pieces: list[TermAtPoint], rough: bool, *rows: MomentRows
) -> tuple[BlockMargins, Array]:
    point = BlockMargins(matrix.times(beta))
    return point, first_sums(matrix, point, pieces, rough, *rows)[1]


def _parts(point: BlockMargins, pieces: list[TermAtPoint], *rows: MomentRows) -> Parts:
    return sums_of_rows(point, pieces, *rows)[0]


def _largest(rows: MomentRows, lam: Array) -> float:
    return float(np.abs(np.dot(lam, rows.columns)).max())
