"""Multicalibration: a test and an error for everyone, for each group, and for the groups' intersections."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, take, total
from ..base.linalg import DEPENDENT, inverse_root
from ..el import chi2_bound
from ..el.reference import scatter
from .calibration import Baseline, baseline, calibration_terms
from .joint import JointTest, NullSums, Score, Terms, moment_sample, null_sums, tail_sums
from .rows import AuditRows, cell_numbers
from .study import AuditData

MAX_CROSSED = 3  # columns in an intersection
MIN_INTERSECTION = 20  # rows; a smaller one could show little, and would weaken the others' tests
PLENTY = 100  # rows in the smaller cell, from which a subgroup measures its own covariance

Key = tuple[int, ...]  # a group's number in each of the columns crossed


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


def _split(rows: AuditRows, names: list[str], base: Baseline) -> dict[Key, tuple[Terms, Sums]]:
    bands = [rows.sensitive[name] for name in names]
    cell, examples = cell_numbers(bands or [np.zeros(len(rows.y), int)])
    places = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell)))
    bare = rows._replace(sensitive={}, stratum=None)
    return {
        tuple(int(band[example]) for band in bands): _summed(take(bare, at), base)
        for example, at in zip(examples, places, strict=False)
    }


def _summed(rows: AuditRows, base: Baseline) -> tuple[Terms, Sums]:
    ones, p, mass = np.ones(len(rows.y)), np.asarray(rows.score), rows.mass
    terms, line = calibration_terms(rows, ones[None], base), np.array([ones, p - base.mean_score])
    totals = np.array([p @ mass, rows.y @ mass, terms.variances @ mass])
    seen = scatter(moment_sample(terms), np.zeros(2))
    return terms, Sums(null_sums(terms), seen, (line * mass) @ line.T, total(rows.counts, len(p)), totals)


def _tails(block: dict[Key, tuple[Terms, Sums]], scores: dict[Key, Score]) -> dict[Key, Array]:
    return {key: tail_sums(terms, scores[key]) for key, (terms, _) in block.items()}


def _describe(name: str, sums: Sums, covariance: Array, test: JointTest, tolerance: float) -> Subgroup:
    mass = sums.gram[0, 0]
    score, outcome, variance = (sums.totals / mass).tolist()
    whiten = inverse_root(sums.gram * mass, DEPENDENT)
    error = float(np.linalg.norm(sums.null.moments @ whiten))
    widest = np.linalg.eigvalsh(whiten.T @ covariance @ whiten)[-1]
    return Subgroup(name, sums.rows, score, outcome, error, float(widest * (1 + tolerance / variance)) ** 0.5, test)


def subgroups(study: AuditData, tolerance: float) -> Iterator[Subgroup]:
    """All take the score test, which suits any size and needs only sums."""
    base = baseline(study)
    for crossed in range(MAX_CROSSED + 1):
        for columns in combinations(study.columns, crossed):
            parts = study.scores.map(_split, [column.name for column in columns], base).keep()
            pooled = parts.sum(lambda block: {key: sums for key, (_, sums) in block.items()})
            if not columns:
                everyone = pooled[()].null
            covariances = {key: sums.covariance(everyone) for key, sums in pooled.items()}
            scores = {key: Score.of(sums.null, covariances[key]) for key, sums in pooled.items()}
            for key, tail in sorted(parts.sum(_tails, scores).items()):
                if crossed < 2 or pooled[key].rows >= MIN_INTERSECTION:
                    name = " & ".join(f"{c.name}={c.bands[k]}" for c, k in zip(columns, key, strict=True))
                    test = scores[key].test(tail)
                    yield _describe(name or "everyone", pooled[key], covariances[key], test, tolerance)
