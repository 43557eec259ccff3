"""One optimisation problem, described without reference to any modelling language or solver."""

from dataclasses import dataclass, replace

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import InputError
from ..base.forks import cached_property
from ..base.linalg import inverse_root
from ..constraints.conditions import Condition
from ..constraints.terms import Term
from ..data.features import Design
from ..data.people import People, Population
from ..fairness.moments import MomentRows
from ..fairness.scores import MARGIN, BlockMargins, Decision, Score
from .losses import Loss, LossSum
from .selection import Selection
from .workspace import Workspace


@dataclass(frozen=True)
class Target:
    """The loss and the labels that it is measured against."""

    loss: Loss
    rows: Blocks[MomentRows]
    size: float
    mean: float
    unit: float  # of a margin: the spread of y in regression, otherwise 1

    @classmethod
    def of(cls, loss: Loss, population: Population, class_weights: Array | None = None) -> "Target":
        """`class_weights` holds the negative class's weight and the positive one's."""

        def rows(people: People) -> MomentRows:
            y, weights = np.asarray(people.y), people.weights
            if class_weights is not None:
                weights = weighted(class_weights[y.astype(np.intp)], weights)
            return MomentRows(y[None], weights, people.counts)

        return cls.on(loss, population.people.map(rows))

    @classmethod
    def on(cls, loss: Loss, rows: Blocks[MomentRows]) -> "Target":
        weighted_sum, size = rows.sum(lambda block: block.score_sums(block.columns[0]))
        mean, unit = weighted_sum / size, 1.0
        if loss.classifies and not 1e-15 < mean < 1 - 1e-15:
            raise InputError("The rows with a weight above zero hold only one class. A classifier needs two.")
        if not loss.classifies:
            unit = np.sqrt(rows.sum(lambda block: block.score_sums((block.columns[0] - mean) ** 2))[0] / size)
        return cls(loss, rows, size, mean, unit or 1.0)

    @property
    def term(self) -> Term:
        return Term(LossSum(self.loss), self.rows)

    @property
    def best_constant(self) -> float:
        return float(np.log(self.mean / (1 - self.mean))) if self.loss.classifies else self.mean

    @cached_property
    def loss_of_best_constant(self) -> float:
        return self.loss_at(self.best_constant)

    def loss_at(self, margin: float) -> float:
        """Summed over the rows, where all have this margin."""
        function = LossSum(self.loss)
        return self.rows.sum(lambda rows: function.value(rows, BlockMargins(np.full(rows.columns.shape[1], margin))))


@dataclass(frozen=True)
class Program:
    """Minimise Σ loss + ½ Σ ridge θ² + θ'·quadratic·θ + Σ lasso |θ| subject to the conditions.

    β is θ followed by the intercept, in the user's units.
    """

    design: Design
    work: Workspace
    target: Target
    ridge: Array
    conditions: tuple[Condition, ...] = ()
    quadratic: Array | None = None
    lasso: Array | None = None
    fit_intercept: bool = True
    bounds: Array | None = None  # on θ: a row of lower ones and a row of upper ones, each 0 or infinite
    selection: Selection | None = None  # where a share of the rows is selected, in place of a fixed cut-off

    @property
    def smooth(self) -> bool:
        return self.target.loss.slope is not None

    @property
    def convex(self) -> bool:
        return all(condition.is_convex for condition in self.conditions)

    @property
    def constant(self) -> Array:
        """The best β with θ = 0."""
        return np.append(np.zeros(len(self.ridge)), self.target.best_constant * self.fit_intercept)

    def under(self, *conditions: Condition | None) -> "Program":
        return replace(self, conditions=tuple(each for each in conditions if each is not None))

    def terms(self) -> list[Term]:
        """The loss, and then the conditions' sums."""
        return [self.target.term, *(term for condition in self.conditions for term in condition.terms())]

    def points(self, beta: Array) -> Blocks[BlockMargins]:
        return self.work.points(self.design.shifted(beta))

    def scores(self, beta: Array, score: Score = MARGIN) -> Blocks[Array]:
        """Each row's score. Under a selection rate, decisions are cut where this β selects that share."""
        if isinstance(score, Decision) and (cut := self.cut(beta)) is not None:
            score = Decision(cut)
        return self.work.scores(self.design.shifted(beta), score)

    def cut(self, beta: Array) -> float | None:
        """The margin above which this β selects the set share of the rows, if a share is set."""
        return self.selection.cut(self.scores(beta)) if self.selection else None

    def loss(self, beta: Array) -> float:
        """Summed over the rows."""
        return self.target.rows.sum(LossSum(self.target.loss).value, self.points(beta))

    def objective(self, beta: Array) -> float:
        return self.loss(beta) + self.penalty(beta)

    def constant_loss(self) -> float:
        """That of the best model with θ = 0."""
        return self.target.loss_of_best_constant if self.fit_intercept else self.target.loss_at(0.0)

    def penalty(self, beta: Array) -> float:
        theta = beta[:-1]
        quadratic = 0 if self.quadratic is None else theta @ self.quadratic @ theta
        lasso = 0 if self.lasso is None else self.lasso @ np.abs(theta)
        return float(self.ridge @ theta**2 / 2 + quadratic + lasso)

    @property
    def penalty_hessian(self) -> Array:
        """Of the smooth penalties, in β."""
        hessian = np.diag(np.append(self.ridge, 0))
        if self.quadratic is not None:
            hessian[:-1, :-1] += 2 * self.quadratic
        return hessian

    def penalty_gradient(self, beta: Array) -> Array:
        """Of all the penalties, in β. L1's is taken as zero where a coefficient is."""
        theta = beta[:-1]
        quadratic = 0 if self.quadratic is None else 2 * self.quadratic @ theta
        lasso = 0 if self.lasso is None else self.lasso * np.sign(theta)
        return np.append(self.ridge * theta + quadratic + lasso, 0)

    def is_within_bounds(self, beta: Array) -> bool:
        beyond = 0 if self.bounds is None else np.abs(beta[:-1] - beta[:-1].clip(*self.bounds))
        return bool(np.all(beyond * self.design.encoding.scales <= 1e-5 * self.target.unit))

    def free_coefficients(self, beta: Array) -> Array:
        """Which entries of β are not held at zero, by a bound, by L1 or for want of an intercept."""
        may_be_held = np.full(len(self.ridge), self.lasso is not None)
        if self.bounds is not None:
            may_be_held |= np.isfinite(self.bounds).any(axis=0)
        at_zero = np.abs(beta[:-1]) * self.design.encoding.scales < 1e-6 * self.target.unit
        return np.append(~(may_be_held & at_zero), self.fit_intercept)

    def whitening(self, beta: Array, loss_hessian: Array) -> Array:
        """W with WW' the inverse of the objective's Hessian, among the coefficients that are free at β."""
        free = self.free_coefficients(beta)
        own = inverse_root((loss_hessian + self.penalty_hessian)[np.ix_(free, free)])
        root = np.zeros((len(beta), own.shape[1]))
        root[free] = own
        return root
