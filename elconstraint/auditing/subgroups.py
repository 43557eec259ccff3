"""Multicalibration: a test and an error for everyone, for each group, and for the groups' intersections."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, take, total
from ..base.linalg import DEPENDENT, inverse_root
from ..el import chi2_bound
from ..el.reference import scatter
from .blocks import AuditRows
from .calibration import Baseline, baseline, calibration_terms, with_outcomes
from .groupings import Grouping, members
from .inputs import AuditData
from .joint import JointTest, NullSums, Score, Terms, moment_sample, null_sums, tail_sums

MIN_INTERSECTION = 20  # rows; a smaller one could show little, and would weaken the others' tests
PLENTY = 100  # rows in the smaller cell, from which a subgroup measures its own covariance


class Subgroup(NamedTuple):
    name: str
    rows: float
    mean_score: float
    base_rate: float
    error: float  # the root mean square distance from the score to the straight line that the outcomes fit
    noise: float  # its standard error in the worst direction, were the scores off by the tolerance
    test: JointTest

    def margin(self, alpha: float) -> float:
        return self.noise * chi2_bound(alpha, max(self.test.df, 1)) ** 0.5


class Sums(NamedTuple):
    null: NullSums
    scatter: Array  # the covariance that the moments are seen to have
    gram: Array  # of 1 and the centred score
    rows: float
    totals: Array  # of the scores, the outcomes and their variances

    def covariance(self, everyone: NullSums) -> Array:
        return self.scatter if self.null.smallest_cell >= PLENTY else self.null.covariance(everyone)


def _split(rows: AuditRows, grouping: Grouping | None, base: Baseline) -> dict[int, tuple[Terms, Sums]]:
    codes = np.zeros(len(rows.y), np.intp) if grouping is None else grouping.codes(rows)
    bare = rows._replace(sensitive={}, stratum=None)
    return {group: _summed(take(bare, at), base) for group, at in members(codes).items()}


def _summed(rows: AuditRows, base: Baseline) -> tuple[Terms, Sums]:
    ones, p, mass = np.ones(len(rows.y)), np.asarray(rows.score), rows.mass
    terms, line = calibration_terms(rows, ones[None], base), np.array([ones, p - base.mean_score])
    totals = np.array([p @ mass, rows.y @ mass, terms.variances @ mass])
    seen = scatter(moment_sample(terms), np.zeros(2))
    return terms, Sums(null_sums(terms), seen, (line * mass) @ line.T, total(rows.counts, len(p)), totals)


def _tails(block: dict[int, tuple[Terms, Sums]], scores: dict[int, Score]) -> dict[int, Array]:
    return {key: tail_sums(terms, scores[key]) for key, (terms, _) in block.items() if key in scores}


def _describe(name: str, sums: Sums, covariance: Array, test: JointTest, tolerance: float) -> Subgroup:
    mass = sums.gram[0, 0]
    score, outcome, variance = (sums.totals / mass).tolist()
    whiten = inverse_root(sums.gram * mass, DEPENDENT)
    error = float(np.linalg.norm(sums.null.moments @ whiten))
    widest = np.linalg.eigvalsh(whiten.T @ covariance @ whiten)[-1]
    return Subgroup(name, sums.rows, score, outcome, error, float(widest * (1 + tolerance / variance)) ** 0.5, test)


def subgroups(data: AuditData, tolerance: float) -> Iterator[Subgroup]:
    """All take the score test, which suits any size and needs only sums."""
    rows = with_outcomes(data.sliced_rows, data).keep()
    base = baseline(rows)
    for grouping in [None, *(each for each in data.groupings if each.kind != "tails")]:
        parts = rows.map(_split, grouping, base).keep()
        pooled = parts.sum(lambda block: {group: sums for group, (_, sums) in block.items()})
        if grouping is None:
            everyone, names = pooled[0].null, {0: "everyone"}
        else:
            least = MIN_INTERSECTION * (grouping.kind == "intersection")
            names = {
                group: " & ".join(f"{each.column}={name}" for each, name in zip(grouping.divisions, named, strict=True))
                for group, (named, known) in enumerate(zip(grouping.parts, grouping.known, strict=True))
                if known and group in pooled and pooled[group].rows >= least
            }
        covariances = {group: pooled[group].covariance(everyone) for group in names}
        scores = {group: Score.of(pooled[group].null, covariances[group]) for group in names}
        for group, tail in sorted(parts.sum(_tails, scores).items()):
            yield _describe(names[group], pooled[group], covariances[group], scores[group].test(tail), tolerance)
