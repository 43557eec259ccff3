"""Rows that are read once, on which any number of models are then measured."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array, Blocks
from ..base.errors import InputError, listing
from ..constraints import Constraint
from ..data.align import align
from ..data.outcome import Classes, read_numbers
from ..data.people import People, read_population
from ..data.sensitive import SensitiveColumn
from ..data.table import Table
from ..el import ELTest, chi2_p_value
from ..fairness.moments import Basis, Indicators
from ..fairness.rates import SMALL_GROUP
from ..fairness.scores import make_score
from ..model import LinearModel, margin_cut
from .metrics import classification_metrics, regression_metrics
from .rows import Inputs

INFERENCE = ["covariance", "cov_low", "cov_high", "p_value"]


class MeasuredRows:
    """`scope` gives the criterion and the columns compared. The rest is how the training rows were read."""

    def __init__(
        self, rows: Inputs, scope: Constraint, classes: Classes | None, columns: list[SensitiveColumn], weight_type: str
    ) -> None:
        aligned = align(**_by_value(rows, [column.name for column in columns]))
        labels = aligned.tables["y"]
        population = read_population(
            aligned,
            labels.map(classes.encode) if classes else read_numbers(labels),
            weight_type=weight_type,
            categorical=[column.name for column in columns if column.groups],
            continuous=[column.name for column in columns if not column.groups],
        )
        (self._people,) = population.people.items
        self._X = _with_categories(rows.X)
        self.rows, self.moments = aligned.rows, scope.moments(population)
        self.names = [name for moment in self.moments for name in moment.names]
        bases = scope.bases(population)
        self.sources = [column.name for basis in bases for column in basis.columns]
        self._groupings = [_grouping(basis, self._people) for basis in bases]
        self._absent = [
            f"{ours.name}={group}"
            for ours, theirs in zip(columns, population.columns, strict=True)
            for group in ours.groups
            if ours.name in self.sources and group not in theirs.groups
        ]

    def metrics(self, model: LinearModel, margins: Array | None = None) -> dict[str, float]:
        margins, people = model.decision_function(self._X) if margins is None else margins, self._people
        groupings = [codes for _, codes in self._groupings]
        if not model.classes:
            return regression_metrics(people.y, margins, groupings, people.mass)
        selected = margins > margin_cut(model.decision_threshold)
        return classification_metrics(people.y, selected, groupings, people.mass)

    def measure(self, model: LinearModel, score: str, column: str) -> dict[str, float]:
        """The metrics, the 95% interval of `score`'s covariance with `column`, and the test of all columns."""
        margins = model.decision_function(self._X)
        found = self.metrics(model, margins)
        scores = _scores(model, margins, score)
        tests = [moment.test(scores) for moment in self.moments]
        found["p_value"] = chi2_p_value(sum(t.statistic for t in tests), sum(t.df for t in tests))
        for moment, test in zip(self.moments, tests, strict=True):
            if column in moment.names:
                if len(moment.names) > 1:
                    test = moment.select(np.array([moment.names.index(column)])).test(scores)
                found["covariance"], (found["cov_low"], found["cov_high"]) = test.estimate[0], test.interval()
        return found

    def tests(self, model: LinearModel, score: str) -> list[ELTest]:
        """The test of zero covariance in each of the criterion's sets of rows."""
        scores = _scores(model, model.decision_function(self._X), score)
        return [moment.test(scores) for moment in self.moments]

    def region(self, model: LinearModel, score: str, pair: list[str], confidence: float) -> tuple[Array, Array]:
        """The covariances with two columns, and the edge of their joint confidence region."""
        for moment in self.moments:
            if len(pair) == len(set(pair) & set(moment.names)) == 2:
                both = moment.select(np.sort([moment.names.index(name) for name in pair]))
                test = both.test(_scores(model, model.decision_function(self._X), score))
                order = [both.names.index(name) for name in pair]
                return test.estimate[order], test.region(confidence)[:, order]
        raise InputError(f"A region needs two of {listing(self.names, 12)}, among the same rows, not {pair}.")

    def small_groups(self) -> list[str]:
        """The groups whose rates rest on too few of these rows to mean much."""
        return self._absent + [
            group
            for groups, codes in self._groupings
            for group, rows in zip(groups, np.bincount(codes, self._people.counts, len(groups)), strict=True)
            if rows < SMALL_GROUP
        ]


def _grouping(basis: Basis, people: People) -> tuple[list[str], Array]:
    """The groups' names and each row's group. A continuous column is cut in thirds."""
    if isinstance(basis, Indicators):
        return basis.groups, basis.codes(people).astype(np.intp)
    (column,) = basis.columns
    return [f"{column.name} {band}" for band in column.bands], column.band(people.sensitive[column.name])


def _scores(model: LinearModel, margins: Array, score: str) -> Blocks[Array]:
    return Blocks([make_score(score, margin_cut(model.decision_threshold))(margins)])


def _by_value(rows: Inputs, sensitive: list[str]) -> dict[str, Any]:
    """The inputs with values in the place of names, and the sensitive columns under their training names."""
    inputs, table = rows._asdict(), Table(rows.X, "X")
    for role, names in zip(Inputs._fields[1:], rows.names(), strict=True):
        if names:
            inputs[role] = _columns(table, [names] if isinstance(names, str) else names)
    given = Table(inputs["sensitive_features"], "sensitive_features")
    if not given.named and len(given.names) == len(sensitive):
        given.renamed(sensitive)
    return inputs | {"sensitive_features": _columns(given, sensitive)}


def _columns(table: Table, names: list[str]) -> Any:
    """A dict where the input had no index, so that it gains none to disagree with the others'."""
    table.require(names)
    chosen = [table.names.index(name) for name in names]
    part = table.data[:, chosen] if table.is_matrix else table.data.iloc[:, chosen]
    frame = pd.DataFrame(part.toarray() if sparse.issparse(part) else part).set_axis(names, axis=1)
    return frame if table.index is not None else dict(frame.items())


def _with_categories(X: Any) -> Any:
    """Text is hashed here once, and not again for each model."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype({name: "category" for name, kind in X.dtypes.items() if isinstance(kind, pd.StringDtype)})
