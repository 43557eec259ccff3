"""IPOPT through CasADi's wheel, so that `pip install` is enough."""

from typing import Any

import casadi

from ..base.blocks import Array
from ..base.errors import InputError
from .casadi_lock import CASADI_LOCK
from .casadi_plugin import run_plugin
from .description import Attempt
from .scaled import Scaled

NAME = "CasADi"


def checked(options: dict[str, Any]) -> dict[str, Any]:
    with CASADI_LOCK:
        x = casadi.SX.sym("x")
        for name, value in options.items():
            try:
                casadi.nlpsol("probe", "ipopt", {"x": x, "f": x}, {"ipopt": {name: value}})
            except RuntimeError:
                raise InputError(f"IPOPT has no option {name!r} that takes {value!r}.") from None
    return options


def solve(problem: Scaled, attempt: Attempt, options: dict[str, Any]) -> tuple[Array, Array, Array, str, int]:
    x, y, bound_multipliers, statistics = run_plugin("ipopt", problem, attempt, {"ipopt": options})
    return x, y, bound_multipliers, statistics["return_status"], statistics.get("iter_count", 0)
