"""Any of the solvers in CasADi's wheel, on a program whose functions are NumPy callbacks."""

from collections.abc import Callable, Sequence
from typing import Any

import casadi
import numpy as np
from scipy import sparse

from ..base.blocks import Array
from .casadi_lock import CASADI_LOCK
from .description import Attempt
from .scaled import Scaled

QUIET = {"print_time": False, "show_eval_warnings": False, "error_on_fail": False}
NO_EXTRAS = {"no_nlp_grad": True, "calc_lam_p": False, "inputs_check": False}


class _Callback(casadi.Callback):
    """A NumPy function that reads and writes CasADi's own buffers."""

    def __init__(self, function: Callable[..., Sequence[Any]], inputs: list[Any], outputs: list[Any]) -> None:
        super().__init__()
        self.function, self.inputs, self.outputs = function, inputs, outputs
        self.construct("numpy", {})

    def get_n_in(self) -> int:
        return len(self.inputs)

    def get_n_out(self) -> int:
        return len(self.outputs)

    def get_sparsity_in(self, position: int) -> Any:
        return self.inputs[position]

    def get_sparsity_out(self, position: int) -> Any:
        return self.outputs[position]

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, arguments: list[Any], results: list[Any]) -> int:
        values = self.function(*(np.empty(0) if each is None else np.frombuffer(each) for each in arguments))
        for buffer, value in zip(results, values, strict=True):
            if buffer is not None:
                np.frombuffer(buffer)[:] = value
        return 0


def _by_columns(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[Any, Array]:
    """The sparsity of these triplets, and the order in which CasADi stores them."""
    matrix = sparse.csc_array((np.arange(len(rows)), (rows, columns)), shape=shape)
    return casadi.Sparsity(*shape, matrix.indptr.tolist(), matrix.indices.tolist()), matrix.data


def run_plugin(
    name: str, problem: Scaled, attempt: Attempt, settings: dict[str, Any]
) -> tuple[Array, Array, Array, dict[str, Any]]:
    """The point, the multipliers of the rows and of the bounds, and CasADi's statistics."""
    with CASADI_LOCK:
        n, m = len(attempt.x), len(problem.row_scale)
        x, none, one, rows = (casadi.Sparsity.dense(size, 1) for size in (n, 0, 1, m))
        jacobian, jacobian_order = _by_columns(problem.jacobian_index[0], problem.jacobian_index[1], (m, n))
        hessian, hessian_order = _by_columns(problem.hessian_index[1], problem.hessian_index[0], (n, n))
        values = _Callback(lambda x, _: (problem.objective(x), problem.constraints(x)), [x, none], [one, rows])
        derivatives = {
            "grad_f": _Callback(lambda x, _: (problem.objective(x), problem.gradient(x)), [x, none], [one, x]),
            "jac_g": _Callback(
                lambda x, _: (problem.constraints(x), problem.jacobian(x)[jacobian_order]), [x, none], [rows, jacobian]
            ),
            "hess_lag": _Callback(
                lambda x, _, factor, y: (problem.hessian(x, y, factor[0])[hessian_order],),
                [x, none, one, rows],
                [hessian],
            ),
        }
        symbol = casadi.MX.sym("x", n)
        objective, constraints = values(symbol, casadi.MX(0, 1))
        program = {"x": symbol, "f": objective, "g": constraints}
        solver = casadi.nlpsol(name, name, program, QUIET | NO_EXTRAS | derivatives | settings)
        (lbx, ubx), (lbg, ubg) = attempt.bounds, attempt.row_bounds
        warm = {"lam_g0": attempt.y, "lam_x0": attempt.bound_multipliers}
        warm = {key: value for key, value in warm.items() if value is not None}
        found = solver(x0=attempt.x, lbx=lbx, ubx=ubx, lbg=lbg, ubg=ubg, **warm)
        point, y, bound_multipliers = (found[key].full().ravel() for key in ("x", "lam_g", "lam_x"))
        return point, y, bound_multipliers, solver.stats()
