"""LossBudget: the tightest covariance threshold that the budget pays for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from ..blocks import Array
from ..checks import ConstraintResult
from ..conditions import Box, column_spreads, covariances
from ..constraints import LossBudget
from ..result import SUCCESS
from ..solvers import Outcome
from .decisions import meet, stand_in
from .fitter import Fitter, Tied


class _Failed(Exception):
    pass


def spend(
    fitter: Fitter, budget: Tied, others: Sequence[Tied], start: Array | None
) -> tuple[Outcome, list[ConstraintResult]]:
    """The best loss is that under the other constraints alone."""
    program, score = fitter.program, stand_in(budget.score)
    assert isinstance(budget.constraint, LossBudget)
    best = meet(fitter, others, start)
    if best.beta is None or best.termination not in SUCCESS:
        return best, []
    allowed = (1 + budget.constraint.gamma) * program.loss(best.beta)
    spreads = column_spreads(budget.moments)
    free = np.abs(covariances(budget.moments, program.scores(best.beta, score)))
    widest = spreads * np.max(free[spreads > 0] / spreads[spreads > 0])
    tried = {1.0: (best, program.loss(best.beta) - allowed)}

    def overspend(share: float) -> float:
        if share not in tried:
            box = Box(budget.moments, score, -share * widest, share * widest).reduced()
            outcome = meet(fitter, others, tried[min(tried, key=lambda t: abs(t - share))][0].beta, [box])
            if outcome.beta is None or outcome.termination not in SUCCESS:
                raise _Failed(outcome)
            tried[share] = outcome, program.loss(outcome.beta) - allowed
        return tried[share][1]

    try:
        if overspend(0.0) > 0:
            brentq(overspend, 0.0, 1.0, xtol=1e-7)
    except _Failed as failure:
        return failure.args[0], []
    share = min(share for share, (_, over) in tried.items() if over <= 0)
    outcome, over = tried[share]
    assert outcome.beta is not None
    checked = replace(
        budget.check(program, outcome.beta),
        measure="loss",
        statistic=(allowed + over) / program.target.size,
        bound=allowed / program.target.size,
        active=share > 0,
    )
    return outcome, [checked]
