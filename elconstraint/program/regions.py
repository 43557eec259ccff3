"""The conditions as one Newton step sees them: some sums that move linearly, and a region that they must lie in.

A Box is that already. For T, let φ = 2 Σ log(1 + λ'g), with the λ equation e = Σ g / (1 + λ'g), its Jacobian J in β,
and V = −∂e/∂λ. Maximising φ's second-order expansion over λ gives, for a step d in β and u = e + Vλ,

    T ≈ (u + Jd)'V⁻¹(u + Jd) + (φ − λ'Vλ − 2λ'e) + (∂φ/∂β − 2λ'J)·d,        at the new λ = V⁻¹(u + Jd).

The last term is small, and is folded into J as a change of rank one that keeps T's gradient. That leaves an
ellipsoid, whose steps end only at a KKT point of (8). At λ = 0 the last two terms vanish, and this is Wald's statistic.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from ..base.blocks import Array
from ..base.linalg import inverse_root, unit_diagonal
from ..constraints.conditions import Box, Condition, Likelihood
from .derivatives import SumsAtPoint, TermSums

SHORTFALL = 0.05  # of the bound: what is left of the sums that can move, where the rest alone exceeds it
SWEEPS = 50  # through several conditions, each pulled in with the others' multipliers fixed


class Ellipsoid:
    """T ≤ bound near one point, aimed at `inside` under the bound so that rounding cannot make the test reject."""

    def __init__(
        self, bound: float, inside: float, lam: Array, values: Array, jacobian: Array, variance: Array
    ) -> None:
        """`values` and `jacobian` are of φ, then of e."""
        self.lam, self.variance, self._equation, self._equation_jacobian = lam, variance, values[1:], jacobian[1:]
        self._whiten, pulled = inverse_root(variance), variance @ lam
        self.sums, self.jacobian = values[1:] + pulled, jacobian[1:]
        spent = lam @ pulled
        if spent > 0:
            self.jacobian = self.jacobian + np.outer(pulled / spent, jacobian[0] / 2 - lam @ self.jacobian)
        self._inside = inside * min(bound, 1) ** 0.5
        self._over = values[0] + np.sum((self._equation @ self._whiten) ** 2) - (bound - self._inside)
        remainder = values[0] - spent - 2 * lam @ self._equation
        self._radius = np.sqrt(max(bound - self._inside - remainder, bound / 10))

    def is_met(self, binds: bool) -> bool:
        return bool((abs(self._over) if binds else self._over) < 0.9 * self._inside)

    def is_reached(self, step: Array) -> bool:
        return bool(np.linalg.norm((self.sums + self.jacobian @ step) @ self._whiten) < 1.01 * self._radius)

    def lam_after(self, step: Array) -> Array:
        return self.lam + self._whiten @ ((self._equation + self._equation_jacobian @ step) @ self._whiten)

    def length(self, vector: Array) -> float:
        """Of a multiplier, such as λ, whose own is about the square root of T."""
        return float(np.sqrt(abs(vector @ self.variance @ vector)))

    def pull_in(self, free: Array, response: Array) -> Array:
        """The cheapest ν that brings free − response·ν into the ellipsoid."""
        if np.linalg.norm(free @ self._whiten) <= self._radius:
            return np.zeros_like(free)
        rates, axes = np.linalg.eigh(self._whiten.T @ response @ self._whiten)
        if rates.max() <= 0:
            return np.zeros_like(free)
        whiten, pull = self._whiten @ axes, 0.0
        position, can_move = free @ whiten, rates > 1e-10 * rates.max()
        # With more sums than coefficients, some part of them is beyond any step's reach.
        rates, stuck = rates * can_move, np.sum(position[~can_move] ** 2)
        radius = self._radius if stuck < self._radius**2 else np.sqrt(stuck + SHORTFALL * self._radius**2)
        for _ in range(60):  # Newton's method on 1 / length, as for a trust region
            moved = position / (1 + pull * rates)
            length = np.linalg.norm(moved)
            if length < radius * (1 + 1e-11):
                break
            pull += (length / radius - 1) * length**2 / (moved**2 @ (rates / (1 + pull * rates)))
        return whiten @ (pull * moved)


class Limits:
    """A Box near one point. It has no λ."""

    lam = np.empty(0)

    def __init__(self, box: Box, unit: float, sums: Array, jacobian: Array) -> None:
        self.sums, self.jacobian = sums, jacobian
        self._lower, self._upper = box.lower * box.sizes, box.upper * box.sizes
        self._noise = 1e-8 * unit * box.spreads * box.sizes  # a hundredth of what the verification allows

    def is_met(self, binds: bool) -> bool:
        over = np.maximum(self._lower - self.sums, self.sums - self._upper) / self._noise.clip(min=1e-300)
        return bool((abs(over.max()) if binds else over.max()) < 1)

    def lam_after(self, step: Array) -> Array:
        return self.lam

    def length(self, vector: Array) -> float:
        return 0.0

    def pull_in(self, free: Array, response: Array) -> Array:
        """The cheapest ν that brings free − response·ν into the box: a bounded least-squares problem."""
        correlation, scale = unit_diagonal(response)
        whiten = inverse_root(correlation + 1e-9 * np.eye(len(free))).T
        lower, upper, free = self._lower / scale, self._upper / scale, free / scale
        nearest = free.clip(lower, upper)
        if len(free) > 1 and (nearest != free).any() and (lower < upper).any():
            nearest = lsq_linear(whiten, whiten @ free, (lower, np.nextafter(upper, np.inf)), method="bvls").x
        nu = whiten.T @ whiten @ (free - nearest)
        return np.where((lower < nearest) & (nearest < upper), 0, nu) / scale


class Regions(NamedTuple):
    """All the conditions near one point. ν has a multiplier for each of `sums`."""

    each: list[Ellipsoid | Limits]
    sums: Array
    jacobian: Array

    @classmethod
    def at(cls, point: SumsAtPoint, sums: TermSums, conditions: Sequence[Condition], unit: float) -> "Regions":
        """The first of the terms is the loss, and the rest are the conditions', one for each moment."""
        width, first = len(point.beta), 1
        each: list[Ellipsoid | Limits] = []
        for condition in conditions:
            terms, first = slice(first, first + len(condition.moments)), first + len(condition.moments)
            outputs, lams = sums.output_slices[terms], sums.lam_slices[terms]
            rows = np.arange(outputs[0].start, outputs[-1].stop)
            if not isinstance(condition, Likelihood):
                each.append(Limits(condition, unit, point.values[rows], point.jacobian[rows, :width]))
                continue
            logs = [at.start for at in outputs]
            equation = np.delete(rows, np.subtract(logs, rows[0]))
            each.append(
                Ellipsoid(
                    condition.bound,
                    np.clip(1e-10 * condition.sizes.max(), 3e-7, 1e-4),  # rounding errors add up over the rows
                    np.concatenate([piece.lam for piece in point.pieces[terms]]),
                    np.append(point.values[logs].sum(), point.values[equation]),
                    np.vstack([point.jacobian[logs, :width].sum(axis=0), point.jacobian[equation, :width]]),
                    -point.jacobian[equation, width + lams[0].start : width + lams[-1].stop],
                )
            )
        stacked = np.vstack([np.empty((0, width)), *(region.jacobian for region in each)])
        return cls(each, np.concatenate([[], *(region.sums for region in each)]), stacked)

    def split(self, by_sum: Array) -> list[Array]:
        return np.split(by_sum, np.cumsum([len(region.sums) for region in self.each], dtype=int))[:-1]

    def are_met(self, nu: Array) -> bool:
        return all(region.is_met(bool(own.any())) for region, own in zip(self.each, self.split(nu), strict=True))

    def are_reached(self, step: Array) -> bool:
        return all(region.is_reached(step) for region in self.each if isinstance(region, Ellipsoid))

    def lam_after(self, step: Array) -> tuple[Array, float]:
        """Newton's λ for this step, and the square of its distance from the present one."""
        lams = [region.lam_after(step) for region in self.each]
        drift = sum(region.length(lam - region.lam) ** 2 for region, lam in zip(self.each, lams, strict=True))
        return np.concatenate([[], *lams]), drift

    def pull_in(self, free: Array, response: Array, guess: Array) -> Array:
        """The cheapest ν that brings free − response·ν into every region, taking them in turn."""
        if len(self.each) == 1:
            return self.each[0].pull_in(free, response)
        nu, places = guess.copy(), self.split(np.arange(len(guess)))
        for _ in range(SWEEPS):
            before = nu.copy()
            for region, own in zip(self.each, places, strict=True):
                nu[own] = 0
                nu[own] = region.pull_in(free[own] - response[own] @ nu, response[np.ix_(own, own)])
            if np.allclose(nu, before, rtol=1e-9, atol=0):
                break
        return nu
