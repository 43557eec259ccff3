"""The encoded rows, with what one solve last computed from them."""

from typing import Any

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.threads import WIDE
from ..data.matrix import Matrix
from ..fairness.scores import BlockMargins, Score

REUSE_FROM = 3e7  # rows × width² above which X'WX is worth reusing
DRIFT = 0.08  # the relative change in a row's weight that a reused X'WX may ignore


class GramCache:
    """One block's X'WX."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._last: tuple[Array, Array] | None = None

    def gram(self, weights: Array, exact: bool) -> Array:
        """Unless `exact`, a costly one is updated only in the rows whose weights have moved.

        Gradients stay exact, so this changes the path to the answer and not the answer.
        """
        if exact or self.matrix.width > 2 * WIDE or self.matrix.rows * self.matrix.width**2 < REUSE_FROM:
            return self.matrix.gram(weights)
        if self._last is not None:
            used, gram = self._last
            change = weights - used
            moved = np.flatnonzero(np.abs(change) > DRIFT * np.abs(weights))
            if len(moved) < len(weights) / 4:
                if len(moved):
                    used = used.copy()
                    used[moved] = weights[moved]
                    self._last = used, gram + self.matrix.take(moved).gram(change[moved])
                return self._last[1]
        self._last = weights, self.matrix.gram(weights)
        return self._last[1]


class Workspace:
    descended: Any = None  # the `descent.State` at which Newton steps last converged
    lent: Any = None  # a neighbouring solve's, for steps that begin at its answer
    compiled: Any = None  # a solver's model, for the next program that differs only in its conditions

    def __init__(self, matrix: Blocks[Matrix]) -> None:
        self.matrix, self.grams = matrix, matrix.map(GramCache)
        self._last: tuple[bytes, Blocks[BlockMargins]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.matrix,)

    def points(self, beta: Array) -> Blocks[BlockMargins]:
        """The margins. Those of the last β are kept, which saves a pass over the features."""
        return self.at_hand(beta) or self.remember(beta, self.matrix.map(_point, beta))

    def at_hand(self, beta: Array | None = None) -> Blocks[BlockMargins] | None:
        """The margins that are kept: those of `beta`, or of any."""
        last = self._last
        return last[1] if last and (beta is None or last[0] == beta.tobytes()) else None

    def remember(self, beta: Array, points: Blocks[BlockMargins]) -> Blocks[BlockMargins]:
        points = points.keep()
        self._last = beta.tobytes(), points
        return points

    def scores(self, beta: Array, score: Score) -> Blocks[Array]:
        return self.points(beta).map(BlockMargins.score, score)


def _point(matrix: Matrix, beta: Array) -> BlockMargins:
    return BlockMargins(matrix.times(beta))
