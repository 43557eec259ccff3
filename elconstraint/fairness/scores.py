"""Scores: the per-row quantity h(z) whose covariance with the sensitive columns is constrained."""

from dataclasses import dataclass
from typing import Any

from ..base.algebra import NUMPY, Algebra
from ..base.blocks import Array
from ..base.errors import choose


@dataclass(frozen=True)
class Margin:
    """h = z, as in the paper."""

    def __call__(self, z: Any, algebra: Algebra = NUMPY) -> Any:
        return z

    def slope(self, h: Array) -> float:
        return 1.0

    def curvature(self, h: Array) -> float:
        return 0.0


@dataclass(frozen=True)
class Sigmoid:
    """The probability, or with more sharpness a smooth stand-in for the decision z > cut."""

    sharpness: float = 1.0
    cut: float = 0.0

    def __call__(self, z: Any, algebra: Algebra = NUMPY) -> Any:
        return 1 / (1 + algebra.exp(-self.sharpness * (z - self.cut if self.cut else z)))

    def slope(self, h: Array) -> Array:
        return self.sharpness * h * (1 - h)

    def curvature(self, h: Array) -> Array:
        return self.sharpness * self.slope(h) * (1 - 2 * h)


@dataclass(frozen=True)
class Decision:
    """The 0/1 decision. It has no slope, so solvers are given a Sigmoid in its place."""

    cut: float = 0.0

    def __call__(self, z: Array) -> Array:
        return (z > self.cut).astype(float)


Smooth = Margin | Sigmoid
Score = Smooth | Decision
MARGIN, PROBABILITY = Margin(), Sigmoid()


def make_score(name: str, cut: float = 0.0) -> Score:
    scores: dict[str, Score] = {"margin": MARGIN, "probability": PROBABILITY, "decision": Decision(cut)}
    return choose("score", name, scores)


class BlockMargins:
    """One block's margins, with each score of them computed once."""

    def __init__(self, z: Array) -> None:
        self.z = z
        self._scores: dict[Score, Array] = {}
        self.summed_loss: tuple[Any, Any, float] | None = None  # the last loss and rows that were summed, and the sum

    def score(self, score: Score) -> Array:
        if score not in self._scores:
            self._scores[score] = score(self.z)
        return self._scores[score]
