"""The joint test that some moments are zero: EL where the counts bear it, and else a score test."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from ..base.blocks import Array, Blocks, weighted
from ..base.linalg import DEPENDENT, independent_columns, inverse_root
from ..el import ELTest, Sample
from .blocks import unit_counts, unit_totals
from .estimates import EL, FEW

SCORE_TEST = "score"
SURPRISE = 10  # a rise in the statistic that would pass for a finding on its own


class Terms(NamedTuple):
    """A block of the moments Σ counts · columns · residuals. A residual is a 0 or 1 minus its probability."""

    columns: Any  # an array or, with many groups, a sparse matrix; times any sampling weights
    residuals: Array
    variances: Array  # of the residuals if the criterion holds: p(1 − p)
    weights: Array | None
    counts: Array | None
    cluster: Array | None
    restored: Array | None = None  # with clusters in strata: the residuals, each times its `restoring_factor`

    def units(self, values: Array) -> Array:
        return unit_totals(values, self.counts, self.cluster)

    def unit_variances(self) -> Array:
        """The mean over a unit's rows, and never zero, so that it can divide."""
        total, rows = self.units(self.variances), self.units((self.variances > 0).astype(float))
        return np.where(total > 0, total, 1) / np.where(rows > 0, rows, 1)


def stack(first: Terms, second: Terms) -> Terms:
    """The moments of two disjoint sets of rows, each being zero outside its own."""
    join = sparse.vstack if sparse.issparse(first.columns) else np.concatenate
    return first._replace(
        columns=join([first.columns, second.columns]),
        restored=None if first.restored is None else first.restored + second.restored,
        residuals=first.residuals + second.residuals,
        variances=first.variances + second.variances,
    )


class NullSums(NamedTuple):
    """What the score test needs. The covariances take the criterion to hold."""

    moments: Array
    apart: Array  # the moments' covariance if all rows are independent
    together: Array  # and if the rows of a cluster always agree
    squares: Array  # of the residuals times any sampling weights: as seen, and as expected
    products: Array  # likewise, over the pairs of rows in a cluster
    powers: Array  # of each column, for the number of rows expected in its smaller cell

    def covariance(self, everyone: "NullSums") -> Array:
        """What weights and clusters do to it is learned from `everyone`, so it is steady for a small group."""
        (seen, expected), (seen_pairs, expected_pairs) = everyone.squares, everyone.products
        dispersion = seen / expected if seen else 1.0
        correlation = np.clip(seen_pairs / expected_pairs, 0, dispersion) if expected_pairs > 1e-12 else 0.0
        return dispersion * self.apart + correlation * (self.together - self.apart)

    @property
    def smallest_cell(self) -> float:
        """About n·p(1 − p) for a group of n rows, and less as weights are uneven or rows share clusters."""
        second, fourth = self.powers[:, self.powers[1] > 0]
        return float((second**2 / fourth).min(initial=np.inf))


def residual_sums(terms: Terms) -> tuple[Array, Array]:
    """The `squares` and `products` of NullSums."""
    squares = products = np.zeros(2)
    if terms.weights is not None:
        squares = np.array([terms.residuals**2, terms.variances]) @ terms.weights**2
    if terms.cluster is not None:
        both = weighted(np.array([terms.residuals, np.sqrt(terms.variances)]), terms.weights)
        products = (terms.units(both) ** 2).sum(axis=1) - weighted(both**2, terms.counts).sum(axis=1)
    return squares, products


def null_sums(terms: Terms) -> NullSums:
    scaled = terms.columns * np.sqrt(terms.variances)
    apart = together = weighted(scaled, terms.counts) @ scaled.T
    if terms.cluster is not None:
        totals = terms.units(scaled)
        together = totals @ totals.T
        scaled = terms.units(np.abs(scaled))
    shares = scaled**2
    counted = weighted(shares, unit_counts(terms.counts, terms.cluster))
    powers = np.array([counted.sum(axis=1), (counted * shares) @ (1 / terms.unit_variances())])
    moments = terms.columns @ weighted(terms.residuals, terms.counts)
    return NullSums(moments, apart, together, *residual_sums(terms), powers)


class JointTest(NamedTuple):
    statistic: float
    df: int
    p_value: float
    method: str


class Score(NamedTuple):
    """Pearson's statistic, for any columns."""

    statistic: float
    df: int
    whiten: Array  # of the units' own terms

    @classmethod
    def of(cls, sums: NullSums, covariance: Array) -> "Score":
        z = sums.moments @ inverse_root(covariance, DEPENDENT)
        return cls(float(z @ z), len(z), inverse_root(sums.together, DEPENDENT))

    def test(self, tail: Array) -> JointTest:
        """Against a χ² stretched to the statistic's own variance, and no rarer than one surprise would make it."""
        if not self.df:
            return JointTest(0.0, 0, 1.0, SCORE_TEST)
        excess, surprise = tail.tolist()
        stretch = 1 + max(excess, 0) / (2 * self.df)
        p_value = max(float(chdtrc(self.df / stretch, self.statistic / stretch)), min(surprise, 1.0))
        return JointTest(self.statistic, self.df, p_value, SCORE_TEST)


def tail_sums(terms: Terms, score: Score, leverage: Array | None = None) -> Array:
    """Two ways in which rare outcomes in influential rows fatten the statistic's tail.

    They add to its variance. And there is a chance that a single one makes most of the statistic that was seen.
    """
    variances, counts = terms.unit_variances(), unit_counts(terms.counts, terms.cluster)
    if leverage is None:
        z = np.dot(score.whiten.T, terms.units(terms.columns * np.sqrt(terms.variances)))
        leverage = (z * z).sum(axis=0)
    jumps = leverage * (1 - variances) / variances
    big = jumps > max(score.statistic / 2, SURPRISE)
    rest = chdtrc(max(score.df, 1), np.maximum(score.statistic - jumps[big], 0))
    return np.array([weighted(leverage**2, counts) @ (1 / variances - 6), weighted(variances, counts)[big] @ rest])


def moment_sample(terms: Terms, kept: Array | slice = slice(None)) -> Sample:
    return Sample(terms.units(terms.columns[kept] * terms.residuals), None, unit_counts(terms.counts, terms.cluster))


def _restored_scatter(terms: Terms) -> Array:
    totals = terms.units(terms.columns * terms.restored)
    return totals @ totals.T


def joint_test(terms: Blocks[Terms], small_sample: bool, inflation: float = 1.0, restore: bool = False) -> JointTest:
    """`inflation` is the variance that the residuals lost when their probabilities were estimated.

    `restore` is for a few clusters in each stratum. Their residuals cannot tell how alike a cluster's rows are, so the
    covariance is taken from the clusters' own totals. With two in each stratum, that is the sign test of their gaps.
    """
    sums = terms.sum(null_sums)
    kept = independent_columns(sums.apart)
    if restore:
        return Score.of(sums, terms.sum(_restored_scatter)).test(np.zeros(2))
    # Strata of two lose half of the variance, because their two terms are one term twice.
    if not len(kept) or (small_sample and sums.smallest_cell < FEW * round(inflation)):
        score = Score.of(sums, inflation * sums.covariance(sums))
        return score.test(terms.sum(tail_sums, score))
    test = ELTest(terms.map(moment_sample, kept).keep(), df=len(kept), small_sample=small_sample)
    p_value = test.reference.p_value(test.statistic / inflation, test.df) if small_sample else test.p_value
    return JointTest(test.statistic, test.df, p_value, EL)
