"""What a solver is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..constraints.conditions import Condition
from .applied import AppliedConstraint


@dataclass(frozen=True)
class Request:
    """How a solver is to go about a `Program`.

    Attributes
    ----------
    options : dict
        The user's, for the solver itself.
    deadline : float
        On the clock of `time.monotonic`.
    start : ndarray, optional
        θ, then the intercept.
    """

    options: dict[str, Any] = field(default_factory=dict)
    deadline: float = np.inf
    start: Array | None = None


class Step(NamedTuple):
    """One stage of a solve or one call of a solver, as `Result.trace` lists it.

    Attributes
    ----------
    stage : str
        Its name.
    iterations : int
        Newton steps, or the solver's own.
    note : str
        How it ended.
    """

    stage: str
    iterations: int = 0
    note: str = ""


class Outcome(NamedTuple):
    """What a solver claims. It is verified before it becomes a `Result`.

    Attributes
    ----------
    beta : ndarray or None
        θ, then the intercept.
    termination : Termination
        Why it stopped. A solver of your own may give the plain string.
    iterations : int
        Of the solver.
    message : str
        In the solver's words.
    trace : tuple of Step
        The stages that it went through.
    multipliers : tuple of ndarray
        For each condition, the solver's own, in summed loss. Only the hinge loss needs them.
    conditions, owners : tuple
        Filled in after the solve: each condition asked, or None, and the constraint behind it, or None.
    """

    beta: Array | None
    termination: Termination
    iterations: int = 0
    message: str = ""
    trace: tuple[Step, ...] = ()
    multipliers: tuple[Array, ...] = ()
    conditions: tuple[Condition | None, ...] = ()
    owners: tuple[AppliedConstraint | None, ...] = ()
