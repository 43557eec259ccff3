"""The two empirical-likelihood tests that users call directly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.blocks import Array, weighted
from ..data.align import align, as_names
from ..data.outcome import read_numbers
from ..data.people import read_population, read_weights
from ..data.table import Table
from ..el import ELTest, Sample
from .moments import make_bases, make_moments


def el_test(
    values: Any,
    mean: Any = 0.0,
    *,
    sample_weight: Any = None,
    weight_type: str = "sampling",
    small_sample: bool = False,
) -> ELTest:
    """Test that the mean of `values`, a vector or a table of rows by columns, is `mean`.

    Sampling weights have no scale. With `weight_type="frequency"` they count rows.
    `small_sample` compares the statistic with a Bartlett-corrected F instead of χ².
    """
    aligned = align(values=values, sample_weight=sample_weight)

    def read(table: Table, weights: Array | None, counts: Array | None) -> Sample:
        return Sample(weighted(np.array([table.finite(name) for name in table.names]), weights), weights, counts)

    sample = aligned.tables["values"].map(read, *read_weights(aligned, weight_type))
    names = aligned.headers["values"].names
    return ELTest(sample.split(aligned.rows).keep(), mean, columns=names, small_sample=small_sample)


def covariance_test(
    scores: Any,
    sensitive_features: Any,
    covariance: Any = 0.0,
    *,
    sample_weight: Any = None,
    weight_type: str = "sampling",
    categorical: str | Sequence[str] | None = None,
    continuous: str | Sequence[str] | None = None,
    small_sample: bool = False,
) -> ELTest:
    """Test that the covariance of `scores` with each sensitive column is `covariance`: (5) to (7).

    `small_sample` takes jackknife pseudo-values, and a Bartlett-corrected F instead of χ².
    """
    aligned = align(scores=scores, sensitive_features=sensitive_features, sample_weight=sample_weight)
    grouped, measured = as_names(categorical), as_names(continuous)
    aligned.headers["sensitive_features"].require([*grouped, *measured])
    population = read_population(aligned, weight_type=weight_type, categorical=grouped, continuous=measured)
    (moment,) = make_moments(population.split(), make_bases(population.columns), "demographic_parity")
    return moment.test(read_numbers(aligned.tables["scores"]).split(aligned.rows), covariance, small_sample)
