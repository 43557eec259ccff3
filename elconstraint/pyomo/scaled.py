"""The program as a numerical solver sees it: in units of about one standard error, and safe to call back."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..constraints.conditions import Likelihood
from ..program.losses import LossSum
from .constrain import BlockOrigin
from .nlp import NLP
from .rowsum import Features, RowSum

INSIDE = 3e-7  # T is kept this far under its bound, so that a rounding error cannot make the test reject
DAMPING = 1e-11  # on the Hessian's diagonal: unpenalised one-hot columns are collinear with the intercept


class Attempt(NamedTuple):
    """One call of a solver. Multipliers `y` make it a warm start."""

    x: Array
    y: Array | None
    bounds: Array
    row_bounds: Array
    patience: int | None = None  # iterations after which another start is the better bet


class Run(NamedTuple):
    x: Array
    y: Array
    bound_multipliers: Array  # positive at an upper bound
    termination: Termination
    message: str
    iterations: int


class BlockPlaces(NamedTuple):
    """A fairness block, and where its rows and its λ stand in the program."""

    block: Any
    fairness: BlockOrigin
    rows: Array  # for a likelihood: chi2, then the λ equation
    lam: Array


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
                    self.error = error
            return np.full(size(self), np.nan)

        return call

    return decorate


class Scaled:
    def __init__(self, model: Any) -> None:
        self.nlp = nlp = NLP(model)
        self.error: BaseException | None = None
        self.exact = False  # whether X'WX must be formed afresh each time
        self.fair = _fairness_blocks(model, nlp)
        self.loss, self.loss_weight = _find_loss(nlp)
        self._choose_scales()
        self.bounds, self.row_bounds = nlp.bounds * self.x_scale, nlp.row_bounds * self.row_scale
        self.row_bounds[1, [fair.rows[0] for fair in self.fair if len(fair.lam)]] -= INSIDE
        # In standard errors, which shrink with the rows. This keeps the same accuracy in the coefficients.
        self.tolerance = 1e-8 * max((group.features.design.rows / 300 for group in nlp.groups), default=1)
        self.tolerance = float(np.clip(self.tolerance, 1e-8, 1e-4))
        rows, columns = nlp.jacobian_index
        self._in_objective = rows == 0
        self._gradient_columns = columns[self._in_objective]
        self.jacobian_index = np.array([rows - 1, columns])[:, ~self._in_objective]
        self._jacobian_scale: Array = self._all_rows[rows] / self.x_scale[columns]
        self.hessian_index = rows, columns = nlp.hessian_index
        self._hessian_scale: Array = 1 / (self.x_scale[rows] * self.x_scale[columns])
        self._damped = np.flatnonzero((rows == columns) & (rows < nlp.dense))

    def _choose_scales(self) -> None:
        nlp = self.nlp
        x_scale, row_scale = np.ones(len(nlp.variables)), np.ones(1 + len(nlp.constraints))
        margins: list[tuple[Features | None, Any]] = [(g.features, g.nodes[0].args) for g in nlp.groups]
        margins += [(fair.fairness.margins.features, fair.fairness.margins.coefficients) for fair in self.fair]
        unit = 1.0
        for features, coefficients in dict(margins).items():
            if features is not None:
                unit = features.unit
                scales = np.append(features.design.encoding.scales, 1) * np.sqrt(features.design.rows) / unit
                for coefficient, scale in zip(coefficients, scales, strict=False):
                    if id(coefficient) in nlp.position:
                        x_scale[nlp.position[id(coefficient)]] = scale
        row_scale[0] = 1 / (self.loss_weight * unit**2)
        # A user's linear constraint is scaled up to a gradient of 1. IPOPT itself only scales down.
        slopes, rows, leaves = nlp.algebra.linear
        places, steepest = nlp.positions(nlp.algebra.leaves)[leaves], np.zeros_like(row_scale)
        reach = np.append(1 / x_scale, np.sqrt(max((g.features.design.rows for g in nlp.groups), default=1)))
        np.maximum.at(steepest, rows, np.abs(slopes) * reach[places.clip(max=len(x_scale))])
        row_scale[1:] = 1 / np.where(steepest > 0, steepest, 1)[1:].clip(1e-4, 1)
        for _, fairness, rows, lam in self.fair:
            condition = fairness.condition
            error = condition.spreads * np.sqrt(condition.sizes) * unit  # of Σ g
            if isinstance(condition, Likelihood):
                x_scale[lam] = error
                row_scale[1 + rows] = 1 / np.append(np.sqrt(min(condition.bound, 1)), error)
            else:
                row_scale[1 + rows] = condition.sizes / error
        # Powers of two scale without rounding, so a point that was just evaluated is recognised.
        self.x_scale, self._all_rows = (2 ** np.round(np.log2(scale)) for scale in (x_scale, row_scale))
        self.objective_scale, self.row_scale = self._all_rows[0], self._all_rows[1:]

    def current(self) -> Array:
        return self.nlp.current() * self.x_scale

    def load(self, x: Array) -> None:
        for variable, value in zip(self.nlp.variables, self.nlp.model_values(x / self.x_scale), strict=True):
            variable.set_value(value, skip_validation=True)

    def prices(self, y: Array) -> Array:
        """Multipliers in the model's units."""
        return y * self.row_scale / self.objective_scale

    @_guarded(lambda self: 1 + len(self.row_scale))
    def _values(self, x: Array) -> Array:
        return self.nlp.first(x / self.x_scale).values * self._all_rows

    @_guarded(lambda self: len(self._jacobian_scale))
    def _derivatives(self, x: Array) -> Array:
        return self.nlp.first(x / self.x_scale).jacobian * self._jacobian_scale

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
        entries = self.nlp.second(x / self.x_scale, multipliers, self.exact) * self._hessian_scale
        entries[self._damped] += DAMPING
        return entries


def _fairness_blocks(model: Any, nlp: NLP) -> list[BlockPlaces]:
    """Those that are as built. One with a row switched off or rewritten, or λ fixed, is solved as it stands."""
    row_of = {id(constraint): row for row, constraint in enumerate(nlp.constraints)}
    found = []
    for block in model.block_data_objects(active=True):
        if fairness := getattr(block, "_fairness", None):
            is_test = isinstance(fairness.condition, Likelihood)
            if is_test and (block.chi2.expr is not fairness.chi2 or not 1e-12 < block.bound.value < np.inf):
                continue
            rows = [block.chi2, *block.lambda_equation.values()] if is_test else list(block.covariance.values())
            lam = list(block.lam.values()) if is_test else []
            if all(id(row) in row_of for row in rows) and all(id(each) in nlp.position for each in lam):
                found.append(BlockPlaces(block, fairness, np.array([row_of[id(r)] for r in rows]), nlp.positions(lam)))
    return found


def _find_loss(nlp: NLP) -> tuple[RowSum | None, float]:
    """The vectorised loss in the objective and its coefficient there, which is 1/n in a mean."""
    for slope, row, place in zip(*nlp.algebra.linear, strict=True):
        leaf = nlp.algebra.leaves[place]
        if row == 0 and slope > 0 and isinstance(leaf, RowSum) and isinstance(leaf.source.term.function, LossSum):
            return leaf, float(slope)
    return None, 1.0
