"""The few functions that scores and losses are written in, so that each is written once for every back end."""

from collections.abc import Callable
from operator import mul
from typing import Any, NamedTuple

import numpy as np


class Algebra(NamedTuple):
    exp: Callable[[Any], Any]
    softplus: Callable[[Any], Any]  # log(1 + exp(z))
    positive_part: Callable[[Any], Any]
    times: Callable[[Any, Any], Any] = mul  # row by row


NUMPY = Algebra(
    exp=lambda z: np.exp(np.minimum(z, 700)),
    softplus=lambda z: np.maximum(z, 0) + np.log(1 + np.exp(-np.abs(z))),
    positive_part=lambda z: np.maximum(z, 0),
)
