"""Solvers by name. Each is a module with `solve`, imported only when it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from ..base.errors import InputError, unknown
from ..program import Outcome, Program, Request

__all__ = ["Outcome", "Request", "Solver", "available_solvers", "find_solver", "register_solver"]


@dataclass(frozen=True)
class Solver:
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
    """Make `problem.solve(solver=name)` call `solve(program, request)`."""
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
    return SolverList([find_solver(name) for name in [*_BUILT_IN, "pyomo:ipopt", *_registered]])
