"""What `compare` returns."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base.atomic import replacing
from ..base.errors import InputError, SolveError, choose, listing, unknown
from ..constraints import Constraint
from ..fairness.rates import SMALL_GROUP
from ..model import LinearModel
from ..result import Result
from . import display
from .evaluation import INFERENCE, MeasuredRows
from .metrics import CLASSIFICATION, GAPS, REGRESSION
from .points import Candidate
from .study import Experiment, Fit, Fold, poor_optima
from .tables import points_table, runs_table


class Comparison:
    """`table` has a row for each point, and `runs` one for each point on each split.

    `quality` and `gap` name the two columns on which `pareto` is judged. Methods that take a `point`
    want a row number of `table`, or a method's name followed by its `level`.
    """

    def __init__(
        self, study: Experiment, points: list[Candidate], fits: list[dict[Candidate, Fit]], test: MeasuredRows
    ) -> None:
        self._study, self._points, self._fits = study, points, fits
        self.splits = study.splits
        self.metrics = list(CLASSIFICATION if study.classes else REGRESSION)
        self.quality, self.gap = self.metrics[0], GAPS[study.scope.criterion] if study.classes else "mean_gap"
        self.runs = runs_table(points, fits, self.metrics)
        self.table = points_table(points, self.runs, self.metrics, self.gap)
        free = fits[0][points[0]].result
        assert free
        self.setting: dict[str, Any] = {
            "criterion": study.scope.criterion,
            "sensitive": [column.describe() for column in study.columns if column.name in test.sources],
            "column": study.column,
            "loss": free.model.loss,
            "penalty": free.setting["penalty"],
            "positive": str(study.classes.positive) if study.classes else None,
            "train_rows": free.setting["rows"],
            "test_rows": test.rows,
            "repeats": study.repeats,
        }
        self.notes = self._notes(test.small_groups())

    @property
    def frontier(self) -> pd.DataFrame:
        """The points that no other beats in both `quality` and `gap`, fairest first."""
        return self.table[self.table["pareto"]].sort_values(self.gap)

    def result(self, point: int | str, level: float | None = None, *, split: int = 0) -> Result:
        """A point's model, as it was fitted on the training rows of one split."""
        fold, chosen = self._fold(split), self._find(point, level)
        result, _, message, _ = self._fits[split][chosen]
        if result is None:
            raise SolveError(f"There is no result for {chosen}. {message}")
        return replace(result, gather_evidence=partial(fold.evidence, chosen, result) if result.ok else None)

    def constraints(self, point: int | str, level: float | None = None) -> list[Constraint]:
        """A point's constraints, with which to fit it again on all the rows."""
        chosen = self._find(point, level)
        if chosen.penalties:
            raise InputError(f"{chosen.label} has a penalty, which goes to Problem's penalties=. It is {chosen}.")
        return list(chosen.constraints)

    def evaluate(self, rows: Any = "train", *, split: int = 0) -> pd.DataFrame:
        """Every point's measures on other rows, given as `test` is, or on the "train" or "test" rows."""
        evaluation = self._evaluation(rows, split)
        measured = [
            evaluation.measure(fit.result.model, point.score, self._study.column)
            if (fit := self._fits[split][point]).result and fit.result.ok
            else {}
            for point in self._points
        ]
        names = {"method": [p.method for p in self._points], "level": [p.level for p in self._points]}
        return pd.DataFrame(names).join(pd.DataFrame(measured, columns=[*self.metrics, *INFERENCE], dtype=float))

    def plot(self, ax: Any = None, *, gap: str | None = None, quality: str | None = None, spread: bool = True) -> Any:
        """Accuracy against fairness, for all methods. `gap` and `quality` pick other columns of `table`.

        `spread` adds bars of one standard deviation over the splits, if there are several.
        """
        from .plots import trade_off

        gap, quality = self._metric(gap or self.gap), self._metric(quality or self.quality)
        # The marks are judged on the table's own two columns, and would mislead on other axes.
        best = self.frontier if (gap, quality) == (self.gap, self.quality) else None
        return trade_off(ax, self.table, gap, quality, best, spread and self._study.repeats > 1)

    def plot_intervals(self, method: str, ax: Any = None) -> Any:
        """The covariance's 95% interval on the test rows, at each level of one method."""
        from .plots import intervals

        path = self.table[self.table["method"] == self._method(method)]
        return intervals(ax, path, self._study.column)

    def plot_region(
        self,
        point: int | str,
        level: float | None = None,
        ax: Any = None,
        *,
        rows: Any = "test",
        columns: Sequence[str] | None = None,
        confidence: float = 0.95,
        split: int = 0,
    ) -> Any:
        """The EL confidence region of two covariances, without the constraint and with it."""
        from .plots import regions

        chosen, evaluation = self._find(point, level), self._evaluation(rows, split)
        pair = evaluation.names[:2] if columns is None else list(columns)
        found = {
            each.label: evaluation.region(self._model(each, split), chosen.score, pair, confidence)
            for each in (self._points[0], chosen)
        }
        return regions(ax, found, pair, chosen.score, confidence)

    def plot_shift(
        self,
        shifted: Mapping[Any, Any],
        point: int | str,
        level: float | None = None,
        ax: Any = None,
        *,
        rows: Any = "test",
        gap: str | None = None,
        split: int = 0,
    ) -> Any:
        """A point and the unconstrained model, on `rows` and on each of the named sets of rows in `shifted`."""
        from .plots import shift

        if not isinstance(shifted, Mapping) or not shifted:
            raise InputError("shifted must be a dict from names to sets of rows, each given as test is.")
        chosen, gap = self._find(point, level), self._metric(gap or self.gap)
        models = {each.label: self._model(each, split) for each in (self._points[0], chosen)}
        measured: dict[str, list[dict[str, float]]] = {label: [] for label in models}
        for each in [rows, *shifted.values()]:
            evaluation = self._evaluation(each, split)
            for label, model in models.items():
                measured[label].append(evaluation.metrics(model))
        tables = {label: pd.DataFrame(found, index=["", *map(str, shifted)]) for label, found in measured.items()}
        return shift(ax, tables, self.quality, gap)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that make strict JSON: what is not a finite number is None."""
        return {
            "setting": dict(self.setting),
            "quality": self.quality,
            "gap": self.gap,
            "table": _records(self.table),
            "runs": _records(self.runs),
            "notes": list(self.notes),
        }

    def to_html(self, path: str | os.PathLike[str]) -> None:
        from ..report import comparison_page

        with replacing(path) as scratch:
            scratch.write_text(comparison_page(self), encoding="utf-8")

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def _notes(self, small_groups: list[str]) -> list[str]:
        notes = []
        if small_groups:
            notes.append(
                f"The gaps are noisy or blind where a group has under {SMALL_GROUP} test rows: {listing(small_groups)}."
            )
        told = self.runs[self.runs["message"] != ""].drop_duplicates("point")
        for message, runs in told.groupby("message", sort=False):
            notes.append(f"{', '.join(self._points[row].label for row in runs['point'])}: {message}")
        if stuck := dict.fromkeys(point.label for fits in self._fits for point in poor_optima(fits)):
            notes.append(f"{', '.join(stuck)}: A poor local optimum, since a stricter level fits better.")
        return notes

    def _method(self, name: str) -> str:
        return choose("method", name, {point.method: point.method for point in self._points})

    def _metric(self, name: str) -> str:
        if name not in self.metrics:
            raise unknown("metric", name, self.metrics)
        return name

    def _find(self, point: int | str, level: float | None) -> Candidate:
        if not isinstance(point, str):
            if not isinstance(point, numbers.Integral) or not 0 <= point < len(self._points):
                raise InputError(f"The table has rows 0 to {len(self._points) - 1}, and no row {point!r}.")
            return self._points[point]
        path = [each for each in self._points if each.method == self._method(point)]
        # A level copied from the printed table is rounded, so it counts where none is exact.
        found = [each for each in path if level is None or pd.isna(level) or each.level == level]
        found = found or [each for each in path if float(f"{each.level:.4g}") == level]
        if len(found) != 1:
            levels = listing((each.level for each in path), 12)
            raise InputError(f"Pick one point of {point!r} by its row number, or by its level: {levels}.")
        return found[0]

    def _fold(self, split: int) -> Fold:
        if not isinstance(split, numbers.Integral) or not 0 <= split < self._study.repeats:
            raise InputError(f"split must be a whole number from 0 to {self._study.repeats - 1}, not {split!r}.")
        return Fold(self._study, split)

    def _evaluation(self, rows: Any, split: int) -> MeasuredRows:
        fold, study = self._fold(split), self._study
        if not isinstance(rows, str):
            return study.evaluation(study.rows.like(rows))
        return getattr(fold, choose("set of rows", rows, {"train": "trained", "test": "test"}))

    def _model(self, point: Candidate, split: int) -> LinearModel:
        return self.result(self._points.index(point), split=split).require_model()


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {name: None if isinstance(value, float) and not np.isfinite(value) else value for name, value in row.items()}
        for row in table.to_dict("records")
    ]
