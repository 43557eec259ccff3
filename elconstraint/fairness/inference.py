"""The two empirical-likelihood tests that users call directly."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..base.blocks import Array, weighted
from ..data.align import align, as_names
from ..data.missing import Missing
from ..data.outcome import read_numbers
from ..data.people import read_population, read_weights
from ..data.proxy import Proxy
from ..data.table import Table
from ..el import ELTest, Sample
from .bases import make_bases
from .moments import make_moments


def el_test(
    values: ArrayLike,
    mean: ArrayLike | Mapping[str, float] = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
    weight_type: Literal["sampling", "frequency"] = "sampling",
    small_sample: bool = False,
) -> ELTest:
    """Test by empirical likelihood that the mean of some values is `mean`.

    Parameters
    ----------
    values : array-like or DataFrame
        A vector, or a table of rows by columns.
    mean : float, array-like or dict, default 0
        The mean to test, for all columns or for each.
    sample_weight : array-like, optional
        Each row's weight.
    weight_type : {"sampling", "frequency"}, default "sampling"
        Whether the weights are a survey's, whose scale does not matter, or counts of rows.
    small_sample : bool, default False
        Compare the statistic with a Bartlett-corrected F instead of chi-squared.

    Returns
    -------
    ELTest
        The test, with its intervals.

    Examples
    --------
    >>> import elconstraint as elc
    >>> test = elc.el_test([1.0, 2.0, 4.0, 7.0, 11.0], mean=3)
    >>> round(test.statistic, 2), test.df
    (2.07, 1)
    """
    aligned = align(values=values, sample_weight=sample_weight)

    def read(table: Table, weights: Array | None, counts: Array | None) -> Sample:
        return Sample(weighted(np.array([table.finite(name) for name in table.names]), weights), weights, counts)

    sample = aligned.tables["values"].map(read, *read_weights(aligned, weight_type))
    names = aligned.headers["values"].names
    return ELTest(sample.split(aligned.rows).keep(), mean, columns=names, small_sample=small_sample)


def covariance_test(
    scores: ArrayLike,
    sensitive_features: ArrayLike | Proxy,
    covariance: ArrayLike | Mapping[str, float] = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
    weight_type: Literal["sampling", "frequency"] = "sampling",
    categorical: str | Sequence[str] | None = None,
    continuous: str | Sequence[str] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    missing: Missing = None,
    small_sample: bool = False,
) -> ELTest:
    """Test that the covariance of scores with each sensitive column is `covariance`: the paper's (5) to (7).

    A row whose group is not known takes no part in that column's covariance.

    Parameters
    ----------
    scores : array-like
        A number for each row.
    sensitive_features : array-like, DataFrame or Proxy
        One or more columns of groups or quantities, or the probabilities of some groups.
    covariance : float, array-like or dict, default 0
        The covariance to test, for all columns or for each.
    sample_weight : array-like, optional
        Each row's weight.
    weight_type : {"sampling", "frequency"}, default "sampling"
        Whether the weights are a survey's, whose scale does not matter, or counts of rows.
    categorical : str or list of str, optional
        Sensitive columns whose numbers are codes for groups.
    continuous : str or list of str, optional
        Sensitive columns that are quantities.
    bands : dict, optional
        Where a quantity's groups begin, as in ``{"age": [25, 62]}``.
    missing : list or dict, optional
        More words or codes that mean "not known", in every column, or ``{column: list}``.
    small_sample : bool, default False
        Take jackknife pseudo-values, and a Bartlett-corrected F instead of chi-squared.

    Returns
    -------
    ELTest
        The test, with its intervals.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans = elc.german_credit()
    >>> test = elc.covariance_test(loans["credit_amount"], loans[["age"]], bands={"age": [25, 62]})
    >>> test.df
    2
    """
    aligned = align(scores=scores, sensitive_features=sensitive_features, sample_weight=sample_weight, missing=missing)
    grouped, measured = as_names(categorical), as_names(continuous)
    aligned.headers["sensitive_features"].require([*grouped, *measured])
    population = read_population(
        aligned, weight_type=weight_type, categorical=grouped, continuous=measured, bands=bands
    )
    (moment,) = make_moments(population.split(), make_bases(population.columns), "demographic_parity")
    values = read_numbers(aligned.tables["scores"]).split(aligned.rows)
    return moment.test(values, covariance, small_sample)  # type: ignore[arg-type]  # ELTest reads any form of it
