"""Solvers by name. Each is a module with `solve`, imported only when it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from ..base.errors import InputError, unknown
from ..program import Outcome, Program, Request

__all__ = ["Outcome", "Request", "Solver", "available_solvers", "find_solver", "register_solver"]


@dataclass(frozen=True)
class Solver:
    """A solver, with what it can do and whether it is installed."""

    name: str
    solve: Callable[[Program, Request], Outcome]
    description: str
    smooth_only: bool = True
    available: Callable[[], bool] = lambda: True
    how_to_get: str = ""


_BUILT_IN = {"ipopt": "ipopt", "newton": "newton", "slsqp": "slsqp", "clarabel": "conic", "scs": "conic"}
_FAMILIES = {"pyomo": "external", "cvxpy": "conic"}
_registered: dict[str, Solver] = {}


def register_solver(
    name: str, solve: Callable[[Program, Request], Outcome], *, description: str = "", smooth_only: bool = True
) -> None:
    """Make ``problem.solve(solver=name)`` call a solver of your own. Its answer is verified like any other.

    Parameters
    ----------
    name : str
        Not that of a built-in solver, and without a colon.
    solve : callable
        Takes a `Program` and a `Request`, and gives an `Outcome`.
    description : str
        For `available_solvers`.
    smooth_only : bool
        Whether it must be spared the hinge loss.

    Examples
    --------
    >>> import elconstraint as elc
    >>> from elconstraint.solvers import Outcome
    >>> elc.register_solver("constant", lambda program, request: Outcome(program.constant, "nearly_optimal"))
    >>> "constant" in elc.available_solvers()
    True
    """
    if name == "auto" or name in _BUILT_IN or ":" in name:
        raise InputError(f"The solver name {name!r} is reserved.")
    _registered[name] = Solver(name, solve, description, smooth_only)


def find_solver(name: str) -> Solver:
    if name in _registered:
        return _registered[name]
    family, _, member = str(name).partition(":")
    module = _FAMILIES.get(family) if member else _BUILT_IN.get(name)
    if module is None:
        raise unknown("solver", name, ["auto", *_BUILT_IN, "pyomo:NAME", "cvxpy:NAME", *_registered])
    return import_module(f".{module}", __name__).describe(name)


class SolverList(dict[str, Solver]):
    """The solvers that work here, by name. Those that do not are in `missing`."""

    def __init__(self, solvers: list[Solver]) -> None:
        super().__init__({solver.name: solver for solver in solvers if solver.available()})
        self.missing = {solver.name: solver for solver in solvers if solver.name not in self}

    def __repr__(self) -> str:
        lines = [f"{name:12} available  {solver.description}" for name, solver in self.items()]
        lines += [f"{name:12} missing    {s.description}. {s.how_to_get}" for name, s in self.missing.items()]
        return "\n".join(lines)


def available_solvers() -> SolverList:
    """List the solvers that work here.

    Returns
    -------
    SolverList
        A dict by name. Printed, it also says how to get those that are missing.

    Examples
    --------
    >>> import elconstraint as elc
    >>> "newton" in elc.available_solvers()
    True
    """
    return SolverList([find_solver(name) for name in [*_BUILT_IN, "pyomo:ipopt", *_registered]])
