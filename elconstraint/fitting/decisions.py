"""One fit under any constraints."""

from collections.abc import Sequence

from ..base.blocks import Array
from ..constraints.conditions import Condition
from ..program import Outcome
from ..program.applied import AppliedConstraint
from .calibrated import CalibratedFit
from .fitter import Fitter


def fit_constrained(
    fitter: Fitter, applied: Sequence[AppliedConstraint], start: Array | None, extra: Sequence[Condition] = ()
) -> Outcome:
    """Fit under these constraints, whatever their scores, and under the conditions `extra`."""
    smooth = [each for each in applied if not each.is_calibrated]
    calibrated = [each for each in applied if each.is_calibrated]
    fixed = [*extra, *(each.constraint.condition(each.moments, each.stand_in) for each in smooth)]
    outcome = CalibratedFit(fitter, calibrated, fixed).run(start) if calibrated else fitter.fit(fixed, start)
    return outcome._replace(owners=(*[None] * len(extra), *smooth, *calibrated))
