"""The answer of a solve, with its summary, its explanations and its file."""

import json
import os
from typing import Any

import pandas as pd

from ..base.atomic import replacing
from ..base.blocks import Array
from ..base.errors import InputError
from ..base.termination import Termination
from ..base.types import TableLike
from . import explanation
from .document import from_document, to_document
from .record import Evidence, Record, rate_frame
from .summary import summarize

__all__ = ["Evidence", "Result"]


class Result(Record):
    """A fitted model and the evidence for it, as `Problem.solve` and `load` return it.

    A failed solve gives the same fields, with NaN where there is no figure. Its methods that need a model raise
    `SolveError`.

    Attributes
    ----------
    model : LinearModel
        All that prediction needs.
    termination : Termination
        Why the solve stopped.
    feasible : bool
        Whether every constraint holds, recomputed from the coefficients.
    solver, message : str
        Which solver ran, and its last word.
    iterations : int
        Of all its calls.
    seconds : float
        The time that the solve took.
    loss, objective : float
        For each training row, without and with the penalties.
    constraints : list of ConstraintResult
        How each constraint stands, with its `price`.
    notes : list of str
        Remarks on the solve.
    setting : dict
        The data and the penalties, in words and counts.
    gather_evidence : callable or None
        Works out `evidence`, when that is first read.
    trace : tuple of Step
        The stages and solver calls of the solve.
    warnings : tuple of str
        Why the model may be of no use: it hardly ranks the rows, or gives nearly all of them one decision.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans = elc.german_credit()
    >>> result = elc.Problem(loans, "credit", sensitive_features="sex").solve()
    >>> result.ok, result.classes
    (True, Classes(negative='bad', positive='good'))
    >>> result.predict(loans.head(2)).tolist()
    ['good', 'bad']
    """

    def decision_function(self, X: TableLike) -> Array:
        """Compute each row's margin: the log odds of the positive class, or the prediction in regression.

        Parameters
        ----------
        X : dataframe, array or sparse matrix
            Raw rows, as in training. Named columns are matched by name, and others are ignored.

        Returns
        -------
        ndarray of shape (rows,)
            A lazy Dask array, if `X` is on Dask.
        """
        return self.require_model().decision_function(X)

    def predict_proba(self, X: TableLike) -> Array:
        """Compute each row's probability of either class, under the logistic loss.

        Parameters
        ----------
        X : dataframe, array or sparse matrix
            As for `decision_function`.

        Returns
        -------
        ndarray of shape (rows, 2)
            The columns follow `classes`: negative, then positive.
        """
        return self.require_model().predict_proba(X)

    def predict(self, X: TableLike) -> Array:
        """Decide each row, at the model's threshold. No sensitive column is needed.

        Parameters
        ----------
        X : dataframe, array or sparse matrix
            As for `decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            The training labels, or numbers in regression.
        """
        return self.require_model().predict(X)

    def explain(self, X: TableLike, *, accepted: str | float | None = None) -> pd.DataFrame:
        """Take each row's margin apart by input column, against a typical accepted row.

        That row is the mean of the middle half, by margin, of the training rows that the model accepts.

        Parameters
        ----------
        X : dataframe, array or sparse matrix
            As for `decision_function`.
        accepted : label, optional
            The decision that accepts an applicant. By default the positive class.

        Returns
        -------
        DataFrame
            What each input column adds to the typical row's margin, and that margin under "(baseline)".
            Each row sums to `decision_function`.

        Examples
        --------
        >>> import elconstraint as elc, numpy as np
        >>> loans = elc.german_credit()
        >>> result = elc.Problem(loans, "credit", sensitive_features="sex").solve()
        >>> np.allclose(result.explain(loans).sum(axis=1), result.decision_function(loans))
        True
        """
        return explanation.explain(self, X, accepted)

    def reasons(self, X: TableLike, top: int = 4, *, accepted: str | float | None = None) -> pd.DataFrame:
        """Name the input columns that count most against each row, compared with a typical accepted row.

        Parameters
        ----------
        X : dataframe, array or sparse matrix
            As for `decision_function`.
        top : int, default 4
            The most reasons to give.
        accepted : label, optional
            The decision that accepts an applicant. By default the positive class, so give the other one to a
            model of defaults or of reoffending.

        Returns
        -------
        DataFrame
            `reason_1`, `reason_2` and so on, the weightiest first, and None where no further column counts against
            the row.

        Examples
        --------
        >>> import elconstraint as elc
        >>> loans = elc.german_credit()
        >>> result = elc.Problem(loans, "credit", sensitive_features="sex").solve()
        >>> result.reasons(loans, top=2).loc[1].tolist()
        ['duration_months', 'checking_account']
        """
        return explanation.reasons(self, X, top, accepted)

    @property
    def drivers(self) -> pd.DataFrame:
        """Each input column's part of the gap in mean margins, in the columns "fair" and "unconstrained".

        The gap is that between the groups which the unconstrained model most clearly treats unequally. `columns.name`
        names them. `evidence.drivers` has one such gap for each sensitive column.
        """
        if not self.evidence.drivers:
            return pd.DataFrame(columns=["fair", "unconstrained"], dtype=float).rename_axis("column")
        return self.evidence.drivers[0].table()

    def summary(self) -> str:
        """Write the solve, the constraints, each group's rates and the findings as text."""
        return summarize(self)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes, as plain values. A failed solve has it too."""
        return to_document(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its evidence as one JSON file, which `load` reads.

        Parameters
        ----------
        path : str or path
            It is written whole or not at all.
        """
        self.require_model()
        document = self.to_dict()
        try:
            text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        except TypeError as error:
            raise InputError(f"Only text, numbers and booleans can be saved as labels: {error}.") from None
        with replacing(path) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report for a reader who will not run the code.

        Parameters
        ----------
        path : str or path
            One HTML file, which needs no other.
        """
        from ..report import result_page

        with replacing(path) as scratch:
            scratch.write_text(result_page(self), encoding="utf-8")

    def __repr__(self) -> str:
        return f"Result(ok={self.ok}, termination={self.termination!r}, solver={self.solver!r}, loss={self.loss:.6g})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the versioned document, and so neither training rows nor the names of inner classes."""
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" in state:
            self.__dict__ = from_document(state)
            return
        # Pickles from the time of format version 1 hold the attributes themselves.
        evidence = state["evidence"]._replace(rates=rate_frame(state["evidence"].rates.to_dict("records")))
        self.__dict__ = state | {"termination": Termination(state["termination"]), "evidence": evidence}
