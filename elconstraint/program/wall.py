"""A row with an extreme value is a wall in the loss: it costs nothing on one side, and without limit on the other.

The Hessian knows nothing of it until the row's margin is within a few units of zero, and halving a step that moves
that margin by a million never lands there. So such a step is cut at the least of the loss along it.
"""

import numpy as np
from scipy.optimize import brentq

from ..base.blocks import Array, Blocks, weighted
from ..fairness.moments import MomentRows
from ..fairness.scores import BlockMargins
from .description import Target
from .losses import Loss

FAR = 100  # in margins: a step that moves no row further has no wall in it


def length_to_wall(
    target: Target, here: Blocks[BlockMargins], there: Blocks[BlockMargins], fall: float
) -> float | None:
    """The share of a step that ends at a wall, if there is one. `fall` is the Lagrangian's slope downhill, here."""
    if not target.loss.classifies:
        return None
    moves = there.map(lambda end, start: end.z - start.z, here).keep()
    furthest = max(moves.collect(lambda move: np.abs(move).max(initial=0)))
    if furthest < FAR:
        return None

    def slope(length: float) -> float:
        return target.rows.sum(_slope, here, moves, target.loss, length)

    flat = slope(0) + fall
    return (
        brentq(lambda length: slope(length) - flat, 0, 1, xtol=0.1 / furthest, disp=False) if slope(1) > flat else None
    )


def _slope(rows: MomentRows, start: BlockMargins, move: Array, loss: Loss, length: float) -> float:
    assert loss.slope
    return float(weighted(loss.slope(BlockMargins(start.z + length * move), rows.columns[0]), rows.mass) @ move)
