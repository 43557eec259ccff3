"""One EL test of several classes' scores together, for margins that are a matrix."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from scipy.special import softmax

from ..base.blocks import Array, Blocks
from ..constraints.conditions import Likelihood
from ..el import Sample
from ..el.dual import Multiplier, solve_multiplier
from ..fairness.scores import MARGIN


@dataclass(frozen=True)
class JointLikelihood(Likelihood):
    """g holds each sensitive column times each class's score, and `moments` is repeated for each class but the first.

    The margins come class after class in one vector. A score is a class's margin less the first's, or its softmax
    probability. The first class is left out because the others determine it.
    """

    classes: int = 2

    def scores_of(self, margins: Array) -> Blocks[Array]:
        lengths = self.moments[0].rows.collect(lambda rows: rows.columns.shape[1])
        return Blocks(np.split(self._scores(margins)[1:], np.cumsum(lengths)[:-1], axis=1))

    def sample(self, scores: Blocks[Array]) -> Blocks[Sample]:
        own = self.moments[: len(self.moments) // (self.classes - 1)]
        one = Likelihood(own, self.score, self.bound)
        first, *rest = (one.sample(scores.map(itemgetter(k))) for k in range(self.classes - 1))
        return first.map(lambda *parts: parts[0]._replace(values=np.vstack([p.values for p in parts])), *rest)

    def solve(self, scores: Blocks[Array], start: Array | None = None) -> Multiplier:
        sample = self.sample(scores)
        size = sample.sum(lambda block: block.size)
        return solve_multiplier(sample, size, np.zeros(len(self.names)) if start is None else start)

    def tangent(self, by_score: Array, margins: Array) -> tuple[Array, Array]:
        """Each row of `by_score` times its class's scores, and the gradient of that sum in the margins."""
        scores = self._scores(margins)
        owners = 1 + np.arange(len(by_score)) // (len(by_score) // (self.classes - 1))
        own = np.eye(self.classes)[owners][:, :, None]  # rows of by_score × classes × people
        slopes = own - np.eye(self.classes, 1) if self.score == MARGIN else scores[owners, None] * (own - scores)
        return (by_score * scores[owners]).sum(axis=1), (by_score[:, None] * slopes).reshape(len(by_score), -1)

    def _scores(self, margins: Array) -> Array:
        by_class = margins.reshape(self.classes, -1)
        return by_class - by_class[0] if self.score == MARGIN else softmax(by_class, axis=0)
