"""A few Newton steps on the loss, each with the linearised covariances pulled into their regions."""

import time
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, block_diag, cho_factor, cho_solve

from ..base.blocks import Array
from ..base.linalg import inverse_root, unit_diagonal
from ..base.threads import WIDE
from ..constraints.conditions import Box, Likelihood
from .derivatives import SumsAtPoint, TermSums
from .description import Program

MAX_STEPS = 30
LONG_STEP = 30  # in margins per spread of a column


class Descent:
    """An EL region is taken as the ellipsoid in which the Wald statistic is at most its radius squared.

    With λ = 0, the rows of the λ equation give Σ g, its Jacobian, and minus its variance V.
    """

    def __init__(self, program: Program, deadline: float, thinning: int = 1) -> None:
        self.program, self.deadline, self.thinning = program, deadline, thinning
        work, terms = program.work, [program.target.term]
        terms += [term for condition in program.conditions for term in condition.terms()]
        if thinning > 1:
            work, terms = work.thinned(thinning), [term.thinned(thinning) for term in terms]
        self.sums = TermSums(work, terms)
        ends = zip(terms[1:], self.sums.output_slices[1:], strict=True)
        self.outputs = np.array([k for t, at in ends for k in range(at.start + t.function.centred, at.stop)], int)
        owners = [k for k, condition in enumerate(program.conditions) for _ in condition.names]
        self.columns = [np.flatnonzero(np.equal(owners, k)) for k in range(len(program.conditions))]
        self.radii = [np.sqrt(c.bound) if isinstance(c, Likelihood) else 0.0 for c in program.conditions]
        self.nu, self.variance = np.zeros(len(self.outputs)), np.eye(len(self.outputs))
        self.factor: tuple[Any, Array] | None = None  # Cholesky's, of the Hessian scaled to a unit diagonal
        self.borrowed: list[tuple[Any, Array]] = []  # a sample's, one for each step that it is good for
        self.width = len(program.ridge) + 1
        self.scales = np.append(program.design.encoding.scales, 1)
        self.free = slice(self.width - (not program.fit_intercept))
        self.penalty = np.diag(np.append(program.ridge, 0))
        if program.quadratic is not None:
            self.penalty[:-1, :-1] += 2 * program.quadratic

    def run(self, beta: Array | None) -> Array:
        target = self.program.target
        if beta is None:
            beta = np.append(np.zeros(self.width - 1), target.best_constant * self.program.fit_intercept)
        close = target.unit**2 * (0.02 + 2e-4 * target.size) * self.thinning**0.5
        at = self._evaluate(beta)
        for _ in range(MAX_STEPS):
            if time.monotonic() > self.deadline:
                break
            step, decrement = self._newton_step(at)
            if not np.isfinite(decrement):
                break
            # Where the loss is flat, as in a separated category, a long step also gains little and must be checked.
            if decrement < close and at.beta[:-1].any() and np.abs(step * self.scales).max() < LONG_STEP * target.unit:
                return at.beta + step
            for length in 0.25 ** np.arange(12):
                trial = self._evaluate(at.beta + length * step)
                if self._lagrangian(trial) <= self._lagrangian(at):
                    break
            else:
                break
            at = trial
        return at.beta

    def length(self, k: int, vector: Array) -> float:
        """Of a multiplier of condition k, in the metric of that condition's variance."""
        return float(np.sqrt(abs(vector @ self.variance[np.ix_(self.columns[k], self.columns[k])] @ vector)))

    def _evaluate(self, beta: Array) -> SumsAtPoint:
        return self.sums.evaluate(beta, np.zeros(self.sums.lams))

    def _lagrangian(self, at: SumsAtPoint) -> float:
        return at.values[0] + at.beta @ self.penalty @ at.beta / 2 + self.nu @ at.values[self.outputs]

    def _newton_step(self, at: SumsAtPoint) -> tuple[Array, float]:
        gradient = (at.jacobian[0, : self.width] + self.penalty @ at.beta)[self.free]
        jacobian = at.jacobian[self.outputs, self.free]
        solved = self._solve(at, np.column_stack([gradient, jacobian.T]))
        self.variance = block_diag(*self._variances(at))
        if at.beta[:-1].any():  # the constant model has no variance to measure a covariance against
            self._pull_in(at.values[self.outputs] - jacobian @ solved[:, 0], jacobian @ solved[:, 1:])
        step = np.zeros(self.width)
        step[self.free] = -solved[:, 0] - solved[:, 1:] @ self.nu
        return step, float(-step[self.free] @ (gradient + self.nu @ jacobian))

    def _variances(self, at: SumsAtPoint) -> list[Array]:
        blocks = [np.empty((0, 0))]
        for term, outputs, lams in zip(self.sums.terms, self.sums.output_slices, self.sums.lam_slices, strict=True):
            own = -at.jacobian[outputs, self.width :][1:, lams]
            blocks.append(own if term.function.centred else np.eye(term.function.outputs))
        return [blocks[0], *blocks[2:]]

    def _solve(self, at: SumsAtPoint, vectors: Array) -> Array:
        self.factor = self.borrowed.pop() if self.borrowed else self._factorise(at)
        if self.factor is None:
            return np.full_like(vectors, np.nan)
        factor, scale = self.factor
        return cho_solve(factor, vectors / scale[:, None], check_finite=False) / scale[:, None]

    def _factorise(self, at: SumsAtPoint) -> tuple[Any, Array] | None:
        """The Lagrangian's Hessian, without the conditions' curvature where that makes it indefinite."""
        multipliers = np.eye(1, self.sums.outputs)[0]
        for share, damping in ((1, 1e-10), (0, 1e-10), (0, 1e-3)):
            multipliers[self.outputs] = share * self.nu
            hessian, scale = unit_diagonal((self.sums.curvature(at, multipliers) + self.penalty)[self.free, self.free])
            hessian[np.diag_indices_from(hessian)] += damping
            with suppress(LinAlgError):
                return cho_factor(hessian.T, overwrite_a=True, check_finite=False), scale
        return None

    def reusable_factors(self) -> list[tuple[Any, Array]]:
        """The last Hessian, if this sample has enough rows of every column for it to stand for all rows."""
        scales = self.scales[self.free]
        if self.factor is None or (self.factor[1] / scales).min() ** 2 < 10 * self.thinning:
            return []
        # A wide Hessian costs many steps' work, so it is not formed on all rows until they have nearly settled.
        return [self.factor] * (1 if self.width < WIDE else 3)

    def _pull_in(self, free: Array, response: Array) -> None:
        """Set ν so that free − response·ν lies in every condition's region, taking the conditions in turn."""
        if not np.isfinite(response).all():
            return
        for _ in range(1 if len(self.columns) == 1 else 20):
            for condition, own, radius in zip(self.program.conditions, self.columns, self.radii, strict=True):
                self.nu[own] = 0
                alone, square = free[own] - response[own] @ self.nu, np.ix_(own, own)
                if isinstance(condition, Box):
                    self.nu[own] = _into_box(alone, response[square], condition)
                else:
                    self.nu[own] = _into_ellipsoid(alone, response[square], self.variance[square], radius)


