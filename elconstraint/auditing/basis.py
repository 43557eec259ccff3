"""The columns that a joint test takes from each sensitive column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..data.people import People
from ..data.sensitive import SensitiveColumn
from ..fairness.bases import Curves
from .blocks import AuditRows

MANY_GROUPS = 16  # in all columns together; beyond it the columns are sparse, and the test is the score test


class Basis(NamedTuple):
    """Indicators of the known groups, a proxy's probabilities, or curves of a quantity."""

    columns: Sequence[SensitiveColumn]
    spline: bool
    is_sparse: bool

    def parts(self, rows: AuditRows, every_group: bool = False) -> list[Any]:
        """Some columns × rows for each sensitive column. Of two groups one is enough, unless `every_group`."""
        return [self._part(column, rows.sensitive[column.name], every_group) for column in self.columns]

    def known(self, rows: AuditRows) -> list[Array]:
        return [column.known(rows.sensitive[column.name]) for column in self.columns]

    def _part(self, column: SensitiveColumn, values: Array, every_group: bool) -> Any:
        if not column.groups:
            people = People(np.empty(0), None, {column.name: values}, None, None)
            curves = Curves((column,), self.spline)(people)
            return sparse.csc_array(curves) if self.is_sparse else curves
        if self.is_sparse:
            return indicators(values, len(column.groups), column.known(values))
        groups = np.setdiff1d(np.arange(len(column.groups)), column.unknown)
        groups = groups[1:] if len(groups) == 2 and not every_group else groups
        return values[groups] if column.is_proxy else (values == groups[:, None]).astype(float)


def make_basis(columns: Sequence[SensitiveColumn], spline: bool, small_sample: bool) -> Basis:
    groups = sum(len(column.groups) for column in columns if not column.is_proxy)
    return Basis(columns, spline, small_sample and groups > MANY_GROUPS)


def indicators(codes: Array, count: int, values: Array) -> sparse.csc_array:
    """`count` × rows, with each row's value at its code."""
    return sparse.csc_array((values.astype(float), codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))
