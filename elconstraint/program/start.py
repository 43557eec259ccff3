"""The starting point that every route shares: near the optimum, and on the constraint's boundary.

T does not change when the margins are scaled, so the feasible set is a cone whose tip, the constant model,
is singular. A solver started deep inside can slide into the tip and report success there. So a few Newton
steps are taken on the loss, each with the linearised covariance pulled in to where its Wald statistic is χ².
"""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..constraints.conditions import Box, Likelihood
from .descent import LONG_STEP, Descent
from .description import Program

SAMPLE_ROWS = 25_000  # four times as many rows, or more, are first fitted on a sample
NEAR = 0.3  # how far T may be from its bound, as a share of it, for the Wald statistic to be trusted
FAR = 0.025  # a bound per row above this lets a few rows carry much of the weight
REWEIGHTINGS = 12


class Guess(NamedTuple):
    """For one condition: λ, and the price of its bound or of each of its rows in units of summed loss."""

    lam: Array
    prices: Array
    fullness: float = 1.0  # T over its bound


class Start(NamedTuple):
    beta: Array
    guesses: list[Guess]


def boundary_start(program: Program, beta: Array | None = None, deadline: float = np.inf) -> Start:
    """Begin at `beta` if one is known, as along a path."""
    with np.errstate(all="ignore"):
        descent = Descent(program, deadline)
        if beta is not None:
            beta = program.design.shifted(beta)
        elif (step := program.design.rows // max(SAMPLE_ROWS, 60 * len(program.ridge))) >= 4:
            sample = Descent(program, deadline, min(step, 20))
            beta = sample.run(None)
            descent.nu, descent.borrowed = sample.nu, sample.reusable_factors()
        beta = descent.run(beta)
        guesses = _guesses(descent, beta)
        # With small groups, heavy tails or a tiny α, the Wald statistic is a poor stand-in for T.
        misled = any(isinstance(c, Likelihood) and c.bound > FAR * c.sizes.min() for c in program.conditions)
        for _ in range(4):
            if not _recalibrate(descent, guesses):
                break
            beta, misled = descent.run(beta), True
            guesses = _guesses(descent, beta)
        if misled and len(descent.nu) < len(program.ridge):
            beta = _reweight(descent, beta)
            guesses = _guesses(descent, beta)
        beta = program.design.shifted(beta, -1)
        far = not np.abs(beta[:-1] * descent.scales[:-1]).max() < LONG_STEP * program.target.unit
        if far and program.conditions and not program.objective(beta) < program.constant_loss():
            free = boundary_start(program.under(), deadline=deadline).beta  # the pull ran away along a flat direction
            return Start(free, _guesses(Descent(program, deadline), program.design.shifted(free)))
    return Start(beta, guesses)


def _guesses(descent: Descent, beta: Array) -> list[Guess]:
    guesses = []
    for k, condition in enumerate(descent.program.conditions):
        nu = descent.nu[descent.columns[k]]
        if isinstance(condition, Box):
            guesses.append(Guess(np.empty(0), nu * condition.sizes))
            continue
        # At the optimum ν = 2·price·λ, and λ'Vλ is about the bound.
        length, radius = descent.length(k, nu), np.sqrt(condition.bound)
        scores = descent.program.work.scores(beta, condition.score)
        lam, statistic = condition.solve(scores, nu * radius / length if length else None)
        lam = lam if np.isfinite(statistic) else 0 * lam
        price = length / (2 * max(descent.length(k, lam), radius / 10))
        guesses.append(Guess(lam, np.array([price]), statistic / condition.bound))
    return guesses


def _recalibrate(descent: Descent, guesses: list[Guess]) -> bool:
    """Rescale each Wald radius that left T far from its bound, and say whether there was one."""
    off = [k for k, g in enumerate(guesses) if g.fullness > 1 + NEAR or (g.fullness < 1 - NEAR and g.prices.any())]
    for k in off:
        descent.radii[k] /= np.sqrt(np.clip(guesses[k].fullness, 0.5, 4))
    return bool(off)


def _reweight(wald: Descent, beta: Array) -> Array:
    """Fit under Σ p g = 0 for the row weights p that suit the last fit best, until the loss settles.

    This is exact where Wald is not. With several columns the direction oscillates unless it is damped.
    """
    program, pace = wald.program, 1.0
    # With nearly as many columns as features, the equalities can leave little but the constant model.
    best = ceiling = (program.objective(program.design.shifted(beta, -1)) + program.constant_loss()) / 2
    tests = [k for k, radius in enumerate(wald.radii) if radius and wald.nu[wald.columns[k]].any()]
    directions = {k: wald.nu[wald.columns[k]] / wald.length(k, wald.nu[wald.columns[k]]) for k in tests}
    trial = directions
    for _ in range(REWEIGHTINGS if tests else 0):
        conditions = [
            c.implied(program.work.scores(beta, c.score), trial[k]) if isinstance(c, Likelihood) and k in trial else c
            for k, c in enumerate(program.conditions)
        ]
        descent = Descent(program.under(*conditions), wald.deadline)
        descent.nu = wald.nu.copy()
        found = descent.run(beta)
        nus = {k: descent.nu[descent.columns[k]] for k in tests}
        gain = best - (objective := program.objective(program.design.shifted(found, -1)))
        if gain > 0 and all(nus[k] @ wald.variance[np.ix_(*[wald.columns[k]] * 2)] @ trial[k] > 0 for k in tests):
            beta, best, directions, wald.nu = found, objective, trial, descent.nu
        elif best == ceiling:
            break
        else:
            pace /= 2
        if abs(gain) < 0.01 * program.target.unit**2:
            break
        trial = {}
        for k, direction in directions.items():
            nu = wald.nu[wald.columns[k]]
            mixed = (1 - pace) * direction + pace * nu / wald.length(k, nu)
            trial[k] = mixed / wald.length(k, mixed)
    return beta
