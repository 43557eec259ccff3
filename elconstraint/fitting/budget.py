"""LossBudget: the tightest covariance threshold that the budget pays for."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from ..base.blocks import Array
from ..checks import Check, ConstraintResult
from ..constraints import LossBudget
from ..constraints.conditions import Box
from ..fairness.moments import column_spreads, covariances
from ..program.applied import AppliedConstraint
from ..solvers import Outcome
from .constrained import fit_constrained
from .fitter import Fitter


class _Failed(Exception):
    pass


def fit_within_budget(
    fitter: Fitter, budget: AppliedConstraint, others: Sequence[AppliedConstraint], start: Array | None
) -> tuple[Outcome, list[ConstraintResult]]:
    """The best loss is that under the other constraints alone."""
    program, score = fitter.program, budget.stand_in
    assert isinstance(budget.constraint, LossBudget)
    best = fit_constrained(fitter, others, start)
    if best.beta is None or not best.termination.is_solved:
        return best, []
    allowed = (1 + budget.constraint.gamma) * program.loss(best.beta)
    spreads = column_spreads(budget.moments)
    free = np.abs(covariances(budget.moments, program.scores(best.beta, score)))
    widest = spreads * np.max(free[spreads > 0] / spreads[spreads > 0])
    tried = {1.0: (best, program.loss(best.beta) - allowed)}

    def overspend(share: float) -> float:
        if share not in tried:
            box = Box(budget.moments, score, -share * widest, share * widest).reduced()
            outcome = fit_constrained(fitter, others, tried[min(tried, key=lambda t: abs(t - share))][0].beta, [box])
            if outcome.beta is None or not outcome.termination.is_solved:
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
    check = Check("loss", (allowed + over) / program.target.size, allowed / program.target.size, True, share > 0)
    return outcome, [budget.observe(program, outcome.beta).report(repr(budget.constraint), check)]
