"""Fits under Σ p g = 0, for the row weights p within the bound that suit the last fit best.

Whatever meets those equalities passes the test, so this needs no model of T. That matters where a few rows carry much
of the weight, as with heavy tails at a tiny α: there T is far from quadratic in λ, and Newton steps on it go round.
"""

import numpy as np

from ..base.blocks import Array
from ..constraints.conditions import Likelihood
from .descent import Descent, State, by_condition
from .description import Program

ROUNDS = 12
SETTLED = 0.01  # a change in the summed loss


def reweighted(program: Program, state: State, deadline: float) -> tuple[State, int]:
    """A better state than `state`, which should be near the boundary, if one is found. Also the steps taken."""
    directions, pace, steps = _directions(program, state), 1.0, 0
    # With nearly as many columns as features, the equalities can leave little but the constant model.
    best = ceiling = (_objective(program, state) + program.constant_loss()) / 2
    trial = directions
    for _ in range(ROUNDS if directions else 0):
        conditions = [
            c.implied(program.work.scores(state.beta, c.score), trial[k]) if k in trial else c  # type: ignore[union-attr]
            for k, c in enumerate(program.conditions)
        ]
        descent = Descent(program.under(*conditions), deadline, State(state.beta))
        ended, steps = descent.run(SETTLED, 30, wald=True), steps + descent.steps
        gain = best - _objective(program, descent.state)
        if ended.is_solved and gain > 0:
            state, best, directions = state._replace(beta=descent.state.beta, nu=descent.state.nu), best - gain, trial
        elif best == ceiling:
            break
        else:
            pace /= 2  # with several columns the direction oscillates unless it is damped
        if abs(gain) < SETTLED * program.target.unit**2:
            break
        nus = by_condition(program, state.nu)
        trial = {k: _unit((1 - pace) * old + pace * _unit(nus[k])) for k, old in directions.items()}
    return state, steps


def _directions(program: Program, state: State) -> dict[int, Array]:
    """λ, for each test that binds or fails."""
    found = {}
    for k, (condition, nu) in enumerate(zip(program.conditions, by_condition(program, state.nu), strict=True)):
        if isinstance(condition, Likelihood):
            lam, statistic = condition.solve(program.work.scores(state.beta, condition.score))
            if nu.any() or statistic > condition.bound:
                found[k] = _unit(nu if nu.any() else lam)
    return found


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)


def _objective(program: Program, state: State) -> float:
    return program.objective(program.design.shifted(state.beta, -1))