def _into_ellipsoid(free: Array, response: Array, variance: Array, radius: float) -> Array:
    """The cheapest ν that brings the Wald statistic of free − response·ν down to radius²."""
    whiten = inverse_root(variance)
    rates, axes = np.linalg.eigh(whiten.T @ response @ whiten)
    whiten = whiten @ axes
    position = whiten.T @ free
    if np.linalg.norm(position) <= radius or rates.max() <= 0:
        return np.zeros_like(free)
    rates, pull = rates.clip(min=1e-8 * rates.max()), 0.0
    for _ in range(30):  # Newton's method on 1 / length, as for a trust region
        moved = position / (1 + pull * rates)
        length = np.linalg.norm(moved)
        if length < radius * (1 + 1e-6):
            break
        pull += (length / radius - 1) * length**2 / (moved**2 @ (rates / (1 + pull * rates)))
    return whiten @ (pull * moved)


def _into_box(free: Array, response: Array, box: Box) -> Array:
    """The cheapest ν that brings free − response·ν into the box: a bounded least-squares problem."""
    from scipy.optimize import lsq_linear

    lower, upper = box.lower * box.sizes, box.upper * box.sizes
    correlation, scale = unit_diagonal(response)
    whiten = inverse_root(correlation + 1e-9 * np.eye(len(free))).T
    lower, upper, free = lower / scale, upper / scale, free / scale
    nearest = free.clip(lower, upper)
    if len(free) > 1 and (nearest != free).any() and (lower < upper).any():
        nearest = lsq_linear(whiten, whiten @ free, (lower, np.nextafter(upper, np.inf)), method="bvls").x
    nu = whiten.T @ whiten @ (free - nearest)
    return np.where((lower < nearest) & (nearest < upper), 0, nu) / scale
