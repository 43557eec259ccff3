"""IPOPT through cyipopt."""

import re
from types import SimpleNamespace
from typing import Any

import cyipopt
import numpy as np

from ..base.blocks import Array
from ..base.errors import InputError
from .description import Attempt
from .scaled import Scaled

NAME = "cyipopt"
REAL_OPTION = re.compile("(tol|_time|push|frac|factor|mu_init)$")


def checked(options: dict[str, Any]) -> dict[str, Any]:
    """The options in the types that IPOPT takes: a whole number may be meant for a real option."""
    probe = cyipopt.Problem(n=1, m=0, problem_obj=SimpleNamespace(objective=sum, gradient=np.ones_like))
    return {name: _accepted(probe, name, value) for name, value in options.items()}


def _accepted(probe: Any, name: str, value: Any) -> Any:
    types = (value, float(value)) if isinstance(value, int) else (value,)
    for typed in types[::-1] if REAL_OPTION.search(name) else types:  # IPOPT prints a complaint at each miss
        try:
            probe.add_option(name, typed)
        except TypeError:
            continue
        return typed
    raise InputError(f"IPOPT has no option {name!r} that takes {value!r}.")


def solve(problem: Scaled, attempt: Attempt, options: dict[str, Any]) -> tuple[Array, Array, Array, int, int]:
    iterations = [0]

    def intermediate(_: int, iteration: int, *progress: Any) -> bool:
        iterations[0] = iteration
        return problem.error is None

    callbacks = SimpleNamespace(
        objective=problem.objective,
        gradient=problem.gradient,
        constraints=problem.constraints,
        jacobian=problem.jacobian,
        jacobianstructure=lambda: problem.jacobian_index,
        hessian=problem.hessian,
        hessianstructure=lambda: problem.hessian_index,
        intermediate=intermediate,
    )
    if len(problem.row_scale) and not problem.jacobian_index.size:  # it refuses constraints without any derivative
        callbacks.jacobian, callbacks.jacobianstructure = lambda _: np.zeros(1), lambda: ([0], [0])
    ipopt = cyipopt.Problem(len(attempt.x), len(problem.row_scale), callbacks, *attempt.bounds, *attempt.row_bounds)
    # This keeps NaN out of MUMPS. CasADi checks for itself, and crashes IPOPT under this option.
    ipopt.add_option("check_derivatives_for_naninf", "yes")
    for name, value in options.items():
        ipopt.add_option(name, value)
    z = np.zeros_like(attempt.x) if attempt.bound_multipliers is None else attempt.bound_multipliers
    x, info = ipopt.solve(attempt.x, *(() if attempt.y is None else (attempt.y, (-z).clip(min=0), z.clip(min=0))))
    return x, info["mult_g"], info["mult_x_U"] - info["mult_x_L"], info["status"], iterations[0]
