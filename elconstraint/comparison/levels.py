"""The paths' constraints, at levels that the first split's training rows choose where the user gives none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.errors import SolveError
from ..constraints import Constraint, CovarianceThreshold, TargetGap, TargetRatio
from ..fairness.moments import FEWEST_COMPARED
from .candidates import SCOPE
from .experiment import Fold
from .inputs import several
from .metrics import Predictions

USUAL_ALPHAS = (0.01, 0.05, 0.2, 0.5, 0.9)
# Shares of the unconstrained model's gap or covariance, closest together near 0, where the decisions become fair.
SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
SCORES = ("decision", "probability", "margin")


@dataclass(frozen=True)
class Levels:
    """What the user asked for. None leaves the choice to the rows."""

    scores: list[str]
    alphas: Any
    thresholds: Any
    target_gaps: Any
    target_ratios: Any

    def constraints(self, first: Fold) -> Iterator[Constraint]:
        """Score by score: EL at a few levels, beside a long path that bounds the same quantity directly."""
        scope = first.experiment.yardstick.scope
        shared: dict[str, Any] = {name: getattr(scope, name) for name in SCOPE}
        alphas = USUAL_ALPHAS if self.alphas is None else several(self.alphas)
        for score in dict.fromkeys([*self.scores, *SCORES]):
            has_el = score in self.scores and bool(alphas)
            yield from (replace(scope, alpha=alpha, score=score) for alpha in alphas if has_el)
            gaps, ratios, limits = self._direct(first, score, has_el)
            yield from (TargetGap(gap, held_out=scope.held_out, **shared) for gap in gaps)
            yield from (TargetRatio(ratio, held_out=scope.held_out, **shared) for ratio in ratios)
            yield from (CovarianceThreshold(c, score=score, **shared) for c in limits)

    def _direct(self, first: Fold, score: str, has_el: bool) -> tuple[list[float], list[float], list[Any]]:
        """The target gaps, the target ratios and the covariance thresholds on one score."""
        if score == "margin":
            return [], [], _thresholds(first, score) if self.thresholds is None else several(self.thresholds)
        if score == "probability":
            return [], [], _thresholds(first, score) if has_el and self.thresholds is None else []
        if not has_el or any(each is not None for each in (self.alphas, self.target_gaps, self.target_ratios)):
            return several(self.target_gaps), several(self.target_ratios), []
        if all(each.groups for each in first.experiment.yardstick.columns if each.name in first.test.sources):
            return _gaps(first), [], []
        return [], [], _thresholds(first, score)[1:]  # a quantity has no gap, and whole decisions no exact zero


def reported_column(first: Fold) -> tuple[str, str]:
    """The encoded column whose covariance the table gives, and its sensitive column.

    That is the sensitive column most correlated with the unconstrained model. Of its groups it is the one with the
    largest covariance, which a threshold reaches first.
    """
    rows = first.test
    if len(rows.names) == 1 or not first.unconstrained.ok:
        return rows.names[0], rows.moments[0].sources[0]
    rows, score = first.trained, str(first.experiment.yardstick.scope.score)
    covariances = np.abs(np.concatenate([test.estimate for test in rows.tests(_unconstrained(first), score)]))
    covariances *= np.isin(rows.names, first.test.names)
    variances = np.concatenate([moment.scatter.diagonal() for moment in rows.moments])
    sources = np.concatenate([moment.sources for moment in rows.moments])
    source = sources[np.argmax(covariances**2 / np.where(variances > 0, variances, np.inf))]
    return rows.names[np.argmax(np.where(sources == source, covariances, -1))], str(source)


def _unconstrained(first: Fold) -> Predictions:
    free = first.unconstrained
    if not free.ok:
        raise SolveError(
            f"The unconstrained fit, from which the levels are chosen, ended as {free.termination!r}. "
            f"{free.message} Or give both alphas and thresholds."
        )
    return first.trained.predict(free.model)


def _gaps(first: Fold) -> list[float]:
    """Whole decisions move a rate in steps, so none is under two rows of the smallest group constrained."""
    rows = first.trained
    widest = rows.metrics(_unconstrained(first))[rows.yardstick.gap]
    sizes = np.concatenate([groups.rows for groups in rows.judged_groups])
    step = 2 / sizes[sizes >= FEWEST_COMPARED].min(initial=np.inf)
    gaps = (max(share * widest, 0.02 * widest, step) for share in SHARES)
    return [float(f"{gap:.2g}") for gap in gaps if gap < min(widest, 0.99)]


def _thresholds(first: Fold, score: str) -> list[Any]:
    """From 0 towards each sensitive column's own unconstrained covariance."""
    largest: dict[str, float] = {}
    for test, moment in zip(first.trained.tests(_unconstrained(first), score), first.trained.moments, strict=True):
        for source, covariance in zip(moment.sources, np.abs(test.estimate), strict=True):
            largest[source] = max(largest.get(source, 0.0), covariance)
    if score == "decision" and not all(largest.values()):
        return []
    grid = [{name: float(f"{share * c:.3g}") for name, c in largest.items()} for share in SHARES]
    return grid if len(largest) > 1 else [c for limits in grid for c in limits.values()]
