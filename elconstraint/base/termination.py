"""Why a solve stopped. Whether its point meets the constraints is a separate question."""

from enum import StrEnum


class Termination(StrEnum):
    """Why a solve stopped. Each member equals its name in lower case.

    Examples
    --------
    >>> Termination.TIME_LIMIT == "time_limit", Termination("optimal").is_solved
    (True, True)
    """

    OPTIMAL = "optimal"
    LOCALLY_OPTIMAL = "locally_optimal"
    NEARLY_OPTIMAL = "nearly_optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    NOT_CERTIFIED = "not_certified"
    UNSOLVED = "unsolved"
    FAILED = "failed"

    @property
    def is_solved(self) -> bool:
        """Whether the solver finished, at an optimum of some kind."""
        return self in (Termination.OPTIMAL, Termination.LOCALLY_OPTIMAL, Termination.NEARLY_OPTIMAL)

    @property
    def is_limit(self) -> bool:
        """Whether a limit on time or iterations cut the solve short."""
        return self in (Termination.ITERATION_LIMIT, Termination.TIME_LIMIT)

    def __repr__(self) -> str:
        return repr(self.value)


class LimitReached(Exception):
    """Leaves a search at once when one of the user's limits is reached. Its argument is the answer so far."""
