"""The last resort where decisions must be fair: models between a fitted one and the constant model.

Moving towards the constant model keeps the order of the rows and gives fewer and fewer of them the rarer decision.
The constant model itself always passes.
"""

from collections.abc import Sequence

import numpy as np

from ..base.blocks import Array, weighted
from ..constraints.conditions import Condition
from ..fairness.moments import MomentRows
from ..program import Program
from ..program.applied import AppliedConstraint
from .fitter import Fitter

SHARES = np.append(0.0, 0.98 ** np.arange(250))  # of the way from the constant model to a fitted one
REACH = 10  # shares that are skipped on each side of a model, for each whole room by which it fails


def retreat(
    fitter: Fitter,
    calibrated: Sequence[AppliedConstraint],
    fixed: Sequence[Condition | None],
    models: Sequence[Array],
    cut: float | None,
) -> Array | None:
    """The best model that passes, on the lines from the constant model to `models`.

    That is the most accurate one at `cut`. Without decisions to count, it is the one that keeps most of the fit.
    """
    program = fitter.program
    shares = SHARES
    if cut is not None and program.selection:  # every share decides alike, and the models come best first
        shares, hits = np.ones(1), -np.arange(len(models))[:, None]
    elif cut is None:
        hits = np.outer([program.constant_loss() - program.objective(beta) for beta in models], SHARES)
    else:
        hits = np.array([_right_decisions(program, beta, cut, SHARES) for beta in models])
    hopeless = np.zeros(hits.shape, bool)
    for at in np.argsort(-hits.round(9), axis=None, kind="stable"):
        model, share = divmod(at, len(shares))
        if hopeless[model, share]:
            continue
        if fitter.out_of_time():
            break
        beta = program.constant + shares[share] * (models[model] - program.constant)
        checks = [(each.constraint, each.check(program, beta)) for each in calibrated]
        if all(check.feasible for _, check in checks) and all(
            each is None or each.excess(program.scores(beta, each.score)) <= 0 for each in fixed
        ):
            return beta
        # The two ends of a line are always tried.
        reach = int(np.clip(REACH * (max(constraint.room_used(check) for constraint, check in checks) - 1), 0, 30))
        hopeless[model, max(share - reach, 2) : share + reach + 1] = True
        hopeless[model, 2:] |= hits[model, 2:] == hits[model, share]  # these decide alike
    return None


def _right_decisions(program: Program, beta: Array, cut: float, shares: Array) -> Array:
    """Their weight at each share of the way from the constant model to `beta`, each class as the cut-off implies."""
    level, odds = program.constant[-1], np.exp(cut)
    with np.errstate(divide="ignore", invalid="ignore"):
        cuts = np.where(shares > 0, level + (cut - level) / shares, -np.inf if level > cut else np.inf)
    order = np.argsort(cuts)

    def count(rows: MomentRows, margins: Array) -> Array:
        y, cuts_below = rows.columns[0], np.searchsorted(cuts[order], margins)
        gains = np.bincount(cuts_below, weighted(y - odds * (1 - y), rows.mass), len(cuts) + 1)
        return odds * weighted(1 - y, rows.mass).sum() + np.cumsum(gains[::-1])[::-1][1:]

    return program.target.rows.sum(count, program.scores(beta))[np.argsort(order)]
