"""The termination that a Result reports. Solvers and series of fits only make claims, which are judged here."""

from collections.abc import Sequence
from enum import Enum, auto

from ..base.termination import Termination
from ..checks import ConstraintResult
from ..program import Outcome

SEPARABLE = "The classes are separable, so without a penalty the coefficients can grow without limit. Set l2 > 0."


class Proof(Enum):
    """What would make a local optimum the global one."""

    NONE = auto()
    IF_SLACK = auto()  # where no constraint binds, since a convex loss has no other minimum
    CONVEX = auto()


def verdict(
    outcome: Outcome, checks: Sequence[ConstraintResult], proof: Proof, is_monotone: bool
) -> tuple[Termination, str]:
    """The termination and the message that a Result reports."""
    if not outcome.termination.is_solved:
        return outcome.termination, outcome.message
    for broken in (check for check in checks if not check.feasible):
        return Termination.FAILED, f"The solver reports success, but {broken.name} does not hold. {outcome.message}"
    if not is_monotone:
        return Termination.FAILED, f"The solver reports success, but a monotone column is not. {outcome.message}"
    slack = all(check.p_value < 1 - 1e-4 and not check.active for check in checks)
    proved = proof is Proof.CONVEX or (proof is Proof.IF_SLACK and slack)
    is_local = outcome.termination == Termination.LOCALLY_OPTIMAL
    return Termination.OPTIMAL if is_local and proved else outcome.termination, outcome.message
