"""Bonmin's branch and bound, from CasADi's wheel."""

import ctypes
import signal
import sys
import threading
import time
from contextlib import nullcontext, redirect_stdout
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import InputError
from ..base.termination import Termination
from .casadi_lock import CASADI_LOCK
from .casadi_plugin import run_plugin
from .description import Attempt, Run
from .ipopt import deferred_interrupt
from .scaled import INSIDE, Scaled
from .search import FEASIBLE

STATUSES = {
    "SUCCESS": Termination.LOCALLY_OPTIMAL,
    "INFEASIBLE": Termination.INFEASIBLE,
    "CONTINUOUS_UNBOUNDED": Termination.UNBOUNDED,
    "LIMIT_EXCEEDED": Termination.ITERATION_LIMIT,
}
DEFAULTS = {
    "sb": "yes",
    "print_level": 0,
    "constr_viol_tol": 0.8 * INSIDE,
    "max_iter": 200,  # a node that needs more is at the cone's tip
    "nlp_failure_behavior": "fathom",
}


# Bonmin installs a handler for Ctrl-C that spoils every later solve, and exits on a second press. These undo that,
# and unlike `signal.signal` they work in any thread.
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


class _Muted:
    """sys.stdout without this thread's text. No option silences Bonmin under CasADi."""

    def __init__(self) -> None:
        self._stream, self._thread = sys.stdout, threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)


class _TimeUp(Exception):
    """Makes every callback answer NaN, on which Bonmin gives up its open nodes."""


class _Watched:
    """The program, with an eye on the clock, on Ctrl-C and on the best feasible point that Bonmin has evaluated.

    Bonmin's own limit counts processor time, and its incumbent is lost when it is stopped from outside.
    """

    def __init__(self, problem: Scaled, deadline: float) -> None:
        self.problem, self.deadline = problem, deadline
        self.best: tuple[float, Array | None] = np.inf, None
        self.hessians, self.interrupt_handler = 0, _get_handler(signal.SIGINT)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.problem, name)

    def hessian(self, x: Array, y: Array, objective_factor: float) -> Array:
        self.hessians += 1
        return self.problem.hessian(x, y, objective_factor)

    def objective(self, x: Array) -> float:
        problem = self.problem
        _set_handler(signal.SIGINT, self.interrupt_handler)
        if time.monotonic() > self.deadline and problem.error is None:
            problem.error = _TimeUp()
        value, whole = problem.objective(x), x[problem.functions.integer]
        if value < self.best[0] and np.abs(whole - whole.round()).max() < FEASIBLE:
            within_bounds = np.abs(x - x.clip(*problem.bounds)).max() < FEASIBLE
            if within_bounds and problem.violations(x).max(initial=0) < FEASIBLE:
                self.best = value, x.copy()
        return value


def branch_and_bound(problem: Scaled, x: Array, options: dict[str, Any], deadline: float, tee: bool) -> Run:
    """The best whole point found, which is NaN if there is none."""
    settings = {"discrete": problem.functions.integer.tolist(), "bonmin": DEFAULTS | options}
    settings |= {
        "pass_nonlinear_variables": False,
        "pass_nonlinear_constraints": False,
    }  # callbacks hide which they are
    with CASADI_LOCK, deferred_interrupt(problem), nullcontext() if tee else redirect_stdout(_Muted()):
        watched: Any = _Watched(problem, deadline)
        try:
            attempt = Attempt(x, None, problem.bounds, problem.row_bounds)
            x, _, _, statistics = run_plugin("bonmin", watched, attempt, settings)
            status = statistics["return_status"]
        except RuntimeError as error:
            if options and "option" in str(error).lower():
                raise InputError(f"Bonmin refuses the options {options}.") from None
            status = "MINLP_ERROR"
        finally:
            _set_handler(signal.SIGINT, watched.interrupt_handler)
        if isinstance(problem.error, _TimeUp):
            problem.error, status = None, "LIMIT_EXCEEDED"
    termination = STATUSES.get(status, Termination.FAILED)
    if termination.is_limit and ("time_limit" in options or time.monotonic() > deadline):
        termination = Termination.TIME_LIMIT
    best = watched.best[1]
    if best is None:
        best = x if termination.is_solved else np.full_like(x, np.nan)
    return Run(best, 0 * problem.row_scale, 0 * x, termination, f"Bonmin: {status}", watched.hessians)
