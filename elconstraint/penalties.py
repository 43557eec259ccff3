"""Penalties beside the loss: L1, and the fairness penalties of Berk et al. (2017)."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from .base.blocks import Array, weighted
from .base.errors import InputError, check_number
from .data.features import Design
from .data.matrix import Matrix
from .data.people import People, Population

NODE_SPACING = 0.3  # in bandwidths; the trapezoid rule is then exact to about 1e-12
MAX_NODES = 2_000


@dataclass(frozen=True)
class L1:
    """The lasso, which sets coefficients to exactly zero.

    Parameters
    ----------
    strength : float
        Times the sum of the scaled coefficients' absolute values, beside the summed loss.

    Examples
    --------
    >>> import elconstraint as elc
    >>> result = elc.Problem(elc.german_credit(), "credit", penalties=elc.L1(20), l2=0).solve()
    >>> bool((result.coef.abs() < 1e-6).mean() > 0.5)
    True
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0, np.inf)


class _PairSums(NamedTuple):
    """Sums over all pairs of rows in two groups, from sums over each group's rows.

    The pair weight d(y, y') is Σ_r φ_r(y) φ_r(y'), so no matrix of pairs is needed.
    """

    name: str
    groups: int
    nodes: Array | None  # None in classification, where φ marks the class
    bandwidth: float

    def factors(self, people: People) -> Array:
        assert people.y is not None
        if self.nodes is None:
            return weighted(np.array([1 - people.y, people.y]), people.mass)
        # exp(−(y − y')²) is the integral over t of (2/√π) exp(−2(y − t)²) exp(−2(y' − t)²).
        height = np.sqrt(2 * NODE_SPACING / np.sqrt(np.pi))
        return weighted(height * np.exp(-2 * (people.y / self.bandwidth - self.nodes[:, None]) ** 2), people.mass)

    def sums(self, matrix: Matrix, people: People) -> tuple[Array, Array]:
        """Σ φ x for each group and node, the last column being Σ φ; and each group's size."""
        factors, codes = self.factors(people), people.sensitive[self.name]
        sums = np.array([matrix.left_times(factors * (codes == group)) for group in range(self.groups)])
        return sums, np.bincount(codes, people.mass, self.groups)

    def gram(self, matrix: Matrix, people: People, partners: Array) -> Array:
        return matrix.gram(np.einsum("ri,ir->i", self.factors(people), partners[people.sensitive[self.name]]))


@dataclass(frozen=True)
class _BerkPenalty:
    strength: float = 1.0
    _: KW_ONLY
    column: str | None = None
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0, np.inf)
        if self.bandwidth is not None:
            check_number("bandwidth", self.bandwidth, 0, np.inf, strict=True)

    def form(self, design: Design, population: Population, spread: float | None) -> Array:
        """Write the penalty as β'Qβ, averaged over pairs of groups.

        Parameters
        ----------
        design : Design
            The features.
        population : Population
            The labels and the groups.
        spread : float or None
            That of y, in regression.

        Returns
        -------
        ndarray
            Q.
        """
        pairs = self._pairs(population, spread)
        sums, sizes = design.matrix.sum(pairs.sums, population.people)
        present = np.count_nonzero(sizes)
        if present < 2:
            raise InputError(f"The sensitive column {pairs.name!r} is constant, so there is nothing to compare.")
        sizes = np.where(sizes > 0, sizes, np.inf)
        return self._form(design, population, pairs, sums / sizes[:, None, None], sizes) / (present * (present - 1) / 2)

    def _form(self, design: Design, population: Population, pairs: _PairSums, means: Array, sizes: Array) -> Array:
        raise NotImplementedError

    def _pairs(self, population: Population, spread: float | None) -> _PairSums:
        column, *others = population.select([self.column] if self.column else None)
        if others or not column.groups:
            raise InputError(
                f"{type(self).__name__} compares the groups of one sensitive column. "
                "Name it with column=, and cut a continuous one into groups first."
            )
        nodes, bandwidth = None, self.bandwidth or spread or 1.0
        if spread is not None:
            ends = np.array(population.people.collect(lambda p: (np.min(p.y), np.max(p.y)))) / bandwidth
            if np.ptp(ends) > NODE_SPACING * MAX_NODES:
                raise InputError(f"y spans {np.ptp(ends):,.0f} bandwidths, which is too many. Raise bandwidth=.")
            nodes = np.arange(ends.min() - 3, ends.max() + 3, NODE_SPACING)
        return _PairSums(column.name, len(column.groups), nodes, bandwidth)


class IndividualPenalty(_BerkPenalty):
    """The mean of d(y, y')(z − z')² over pairs of rows from two groups, after Berk et al. (2017).

    z is a row's margin, and d is 1 within a class.

    Parameters
    ----------
    strength : float
        Times that, beside the mean loss.
    column : str, optional
        The sensitive column whose groups are compared, if there are several.
    bandwidth : float, optional
        In regression d is exp(−((y − y') / bandwidth)²), by default with y's standard deviation.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans, penalty = elc.german_credit(), elc.IndividualPenalty(1)
    >>> elc.Problem(loans, "credit", sensitive_features="sex", penalties=penalty).solve().ok
    True
    """

    def _form(self, design: Design, population: Population, pairs: _PairSums, means: Array, sizes: Array) -> Array:
        others = means.sum(axis=0) - means
        squares = design.matrix.sum(pairs.gram, population.people, others[..., -1] / sizes[:, None])
        return squares - np.tensordot(means, others, axes=([0, 1], [0, 1]))


class GroupPenalty(_BerkPenalty):
    """The squared mean of d(y, y')(z − z') over pairs of rows from two groups, after Berk et al. (2017).

    z is a row's margin, and d is 1 within a class. Unlike in `IndividualPenalty`, opposite errors cancel.

    Parameters
    ----------
    strength : float
        Times that, beside the mean loss.
    column : str, optional
        The sensitive column whose groups are compared, if there are several.
    bandwidth : float, optional
        In regression d is exp(−((y − y') / bandwidth)²), by default with y's standard deviation.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans, penalty = elc.german_credit(), elc.GroupPenalty(1)
    >>> elc.Problem(loans, "credit", sensitive_features="sex", penalties=penalty).solve().ok
    True
    """

    def _form(self, design: Design, population: Population, pairs: _PairSums, means: Array, sizes: Array) -> Array:
        one_way = np.einsum("ard,br->abd", means, means[..., -1])
        gaps = (one_way - one_way.transpose(1, 0, 2)).reshape(-1, means.shape[-1])
        return gaps.T @ gaps / 2


Penalty = L1 | IndividualPenalty | GroupPenalty
