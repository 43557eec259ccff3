"""One fit under any constraints."""

from collections.abc import Sequence

from ..base.blocks import Array
from ..base.termination import Termination
from ..constraints import TargetGap
from ..constraints.conditions import Condition
from ..program import Outcome
from ..program.applied import AppliedConstraint
from .calibrated import CalibratedFit, largest_gap
from .fitter import Fitter

NARROWER = 0.98  # the share of the unconstrained gap that is allowed, since that model is known only roughly
AFFORDABLE = 3  # times what the constraints cost, which is the most that keeping their gaps narrow may cost


def fit_constrained(
    fitter: Fitter, applied: Sequence[AppliedConstraint], start: Array | None, extra: Sequence[Condition] = ()
) -> Outcome:
    """Fit under these constraints, whatever their scores, and under the conditions `extra`."""
    smooth = [each for each in applied if not each.is_calibrated]
    calibrated = [each for each in applied if each.is_calibrated]
    fixed = [*extra, *(each.constraint.condition(each.moments, each.stand_in) for each in smooth)]
    outcome = _without_widening(fitter, calibrated, fixed, start) if calibrated else fitter.fit(fixed, start)
    owners = *[None] * len(extra), *smooth, *calibrated
    return outcome._replace(owners=(*owners, *[None] * (len(outcome.conditions) - len(owners))))


def _without_widening(
    fitter: Fitter, calibrated: list[AppliedConstraint], fixed: list[Condition | None], start: Array | None
) -> Outcome:
    """A joint test can buy one rate's gap with another's. If the largest gap grows, it is capped where it was."""
    fit = CalibratedFit(fitter, calibrated, fixed)
    outcome = fit.run(start)
    if outcome.beta is None or outcome.termination != Termination.LOCALLY_OPTIMAL or outcome.beta is fit.free:
        return outcome
    program, caps = fitter.program, []
    for each, before in zip(calibrated, fit.free_gaps, strict=True):
        if 0 < before < 1 and largest_gap(program, each, outcome.beta) > before:
            caps.append(each._replace(constraint=TargetGap(NARROWER * before, each.constraint.criterion)))
    if not caps:
        return outcome
    capped = CalibratedFit(fitter, [*calibrated, *caps], fixed, may_retreat=False).run(outcome.beta)
    if capped.beta is None or not capped.termination.is_solved:
        return outcome
    free, first, second = map(program.objective, (fit.free, outcome.beta, capped.beta))
    return capped if second - free <= AFFORDABLE * (first - free) else outcome
