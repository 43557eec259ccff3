"""An empirical-likelihood test of a mean, with its intervals and region."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import InputError, check_number
from ..base.linalg import DEPENDENT, inverse_root
from .dual import Sample, solve_multiplier
from .interval import confidence_interval
from .posterior import Posterior, posterior
from .reference import Reference, bartlett, scatter, totals
from .region import confidence_limit


class ELTest:
    """An empirical-likelihood test of a mean. `el_test` and `covariance_test` make it.

    Parameters
    ----------
    sample : Blocks of Sample
        The rows.
    mean : float, array-like or dict, default 0
        The mean to test.
    df : int, optional
        The degrees of freedom. By default, the rank of the values.
    columns : list of str
        The names of the columns.
    start : array, optional
        A guess at the multiplier.
    small_sample : bool, default False
        Compare the statistic with a Bartlett-corrected F instead of chi-squared.

    Attributes
    ----------
    statistic : float
        T, which is infinite where no weights on the rows give that mean.
    p_value : float
        The chance of as large a statistic, if the mean is as tested.
    estimate : array
        The sample's own mean, for each column.
    multiplier : array
        The paper's λ.

    Examples
    --------
    >>> import elconstraint as elc
    >>> test = elc.el_test([1.0, 2.0, 4.0, 7.0, 11.0], mean=3)
    >>> test.contains(3), round(float(test.weights.sum()), 6)
    (True, 1.0)
    """

    def __init__(
        self,
        sample: Blocks[Sample],
        mean: ArrayLike | Mapping[str, float] = 0.0,
        *,
        df: int | None = None,
        columns: Sequence[str] = (),
        start: Array | None = None,
        small_sample: bool = False,
    ) -> None:
        self._sample = sample
        self._size, mass, sums = sample.sum(totals)
        self.estimate: Array = sums / mass
        self.columns = list(columns)
        self.mean = self._point(mean)
        self._residuals = sample.map(Sample.residuals, self.mean) if self.mean.any() else sample
        start = np.zeros_like(sums) if start is None else start
        self.multiplier, self.statistic = solve_multiplier(self._residuals, self._size, start)
        if df is None:
            df = inverse_root(sample.sum(scatter, self.mean), DEPENDENT).shape[1]
        self.df: int = df
        self.reference = bartlett(sample, self.estimate) if small_sample else Reference()
        self.p_value = self.reference.p_value(self.statistic, df)

    @property
    def weights(self) -> Array:
        """The probabilities on the rows that give the tested mean. All are 0 where none can."""
        lam, size, possible = self.multiplier, self._size, np.isfinite(self.statistic)

        def of(block: Sample) -> Array:
            u = 1 + np.dot(lam, block.values)
            return weighted(np.divide(possible / size, u, out=np.zeros_like(u), where=u > 0), block.counts)

        return np.concatenate(self._residuals.collect(of))

    def interval(self, level: float = 0.95) -> tuple[float, float] | Array:
        """Give (low, high). With several columns, a row of them for each column taken alone.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        """
        bound = self._bound(level, 1)
        limits = [
            confidence_interval(self._sample.map(Sample.column, index), estimate, bound)
            for index, estimate in enumerate(self.estimate.tolist())
        ]
        return limits[0] if len(limits) == 1 else np.array(limits)

    def posterior(self) -> Posterior:
        """The Bayesian posterior of a single column's mean, under a flat prior."""
        if len(self.estimate) != 1:
            raise InputError(f"A posterior needs one column, not {len(self.estimate)}.")
        return posterior(self._sample, self.reference)

    def contains(self, point: ArrayLike | Mapping[str, float], level: float = 0.95) -> bool:
        """Say whether a point lies in the joint confidence region (7).

        Parameters
        ----------
        point : float, array-like or dict
            A mean for each column.
        level : float, default 0.95
            The confidence level.
        """
        statistic = ELTest(self._sample, point, df=self.df).statistic
        return bool(np.isfinite(statistic) and statistic <= self._bound(level, self.df))

    def region(self, level: float = 0.95, points: int = 90) -> Array:
        """Give coordinates around the edge of the region, or of its shadow on the first two columns.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        points : int, default 90
            How many, each a row of two numbers.
        """
        if len(self.estimate) < 2:
            raise InputError("A region needs two columns. For one, use interval().")
        # Directions evenly spaced after whitening give evenly spaced points whatever the units.
        whiten = inverse_root(self._sample.sum(scatter, self.estimate)[:2, :2])
        angles = np.linspace(0, 2 * np.pi, points)
        directions = np.zeros((points, len(self.estimate)))
        directions[:, :2] = (whiten @ np.array([np.cos(angles), np.sin(angles)])[: whiten.shape[1]]).T
        bound = self._bound(level, self.df)
        return np.array([confidence_limit(self._sample, self.estimate, u, bound)[:2] for u in directions])

    def __repr__(self) -> str:
        return f"ELTest(statistic={self.statistic:.6g}, df={self.df}, p_value={self.p_value:.4g})"

    def _point(self, mean: Any) -> Array:
        if hasattr(mean, "keys") and set(map(str, mean.keys())) == set(self.columns):
            by_name = {str(name): value for name, value in mean.items()}
            mean = [by_name[name] for name in self.columns]
        try:
            point = np.broadcast_to(np.asarray(mean, dtype=float), self.estimate.shape)
        except (TypeError, ValueError):
            point = np.array([np.nan])
        if not np.isfinite(point).all():
            raise InputError(f"The mean must be one finite number or {len(self.estimate)}, not {mean!r}.")
        return point

    def _bound(self, level: float, df: int) -> float:
        check_number("level", level, 0, 1, strict=True)
        return self.reference.bound(1 - level, df)
