"""Each row's margin as if the model had been fitted without that row, from one factorisation.

Leaving row i out removes its term from the Lagrangian. One Newton step then moves its margin from z to
z + l·r / (1 − l·w), where r and w are that term's first and second derivatives in z, and l = x'H⁻¹x is the row's
leverage under the Lagrangian's Hessian H. The multipliers are those that best explain the loss's gradient.
"""

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..data.matrix import Matrix
from ..fairness.moments import Moment, MomentRows
from ..fairness.scores import BlockMargins, Smooth
from .description import Program
from .losses import Loss

MOST_LEVERAGE = 0.9  # l·w; nearer to 1, a single Newton step says nothing
CHUNK_VALUES = 2**20


def held_out_margins(program: Program, beta: Array, moments: list[Moment], score: Smooth) -> Blocks[Array]:
    """For a model that was fitted with these moments of `score` constrained."""
    if not beta[:-1].any():  # the constant model has learnt nothing from any row
        return program.scores(beta)
    matrix, points = program.design.matrix, program.points(beta)
    rows = [moment.spanning.rows for moment in moments]
    of_loss = points.map(_loss_derivatives, program.target.rows, program.target.loss).keep()
    gradients, gram = matrix.sum(_sums, points, of_loss, score, *rows)
    gradients[0] += program.penalty_gradient(beta)
    root = program.whitening(beta, gram)
    whitened = gradients @ root
    nu = -np.linalg.lstsq(whitened[1:].T, whitened[0], rcond=1e-10)[0]
    return matrix.map(_corrected, points, of_loss, score, nu, root, *rows).keep()


def _loss_derivatives(point: BlockMargins, rows: MomentRows, loss: Loss) -> tuple[Array, Array, Array | None]:
    """Of one person's loss, and how many people each row stands for."""
    assert loss.slope and loss.curvature
    slope, curvature = loss.slope(point, rows.columns[0]), loss.curvature(point)
    return weighted(slope, rows.weights), weighted(curvature, rows.weights), rows.counts


def _sums(
    matrix: Matrix, point: BlockMargins, of_loss: tuple[Array, Array, Array | None], score: Smooth, *rows: MomentRows
) -> tuple[Array, Array]:
    slope, curvature, counts = of_loss
    by_margin = np.vstack([slope, *(block.columns * score.slope(point.score(score)) for block in rows)])
    return matrix.left_times(weighted(by_margin, counts)), matrix.gram(weighted(curvature, counts))


def _corrected(
    matrix: Matrix,
    point: BlockMargins,
    of_loss: tuple[Array, Array, Array | None],
    score: Smooth,
    nu: Array,
    root: Array,
    *rows: MomentRows,
) -> Array:
    slope, curvature, _ = of_loss
    pull = nu @ np.vstack([block.columns for block in rows]) * score.slope(point.score(score))
    leverage, step = np.empty(matrix.rows), max(CHUNK_VALUES // matrix.width, 1)
    for start in range(0, matrix.rows, step):
        whitened = matrix.take(slice(start, start + step)).times_matrix(root)
        leverage[start : start + step] = np.einsum("ij,ij->i", whitened, whitened)
    return point.z + leverage * (slope + pull) / (1 - np.minimum(leverage * curvature, MOST_LEVERAGE))
