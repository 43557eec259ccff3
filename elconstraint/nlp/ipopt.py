"""IPOPT: its options, its statuses, and its two bindings."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from ..base.errors import InputError, choose
from ..base.termination import Termination
from .description import Attempt, Run
from .scaled import INSIDE, Scaled

HOW_TO_GET = "Run `pip install casadi`, or `conda install -c conda-forge cyipopt`."
BINDINGS = {"cyipopt": "ipopt_cyipopt", "casadi": "ipopt_casadi"}
_absent: set[str] = set()  # a failed import takes a millisecond each time, and most users lack cyipopt

# IPOPT's ApplicationReturnStatus, by number and by name.
STATUSES = {
    0: ("Solve_Succeeded", Termination.LOCALLY_OPTIMAL),
    1: ("Solved_To_Acceptable_Level", Termination.LOCALLY_OPTIMAL),
    2: ("Infeasible_Problem_Detected", Termination.INFEASIBLE),
    3: ("Search_Direction_Becomes_Too_Small", Termination.FAILED),
    4: ("Diverging_Iterates", Termination.UNBOUNDED),
    6: ("Feasible_Point_Found", Termination.LOCALLY_OPTIMAL),
    -1: ("Maximum_Iterations_Exceeded", Termination.ITERATION_LIMIT),
    -2: ("Restoration_Failed", Termination.FAILED),
    -3: ("Error_In_Step_Computation", Termination.FAILED),
    -4: ("Maximum_CpuTime_Exceeded", Termination.TIME_LIMIT),
    -5: ("Maximum_WallTime_Exceeded", Termination.TIME_LIMIT),
    -10: ("Not_Enough_Degrees_Of_Freedom", Termination.FAILED),
    -11: ("Invalid_Problem_Definition", Termination.INFEASIBLE),  # a lower bound above its upper one
    -12: ("Invalid_Option", Termination.FAILED),
    -13: ("Invalid_Number_Detected", Termination.FAILED),
}

DEFAULTS = {
    "sb": "yes",
    "option_file_name": "",
    "constr_viol_tol": 0.8 * INSIDE,
    "compl_inf_tol": 1e-9,
    "acceptable_tol": 1e-5,
    "acceptable_iter": 8,
    "acceptable_constr_viol_tol": 0.8 * INSIDE,
    "acceptable_compl_inf_tol": 1e-7,
    "bound_relax_factor": 0.0,
    "max_iter": 1000,
}


def _warm_start(push: float, barrier: float) -> dict[str, Any]:
    pushes = ("bound_push", "bound_frac", "slack_bound_push", "slack_bound_frac", "mult_bound_push")
    return {"warm_start_init_point": "yes", "mu_init": barrier} | {f"warm_start_{name}": push for name in pushes}


def binding_module(name: str | None = None) -> Any:
    """cyipopt where it imports, otherwise CasADi, or None if neither does."""
    for module in [choose("binding", name, BINDINGS)] if name else BINDINGS.values():
        if module not in _absent:
            try:
                return import_module(f".{module}", __package__)
            except ImportError as error:
                if error.name == "cyipopt":
                    _absent.add(module)
    return None


@contextmanager
def deferred_interrupt(problem: Scaled) -> Iterator[None]:
    """Ctrl-C stops IPOPT at its next callback and is raised afterwards. CasADi would swallow it."""

    def remember(*_: Any) -> None:
        problem.error = KeyboardInterrupt()

    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, remember)
    problem.is_in_compiled_solver = True
    try:
        yield
    finally:
        problem.is_in_compiled_solver = False
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if problem.error is not None:
        raise problem.error


@dataclass
class Ipopt:
    """An engine for `stages.solve`. `options` are IPOPT's own, and `binding`."""

    options: dict[str, Any] = field(default_factory=dict)
    deadline: float = np.inf
    tee: bool = False

    def __post_init__(self) -> None:
        self.options = {k: v.item() if isinstance(v, np.generic) else v for k, v in self.options.items()}
        name = self.options.pop("binding", None)
        self.binding = binding_module(name)
        if self.binding is None:
            raise InputError(f"IPOPT is not installed{f' through {name}' if name else ''}. {HOW_TO_GET}")
        if self.options.get("nlp_scaling_method") == "user-scaling":
            self.options["nlp_scaling_method"] = "none"  # the user's factors are in the program that IPOPT sees
        if self.options:
            self.options = self.binding.checked(self.options)

    def __call__(self, problem: Scaled, attempt: Attempt) -> Run:
        options: dict[str, Any] = DEFAULTS | {"print_level": 5 * self.tee, "tol": problem.tolerance}
        if attempt.y is not None:
            # Multipliers are known for the fairness rows alone. Other inequalities need room to find theirs.
            inequalities = np.count_nonzero(np.not_equal(*attempt.row_bounds)) + np.isfinite(attempt.bounds).sum()
            known = sum(np.count_nonzero(np.not_equal(*attempt.row_bounds[:, f.rows])) for f in problem.fair)
            is_near = inequalities == known or attempt.bound_multipliers is not None
            options |= _warm_start(1e-6, 1e-10) if is_near else _warm_start(0.1, 0.1)
        if attempt.patience:
            options["max_iter"] = attempt.patience
        if self.deadline < np.inf:
            options["max_wall_time"] = max(self.deadline - time.monotonic(), 1e-9)
        with deferred_interrupt(problem):
            x, y, bound_multipliers, status, iterations = self.binding.solve(problem, attempt, options | self.options)
        known_status = [pair for number, pair in STATUSES.items() if status in (number, pair[0])]
        name, termination = known_status[0] if known_status else (str(status), Termination.FAILED)
        if name == "Invalid_Option":
            raise InputError(f"IPOPT refuses the options {self.options}.")
        return Run(x, y, bound_multipliers, termination, f"IPOPT ({self.binding.NAME}): {name}", iterations)
