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

SHARES = 0.98 ** np.arange(200)  # of the way from the constant model to a fitted one
MOST_MODELS = 24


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
    hopeless = np.zeros(hits.shape, bool)
    # Neighbours with equal hits nearly always decide alike, so one stands for them. The constant model is the first.
    for at in np.unique(-hits.round(9), return_index=True)[1]:
        model, share = divmod(at, len(shares))
        if hopeless[model, share]:
            continue
        if fitter.out_of_time():
            break
        beta = program.constant + shares[share] * (models[model] - program.constant)
        checks = [(each.constraint, each.constraint.check(each.observe(program, beta))) for each in calibrated]
        if all(check.feasible for _, check in checks) and all(
            each is None or each.excess(program.scores(beta, each.score)) <= 0 for each in fixed
        ):
            return beta
        # A model that is far outside has no neighbours inside.
        reach = int(np.clip(3 * (max(constraint.room_used(check) for constraint, check in checks) - 1), 0, 20))
        hopeless[model, max(share - reach, 1) : share + reach + 1] = True
    return None


def _hits(program: Program, beta: Array, shares: Array, cut: float) -> Array:
    """The right decisions at each share of the way to `beta`, each weighed as the cut-off implies."""
    level, odds = program.constant[-1], np.exp(cut)
    with np.errstate(divide="ignore", invalid="ignore"):
        cuts = np.where(shares > 0, level + (cut - level) / shares, -np.inf if level > cut else np.inf)
    order = np.argsort(cuts)

    def count(rows: MomentRows, margins: Array) -> Array:
        y = rows.columns[0]
        gains = np.bincount(
            np.searchsorted(cuts[order], margins), weighted(y - odds * (1 - y), rows.mass), len(cuts) + 1
        )
        return odds * weighted(1 - y, rows.mass).sum() + np.cumsum(gains[::-1])[::-1][1:]

    return program.target.rows.sum(count, program.scores(beta))[np.argsort(order)]
