"""What stands for the Hessian in a Newton step: one from an earlier point or a sample, corrected by the steps since.

Gradients are always exact, so this changes the path to the answer and not the answer. The corrections are L-BFGS's,
made in the coordinates in which the earlier Hessian R'R is the identity.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.optimize import LbfgsInvHessProduct

from ..base.blocks import Array
from ..base.linalg import unit_diagonal
from ..base.threads import serial_blas

PAIRS = 20  # of a step and its change in the gradient
PAIRS_ON_DENSE = 8  # a whole Hessian has less to learn, and its steps are cheaper
DAMPINGS = (1e-10, 1e-6)  # of the diagonal: unpenalised one-hot columns are collinear with the intercept


def damped_root(hessian: Array) -> Array | None:
    """Cholesky's R, or None where the matrix is indefinite."""
    correlation, scale = unit_diagonal(hessian)
    for damping in DAMPINGS if np.isfinite(scale).all() else ():
        correlation[np.diag_indices_from(correlation)] += damping
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(correlation).T * scale
    return None


def _solved(root: Array | None, vectors: Array, transposed: bool) -> Array:
    with serial_blas:  # SciPy may have a BLAS of its own, whose waiting threads would slow NumPy's next product
        return dtrsm(1.0, root, vectors.T, trans_a=transposed).T


class Dense:
    """A whole Hessian, with R for the coefficients that were last free. Vectors are rows."""

    def __init__(self, hessian: Array) -> None:
        self.hessian, self.diagonal = hessian, hessian.diagonal()
        self._last: tuple[bytes, Array | None] = b"", None

    def root(self, free: Array) -> Array | None:
        last = self._last
        if last[0] != free.tobytes():
            own = self.hessian if free.all() else self.hessian[np.ix_(free, free)]
            last = self._last = free.tobytes(), damped_root(own)
        return last[1]

    def whiten_steps(self, steps: Array, free: Array) -> Array:
        return steps @ np.transpose(self.root(free))  # type: ignore[arg-type]

    def whiten_gradients(self, gradients: Array, free: Array) -> Array:
        return _solved(self.root(free), gradients, transposed=True)

    def restore_steps(self, whitened: Array, free: Array) -> Array:
        return _solved(self.root(free), whitened, transposed=False)


class Diagonal:
    """The Hessian as if the columns, once centred, were uncorrelated. It takes no more room than β."""

    def __init__(self, diagonal: Array, last_column: Array, fit_intercept: bool) -> None:
        self.diagonal = diagonal
        self._means = np.append(last_column[:-1] / last_column[-1] * fit_intercept, 0)
        variances = np.maximum(diagonal - self._means * last_column, DAMPINGS[0] * diagonal)
        self._spreads = np.sqrt(np.where(variances > 0, variances, 1))

    def whiten_steps(self, steps: Array, free: Array) -> Array:
        return self._to_intercept(steps, free, 1) * self._spreads[free]

    def whiten_gradients(self, gradients: Array, free: Array) -> Array:
        return (gradients - gradients[:, -1:] * self._means[free]) / self._spreads[free]

    def restore_steps(self, whitened: Array, free: Array) -> Array:
        return self._to_intercept(whitened / self._spreads[free], free, -1)

    def _to_intercept(self, steps: Array, free: Array, sign: int) -> Array:
        return np.hstack([steps[:, :-1], steps[:, -1:] + sign * steps @ self._means[free, None]])


class Curvature(NamedTuple):
    base: Dense | Diagonal
    steps: tuple[Array, ...] = ()
    changes: tuple[Array, ...] = ()
    age: int = 0  # steps since a whole Hessian was formed, or since the first
    moved: float = np.inf  # since then, in margins; infinite where that Hessian was not exact

    def after(self, step: Array, change: Array, reach: float) -> "Curvature":
        pairs = PAIRS if isinstance(self.base, Diagonal) else PAIRS_ON_DENSE
        steps, changes = (*self.steps, step)[-pairs:], (*self.changes, change)[-pairs:]
        return Curvature(self.base, steps, changes, self.age + 1, self.moved + reach)

    def solve(self, gradients: Array, free: Array) -> Array:
        """H⁻¹ times each row, where only the coefficients `free` may move."""
        solved, base = np.zeros_like(gradients), self.base
        if not free.any():
            return solved
        whitened = base.whiten_gradients(np.vstack([gradients, *self.changes])[:, free], free)
        whitened, changes = whitened[: len(gradients)], whitened[len(gradients) :]
        if len(changes):
            steps = base.whiten_steps(np.array(self.steps)[:, free], free)
            bends, squares = np.sum(steps * changes, axis=1), np.sum(changes**2, axis=1)
            sound = bends > 0.01 * np.sqrt(squares * np.sum(steps**2, axis=1))
            if sound.any():
                # A diagonal has the shape but not the size, which the last step tells, as usual in L-BFGS.
                size = bends[sound][-1] / squares[sound][-1] if isinstance(base, Diagonal) else 1
                whitened = size * LbfgsInvHessProduct(steps[sound], size * changes[sound]).matmat(whitened.T).T
        solved[:, free] = base.restore_steps(whitened, free)
        return solved
