"""Losses of a margin z against a label y, which is 0 or 1 in classification."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..base.algebra import NUMPY, Algebra
from ..base.blocks import Array, sum_of_logs, weighted
from ..constraints.terms import FirstDerivatives, SecondDerivatives, first_without_lam, second_without_lam
from ..fairness.moments import MomentRows
from ..fairness.scores import MARGIN, PROBABILITY, BlockMargins, Smooth


class Loss(NamedTuple):
    name: str
    formula: Callable[[Any, Any, Algebra], Any]
    classifies: bool = True
    slope: Callable[[BlockMargins, Array], Array] | None = None  # None where the loss is not smooth
    curvature: Callable[[BlockMargins], Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


LOGISTIC = Loss(
    "logistic",
    lambda z, y, algebra: algebra.softplus(algebra.times(1 - 2 * y, z)),
    slope=lambda point, y: point.score(PROBABILITY) - y,
    curvature=lambda point: PROBABILITY.slope(point.score(PROBABILITY)),
)
HINGE = Loss("hinge", lambda z, y, algebra: algebra.positive_part(1 + algebra.times(1 - 2 * y, z)))
SQUARED = Loss(
    "squared",
    lambda z, y, algebra: (z - y) ** 2,
    classifies=False,
    slope=lambda point, y: 2 * (point.z - y),
    curvature=lambda point: np.full_like(point.z, 2),
)
LOSSES = {loss.name: loss for loss in (LOGISTIC, HINGE, SQUARED)}


def _named(name: str) -> Loss:
    return LOSSES[name]


@dataclass(frozen=True)
class LossSum:
    """Σ loss(z, y). The rows' one column is y."""

    loss: Loss
    score: Smooth = MARGIN
    centred: bool = False
    outputs: int = 1
    lams: int = 0

    def value(self, rows: MomentRows, point: BlockMargins) -> float:
        known = point.summed_loss
        if not (known and known[0] is self.loss and known[1] is rows):
            known = point.summed_loss = self.loss, rows, self._summed(point, rows.columns[0], rows.mass)
        return known[2]

    def _summed(self, point: BlockMargins, y: Array, mass: Array | None) -> float:
        if self.loss is not LOGISTIC:
            return float(weighted(self.loss.formula(point.z, y, NUMPY), mass).sum())
        # log(1 + exp(z)) − yz, from the probabilities that the slope needs anyway.
        z, h = point.z, point.score(PROBABILITY)
        return float(weighted(np.maximum(z, 0) - y * z, mass).sum()) - sum_of_logs(np.maximum(h, 1 - h), mass)

    def first(self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array) -> FirstDerivatives:
        assert self.loss.slope
        slope = weighted(self.loss.slope(point, rows.columns[0]), rows.mass)
        return first_without_lam(np.array([self.value(rows, point)]), slope[None])

    def second(
        self, rows: MomentRows, point: BlockMargins, r: Array, lam: Array, multipliers: Array
    ) -> SecondDerivatives:
        assert self.loss.curvature
        curvature = multipliers[0] * weighted(self.loss.curvature(point), rows.mass)
        return second_without_lam(curvature, curvature)  # a margin has no curvature for the slope to multiply
