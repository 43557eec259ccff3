"""The program as a numerical solver sees it: in units of about one standard error, and safe to call back."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..base.blocks import Array
from ..constraints.conditions import Likelihood
from .description import FairRows, Functions, Units

INSIDE = 3e-7  # T is kept this far under its bound, so that a rounding error cannot make the test reject
DAMPING = 1e-11  # on the Hessian's diagonal: unpenalised one-hot columns are collinear with the intercept


def _guarded(size: Callable[["Scaled"], int]) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """An exception must not unwind through a solver's C++. It is kept, and NaN makes the solver stop."""

    def decorate(method: Callable[..., Array]) -> Callable[..., Array]:
        @wraps(method)
        def call(self: "Scaled", *args: Any) -> Array:
            if self.error is None:
                try:
                    with np.errstate(all="ignore"):
                        return method(self, *args)
                except BaseException as error:
                    if not self.is_in_compiled_solver:
                        raise
                    self.error = error
            return np.full(size(self), np.nan)

        return call

    return decorate


class Scaled:
    """The solver's x is the model's times `x_scale`, and its rows are the model's times `row_scale`."""

    def __init__(self, functions: Functions, fair: list[FairRows], units: Units) -> None:
        self.functions, self.fair = functions, fair
        self.tests = [each for each in fair if isinstance(each.condition, Likelihood)]
        self.chi2_rows = [test.rows[0] for test in self.tests]
        self.error: BaseException | None = None
        self.is_in_compiled_solver = False
        self.exact = False  # whether X'WX must be formed afresh each time
        self.x_scale, self._all_rows = _choose_scales(units, fair, functions.integer)
        self.objective_scale, self.row_scale = self._all_rows[0], self._all_rows[1:]
        self.bounds, self.row_bounds = functions.bounds * self.x_scale, functions.row_bounds * self.row_scale
        self.row_bounds[1, self.chi2_rows] -= INSIDE
        self.margin_steps = _where_known(units.margin_steps * self.x_scale, np.inf)
        self.has_loss = units.has_loss
        # In standard errors, which shrink with the rows. This keeps the same accuracy in the coefficients.
        self.tolerance = float(np.clip(1e-8 * units.data_rows / 300, 1e-8, 1e-4))
        rows, columns = functions.jacobian_index
        self._in_objective = rows == 0
        self._gradient_columns = columns[self._in_objective]
        self.jacobian_index = np.array([rows - 1, columns])[:, ~self._in_objective]
        self._jacobian_scale: Array = self._all_rows[rows] / self.x_scale[columns]
        self.hessian_index = rows, columns = functions.hessian_index
        self._hessian_scale: Array = 1 / (self.x_scale[rows] * self.x_scale[columns])
        self._damped = np.flatnonzero((rows == columns) & (rows < functions.dense))

    @property
    def price_scale(self) -> Array:
        """A row's multiplier times this is its price in the model's units."""
        return self.row_scale / self.objective_scale

    @_guarded(lambda self: 1 + len(self.row_scale))
    def _values(self, x: Array) -> Array:
        return self.functions.first(x / self.x_scale).values * self._all_rows

    @_guarded(lambda self: len(self._jacobian_scale))
    def _derivatives(self, x: Array) -> Array:
        return self.functions.first(x / self.x_scale).jacobian * self._jacobian_scale

    def objective(self, x: Array) -> float:
        return float(self._values(x)[0])

    def constraints(self, x: Array) -> Array:
        return self._values(x)[1:]

    def gradient(self, x: Array) -> Array:
        return np.bincount(self._gradient_columns, self._derivatives(x)[self._in_objective], len(x)).astype(float)

    def jacobian(self, x: Array) -> Array:
        return self._derivatives(x)[~self._in_objective]

    @_guarded(lambda self: len(self._hessian_scale))
    def hessian(self, x: Array, y: Array, objective_factor: float) -> Array:
        multipliers = np.append(objective_factor, y) * self._all_rows
        entries = self.functions.second(x / self.x_scale, multipliers, self.exact) * self._hessian_scale
        entries[self._damped] += DAMPING
        return entries

    def rests_on_bounds(self, x: Array) -> bool:
        """Whether there are bounds, and x keeps to them."""
        return bool(np.isfinite(self.bounds).any() and (x == x.clip(*self.bounds)).all())

    def multipliers_at(self, x: Array, y: Array) -> tuple[Array, Array]:
        """`y` with those of the user's equalities, and those of the bounds, that make x most nearly optimal."""
        jacobian = sparse.csr_array((self.jacobian(x), self.jacobian_index), shape=(len(y), len(x)))
        unknown, inside = np.equal(*self.row_bounds), (x != self.bounds).all(axis=0)
        for each in self.fair:
            unknown[each.rows] = False
        gradient, y = self.gradient(x), y.copy()
        if unknown.any():
            y[unknown] -= lsqr(jacobian[unknown][:, inside].T, (gradient + y @ jacobian)[inside])[0]
        return y, np.where(inside, 0, -(gradient + y @ jacobian))

    def violations(self, x: Array) -> Array:
        """How far each row lies outside its bounds."""
        values = self.constraints(x)
        return np.abs(values - values.clip(*self.row_bounds))


def _choose_scales(units: Units, fair: list[FairRows], integer: Array) -> tuple[Array, Array]:
    """Of the variables, and of the objective and the constraints."""
    x_scale = _where_known(units.chosen_variables, _where_known(units.coefficients, 1.0))
    x_scale[integer] = 1  # a scaled integer would no longer be whole
    # A user's linear constraint is scaled up to a gradient of 1. IPOPT itself only scales down.
    slopes, rows, places = units.linear
    reach, steepest = np.append(1 / x_scale, np.sqrt(units.data_rows)), np.zeros_like(units.chosen_rows)
    np.maximum.at(steepest, rows, np.abs(slopes) * reach[places.clip(max=len(x_scale))])
    row_scale = 1 / np.where(steepest > 0, steepest, 1).clip(1e-4, 1)
    row_scale[0] = 1 / units.objective
    for each in fair:
        condition = each.condition
        error = condition.spreads * np.sqrt(condition.sizes) * each.unit  # of Σ g
        if isinstance(condition, Likelihood):
            x_scale[each.lam] = _where_known(units.chosen_variables[each.lam], error)
            row_scale[1 + each.rows] = 1 / np.append(np.sqrt(min(condition.bound, 1)), error)
        else:
            row_scale[1 + each.rows] = condition.sizes / error
    return _power_of_two(x_scale), _power_of_two(_where_known(units.chosen_rows, row_scale))


def _where_known(values: Array, otherwise: Array | float) -> Array:
    return np.where(np.isnan(values), otherwise, values)


def _power_of_two(scales: Array) -> Array:
    """These scale without rounding, so a point that was just evaluated is recognised."""
    return 2 ** np.round(np.log2(scales))
