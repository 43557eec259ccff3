"""The last resort where decisions must be fair: models between a fitted one and the constant model.

Moving towards the constant model keeps the order of the rows and gives fewer and fewer of them the rarer decision.
The loss is convex, so it stays below the constant model's, and the constant model itself always passes.
"""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array, weighted
from ..constraints.conditions import Condition
from ..fairness.moments import MomentRows
from ..fairness.scores import Decision
from ..program import Program
from ..program.applied import AppliedConstraint
from .fitter import Fitter

SHARES = 0.95 ** np.arange(80)  # of the way from the constant model to a fitted one
MOST_MODELS = 12


def is_as_accurate_as_constant(program: Program, calibrated: Sequence[AppliedConstraint], beta: Array) -> bool:
    """In errors as the loss weighs them. Only at a cut-off of one half does a model promise to make few."""
    if program.selection or not any(each.score == Decision(0.0) for each in calibrated):
        return True
    fitted, constant = _hits(program, beta, np.array([1.0, 0.0]), 0.0)
    return bool(fitted >= constant * (1 - 1e-12))


def retreat(
    fitter: Fitter, calibrated: Sequence[AppliedConstraint], fixed: Sequence[Condition | None], visited: list[Array]
) -> Array | None:
    """The best decisions that pass, on the lines from the constant model to some of the models `visited`."""
    program = fitter.program
    cuts = [each.score.cut for each in calibrated if isinstance(each.score, Decision)]
    if program.selection or not cuts:
        return None
    models = [visited[k] for k in np.unique(np.linspace(0, len(visited) - 1, MOST_MODELS).round().astype(int))]
    shares = np.append(0.0, SHARES)
    hits = np.array([_hits(program, beta, shares, cuts[0]) for beta in models])
    # Neighbours with equal hits nearly always decide alike, so one stands for them. The constant model is the first.
    for at in np.unique(-hits.round(9), return_index=True)[1]:
        model, share = divmod(at, len(shares))
        beta = program.constant + shares[share] * (models[model] - program.constant)
        if fitter.out_of_time():
            break
        if all(each.constraint.check(each.observe(program, beta)).feasible for each in calibrated) and all(
            each is None or each.excess(program.scores(beta, each.score)) <= 0 for each in fixed
        ):
            return beta
    return None


def _hits(program: Program, beta: Array, shares: Array, cut: float) -> Array:
    """The right decisions at each share of the way to `beta`, each weighed as the cut-off implies."""
    level, odds = program.constant[-1], np.exp(cut)

    def count(rows: MomentRows, margins: Array) -> Array:
        y = rows.columns[0]
        gains = weighted(y - odds * (1 - y), rows.mass)
        declined = odds * weighted(1 - y, rows.mass).sum()
        return declined + np.array([gains @ (level + share * (margins - level) > cut) for share in shares])

    return program.target.rows.sum(count, program.scores(beta))
