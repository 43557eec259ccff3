"""Losses of a margin z against a label y, which is 0 or 1 in classification."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .algebra import Algebra
from .blocks import Array
from .scores import PROBABILITY, Point


class Loss(NamedTuple):
    name: str
    formula: Callable[[Any, Any, Algebra], Any]
    classifies: bool = True
    slope: Callable[[Point, Array], Array] | None = None  # None where the loss is not smooth
    curvature: Callable[[Point], Array] | None = None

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
