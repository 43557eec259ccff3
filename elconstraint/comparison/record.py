"""What `compare` returns."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..base.atomic import replacing
from ..base.errors import InputError, SolveError, choose, listing, unknown
from ..base.strict_json import plain
from ..base.types import TableLike
from ..constraints import Constraint
from ..result import Result
from . import display, plots
from .candidates import INCUMBENT, UNCONSTRAINED, Candidate
from .evaluation import INFERENCE, MeasuredRows
from .experiment import OK, Experiment, Fold
from .inputs import several
from .metrics import Predictions
from .tables import Fits, Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(Tables):
    """Many models, measured on the same test rows. `compare` makes it.

    A method that takes a `point` wants a row number of `table`, or a method's name followed by its `level`.

    Parameters
    ----------
    experiment, candidates, splits, test, max_cost
        What `compare` hands over.

    Attributes
    ----------
    table : DataFrame
        A row for each model: its metrics, and their paired differences from the reference's.
    runs : DataFrame
        The same for each model on each split.
    choice : int or None
        The row of the fairest model that is shown to lose less than `max_cost`, if there is one.
    versus : DataFrame
        For each score, EL's `lead` in quality over the direct bound at an equal gap, and its `standard_error`.
    quality, gap : str
        The two columns of `table` that models are judged by.
    reference : str
        "incumbent" or "unconstrained".
    metrics : list of str
        The columns of `table` that can be plotted.
    setting : dict
        The rows and the options, in words and counts.
    notes : list of str
        What a reader of the table should know.
    splits : list
        The positions of each split's `train` and `test` rows.

    Examples
    --------
    >>> import elconstraint as elc
    >>> found = elc.compare(elc.german_credit(), "credit", sensitive_features="age", alphas=0.5, thresholds=[])
    >>> found.result("el_decision").ok
    True
    """

    def __init__(
        self,
        experiment: Experiment,
        candidates: list[Candidate],
        splits: Iterable[Fits],
        test: MeasuredRows,
        max_cost: float | None,
    ) -> None:
        super().__init__(experiment, candidates, splits, test, max_cost)
        self._experiment, self._candidates, self.splits = experiment, candidates, experiment.splits

    @property
    def frontier(self) -> pd.DataFrame:
        """The rows that no other beats in both `quality` and `gap`, fairest first. Chance has a say in which."""
        return self.table[self.table["pareto"]].sort_values(self.gap)

    def result(self, point: int | str, level: float | None = None, *, split: int = 0) -> Result:
        """Get a model as it was fitted on the training rows of one split.

        Parameters
        ----------
        point, level
            A row number of `table`, or a method and its level.
        split : int, default 0
            Which split.

        Returns
        -------
        Result
            As `Problem.solve` gives.
        """
        fold, chosen = self._fold(split), self._fitted(point, level)
        result, _, message, *_ = self._fits[split][chosen]
        if result is None:
            raise SolveError(f"There is no result for {chosen}. {message}")
        return replace(result, gather_evidence=partial(fold.evidence, chosen, result) if result.ok else None)

    def constraints(self, point: int | str, level: float | None = None) -> list[Constraint]:
        """Get a model's constraints, with which to fit it again on all the rows.

        Parameters
        ----------
        point, level
            A row number of `table`, or a method and its level.

        Returns
        -------
        list of Constraint
            For `Problem`.
        """
        chosen = self._fitted(point, level)
        if chosen.penalties:
            raise InputError(f"{chosen.label} has a penalty, which goes to Problem's penalties=. It is {chosen}.")
        return list(chosen.constraints)

    def evaluate(self, rows: TableLike = "train", *, split: int = 0) -> pd.DataFrame:
        """Measure every model on other rows.

        Parameters
        ----------
        rows : "train", "test", DataFrame or tuple
            Given as the `test` of `compare` is.
        split : int, default 0
            Whose models are measured.

        Returns
        -------
        DataFrame
            The metrics and covariances, with the row numbers of `table`.
        """
        fold = self._fold(split)
        measured = self._measured(rows, fold)

        def measure(candidate: Candidate) -> dict[str, float]:
            predictions = self._predictions(candidate, measured, fold)
            inference = measured.inference(predictions, candidate.score, self._experiment.column)
            return measured.metrics(predictions) | inference

        found = [measure(each) if self._fits[split][each].status == OK else {} for each in self._candidates]
        figures = pd.DataFrame(found, columns=[*self.metrics, *INFERENCE], dtype=float)
        return self.table[["method", "level"]].join(figures)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        gap: str | None = None,
        quality: str | None = None,
        methods: str | Sequence[str] | None = None,
        levels: bool = True,
        spread: bool = True,
    ) -> "Axes":
        """Draw each model's quality against its gap.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default on a new pyplot figure.
        gap, quality : str, optional
            Other `metrics` for the two axes.
        methods : str or list of str, optional
            Draw only these, beside the unconstrained model and the incumbent.
        levels : bool, default True
            Write the levels beside the points, as far as there is room.
        spread : bool, default True
            Add bars of one standard deviation over the splits, if there are several.

        Returns
        -------
        Axes
            What was drawn on.
        """
        gap, quality = self._metric(gap or self.gap), self._metric(quality or self.quality)
        table = self.table.assign(label=self.table["method"].map(partial(display.method_words, self)))
        if methods is not None:
            table = table[table["method"].isin([UNCONSTRAINED, INCUMBENT, *map(self._method, several(methods))])]
        ax = plots.trade_off(ax, table, gap, quality, spread and self._experiment.repeats > 1)
        if self.setting["max_cost"] is not None and quality == self.quality:
            floor = table.loc[table["method"] == self.reference, quality].item() - self.setting["max_cost"]
            choice = tuple(table.loc[self.choice, [gap, quality]]) if self.choice in table.index else None
            plots.mark_choice(ax, floor, choice)
        if levels:
            plots.mark_levels(ax, table, gap, quality)
        ax.legend(fontsize="small")
        return ax

    def plot_intervals(self, method: str, ax: "Axes | None" = None) -> "Axes":
        """Draw the covariance's 95% interval on the test rows, at each level of one method.

        Parameters
        ----------
        method : str
            As `table` names it.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
            What was drawn on.
        """
        path = self.table[self.table["method"] == self._method(method)]
        score = display.score_words(self, path["score"].iloc[0])
        return plots.intervals(ax, path, display.method_words(self, method), self._experiment.column, score)

    def plot_region(
        self,
        point: int | str,
        level: float | None = None,
        ax: "Axes | None" = None,
        *,
        rows: TableLike = "test",
        columns: Sequence[str] | None = None,
        confidence: float = 0.95,
        split: int = 0,
    ) -> "Axes":
        """Draw the EL confidence region of two covariances, without the constraint and with it.

        Parameters
        ----------
        point, level
            A row number of `table`, or a method and its level.
        ax : Axes, optional
            Where to draw.
        rows : "test", "train", DataFrame or tuple
            On which rows.
        columns : pair of str, optional
            Encoded sensitive columns, such as "sex=male". By default the first two.
        confidence : float, default 0.95
            The regions' level.
        split : int, default 0
            Which split.

        Returns
        -------
        Axes
            What was drawn on.
        """
        chosen, fold = self._find(point, level), self._fold(split)
        measured = self._measured(rows, fold)
        pair = measured.names[:2] if columns is None else list(columns)
        found = {
            self._label(each): measured.region(self._predictions(each, measured, fold), chosen.score, pair, confidence)
            for each in (self._candidates[0], chosen)
        }
        return plots.regions(ax, found, pair, display.score_words(self, chosen.score), confidence)

    def plot_shift(
        self,
        shifted: Mapping[Any, TableLike],
        point: int | str,
        level: float | None = None,
        ax: "Axes | None" = None,
        *,
        rows: TableLike = "test",
        gap: str | None = None,
        split: int = 0,
    ) -> "Axes":
        """Draw a model and the unconstrained one, on their own population and on others.

        Parameters
        ----------
        shifted : dict
            From names to sets of rows, each given as the `test` of `compare` is.
        point, level
            A row number of `table`, or a method and its level.
        ax : Axes, optional
            Where to draw.
        rows : "test", "train", DataFrame or tuple
            The models' own population.
        gap : str, optional
            Another of the `metrics` in place of `gap`.
        split : int, default 0
            Which split.

        Returns
        -------
        Axes
            What was drawn on.
        """
        if not isinstance(shifted, Mapping) or not shifted:
            raise InputError("shifted must be a dict from names to sets of rows, each given as test is.")
        gap, fold = self._metric(gap or self.gap), self._fold(split)
        found: dict[Candidate, list[dict[str, float]]] = {self._candidates[0]: [], self._find(point, level): []}
        for each in [rows, *shifted.values()]:
            measured = self._measured(each, fold)
            for candidate, metrics in found.items():
                metrics.append(measured.metrics(self._predictions(candidate, measured, fold)))
        names = ["", *map(str, shifted)]
        tables = {self._label(each): pd.DataFrame(metrics, index=names) for each, metrics in found.items()}
        return plots.shift(ax, tables, self.quality, gap)

    def to_dict(self) -> dict[str, Any]:
        """Give the figures, and none of the rows.

        Returns
        -------
        dict
            Plain values that make strict JSON: what is not a finite number is None.
        """
        names = ("setting", "quality", "gap", "reference", "choice", "notes")
        tables = {name: getattr(self, name).to_dict("records") for name in ("table", "runs", "versus")}
        return plain({name: getattr(self, name) for name in names} | tables)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report that stands alone, and holds none of the rows.

        Parameters
        ----------
        path : str or path
            The file.
        """
        from ..report import comparison_page

        with replacing(path) as scratch:
            scratch.write_text(comparison_page(self), encoding="utf-8")

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def _label(self, candidate: Candidate) -> str:
        level = f", {plots.level_words(candidate.level_name, candidate.level)}" if candidate.level_name else ""
        return display.method_words(self, candidate.method) + level

    def _method(self, name: str) -> str:
        return choose("method", name, {each.method: each.method for each in self._candidates})

    def _metric(self, name: str) -> str:
        if name not in self.metrics:
            raise unknown("metric", name, self.metrics)
        return name

    def _find(self, point: int | str, level: float | None) -> Candidate:
        if not isinstance(point, str):
            if not isinstance(point, numbers.Integral) or not 0 <= point < len(self._candidates):
                hint = " The choice is None when no model was named." * (point is None)
                raise InputError(f"The table has rows 0 to {len(self._candidates) - 1}, and no row {point!r}.{hint}")
            return self._candidates[point]
        path = [each for each in self._candidates if each.method == self._method(point)]
        # A level copied from the printed table is rounded, so it counts where none is exact.
        found = [each for each in path if level is None or pd.isna(level) or each.level == level]
        found = found or [each for each in path if float(f"{each.level:.4g}") == level]
        if len(found) != 1:
            levels = listing((each.level for each in path), 12)
            raise InputError(f"Pick one point of {point!r} by its row number, or by its level: {levels}.")
        return found[0]

    def _fitted(self, point: int | str, level: float | None) -> Candidate:
        if (chosen := self._find(point, level)).method == INCUMBENT:
            raise InputError("The incumbent was not fitted here, so only its figures are known.")
        return chosen

    def _fold(self, split: int) -> Fold:
        repeats = self._experiment.repeats
        if not isinstance(split, numbers.Integral) or not 0 <= split < repeats:
            raise InputError(f"split must be a whole number from 0 to {repeats - 1}, not {split!r}.")
        return Fold(self._experiment, split)

    def _measured(self, rows: TableLike, fold: Fold) -> MeasuredRows:
        if not isinstance(rows, str):
            return MeasuredRows(self._experiment.rows.like(rows), self._experiment.yardstick)
        return getattr(fold, choose("set of rows", rows, {"train": "trained", "test": "test"}))

    def _predictions(self, candidate: Candidate, rows: MeasuredRows, fold: Fold) -> Predictions:
        if candidate.method == INCUMBENT:
            return fold.incumbent_on(rows)
        return rows.predict(self.result(self._candidates.index(candidate), split=fold.split).require_model())
