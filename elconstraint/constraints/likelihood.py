"""The paper's constraint: the EL test must not reject."""

from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError, check_number
from ..checks import TOLERANCE, Check, Observation
from ..el import chi2_bound
from ..fairness.moments import Moment
from ..fairness.scores import Decision, Smooth
from .base import Constraint
from .conditions import Box, Condition, Likelihood

EQUALITY_BELOW = 1e-10  # a χ² bound this small is solved as mean(g) = 0, where (8) is degenerate


@dataclass(frozen=True, repr=False)
class EmpiricalLikelihood(Constraint):
    """The EL test of zero covariance must not reject at level `alpha`. 0 asks nothing; larger is stricter."""

    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "probability"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, 1)
        if self.score == "decision" and self.alpha == 1:
            raise InputError("alpha=1 asks for exactly equal rates, which whole decisions rarely allow. Lower alpha.")

    def bound(self, moments: list[Moment]) -> float:
        return chi2_bound(self.alpha, sum(len(moment.independent) for moment in moments))

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        bound = self.bound(moments)
        if bound == np.inf:
            return None
        if bound < EQUALITY_BELOW:
            zero = np.zeros(sum(len(moment.names) for moment in moments))
            return Box(moments, score, zero, zero).reduced()
        return Likelihood([m.select(m.independent) for m in moments if len(m.independent)], score, bound)

    def check(self, observed: Observation) -> Check:
        statistic, bound = observed.test.statistic, self.bound(observed.moments)
        near = 0.7 if isinstance(observed.score, Decision) else 1 - 1e-3
        active = bound < np.inf and (bound < EQUALITY_BELOW or statistic >= near * bound)
        return Check("EL statistic", statistic, bound, statistic <= bound + TOLERANCE, active)
