"""The declaration of a fair model."""

import copy
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .base.errors import Argument, InputError, check_number, choose
from .base.types import Names, TableLike
from .constraints import Constraint, EmpiricalLikelihood
from .data.dataset import read_dataset
from .data.missing import Missing, missing_by_column
from .fitting.plan import Plan
from .fitting.training import Training
from .penalties import L1, Penalty
from .program import Request
from .program.losses import LOSSES
from .program.start import boundary_start
from .result import Evidence, Result

if TYPE_CHECKING:
    from cvxpy import Problem as CvxpyProblem
    from pyomo.environ import ConcreteModel


class Problem:
    """A model to be fitted under fairness constraints.

    A column of `X` that is named as the label, the weights or a sensitive column is not a feature.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The features: pandas, Polars, Arrow, NumPy, SciPy or Dask. Numbers are not copied, so leave them unchanged.
    y : array-like or str
        Any two values, or numbers under the squared loss; or a column's name.
    sensitive_features : array-like, Proxy, str or list of str, optional
        Values for each row, in one column or several, or names of columns.
    constraints : Constraint or list of Constraint, optional
        By default `EmpiricalLikelihood(0.05)`, if there are sensitive features and no fairness penalty.
    l2 : float
        Adds l2 / 2 times the squared length of the scaled coefficients to the summed loss.
    loss : {"logistic", "hinge", "squared"}
        The last makes it a regression.
    penalties : penalty or list of penalties
        `L1`, `IndividualPenalty` or `GroupPenalty`.
    sample_weight : array-like or str, optional
        A weight for each row, or a column's name.
    weight_type : {"sampling", "frequency"}
        Sampling weights have no scale, and frequency weights count rows.
    pos_label : label, optional
        The class whose probability is modelled: by default the one that sorts last. Anything one-sided, such as
        equal opportunity, needs it for text labels, unless that one is plainly positive.
    fit_intercept : bool
        The intercept is never penalised.
    decision_threshold : float
        The probability above which `predict` gives the positive class.
    selection_rate : float, optional
        In place of a threshold, the share of the training rows that gets the positive class. The cut-off that
        this takes is saved with the model.
    class_weight : "balanced" or dict, optional
        Weighs each class in the loss, and leaves the constraints alone.
    drop : str or list of str, optional
        Columns to leave out.
    categorical, continuous : str or list of str, optional
        Features or sensitive columns to read as groups, or as quantities.
    bands : dict, optional
        Cuts a sensitive quantity into groups: ``{"age": [25, 62]}`` gives under 25, 25 to 61, and 62 and over.
    missing : list or dict, optional
        Words and codes that mean "no value", for all columns or by column.
    min_rows : int
        Rarer categories are pooled, and the rates of smaller groups are withheld.
    aware : bool
        Let the model see the sensitive columns.
    shapes : bool, str or list of str
        Learn a curve in place of a straight line, for these numeric columns or for all.
    monotone : dict, optional
        1 or -1 for each column that may only raise, or only lower, the margin.
    base_score : str, optional
        The column that holds another model's probability, to which the fit is the fair correction.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans = elc.german_credit().drop(columns="personal_status")
    >>> result = elc.Problem(loans, "credit", sensitive_features=["sex", "age"]).solve()
    >>> result.ok, result.constraints[0].p_value >= 0.05
    (True, True)
    """

    def __init__(
        self,
        X: TableLike,
        y: TableLike | str,
        *,
        sensitive_features: TableLike | Names | None = None,
        constraints: Constraint | Iterable[Constraint] | None = None,
        l2: float = 1.0,
        loss: str = "logistic",
        penalties: Penalty | Iterable[Penalty] = (),
        sample_weight: TableLike | str | None = None,
        weight_type: str = "sampling",
        pos_label: Hashable = None,
        fit_intercept: bool = True,
        decision_threshold: float = 0.5,
        selection_rate: float | None = None,
        class_weight: str | Mapping[Hashable, float] | None = None,
        drop: Names | None = None,
        categorical: Names | None = None,
        continuous: Names | None = None,
        bands: Mapping[str, Sequence[float]] | None = None,
        missing: Missing | None = None,
        min_rows: int = 5,
        aware: bool = False,
        shapes: bool | str | Sequence[str] = False,
        monotone: Mapping[str, int] | None = None,
        base_score: str | None = None,
    ) -> None:
        check_number("l2", l2, 0, np.inf)
        check_number("decision_threshold", decision_threshold, 0, 1, strict=True)
        chosen = choose("loss", loss, LOSSES)
        if selection_rate is not None:
            check_number("selection_rate", selection_rate, 0, 1, strict=True)
            if decision_threshold != 0.5 or not chosen.classifies:
                raise InputError(
                    Argument("selection_rate"),
                    " sets a classifier's cut-off, so it goes with neither ",
                    Argument("decision_threshold"),
                    " nor the squared loss.",
                )
        if loss != "logistic" and decision_threshold != 0.5:
            raise InputError(f"decision_threshold is a probability, and the {loss} loss gives none.")
        self.penalties = _listed(penalties, Penalty, "penalties", "L1(1.0)")
        self.data = data = read_dataset(
            X,
            y,
            sensitive_features,
            sample_weight,
            classify=chosen.classifies,
            pos_label=pos_label,
            weight_type=weight_type,
            drop=drop,
            categorical=categorical,
            continuous=continuous,
            fit_intercept=fit_intercept,
            bands=bands,
            missing=missing,
            min_rows=min_rows,
            aware=aware,
            shapes=shapes,
            monotone=monotone,
            base_score=base_score,
        )
        setting = {
            "rows": data.design.rows,
            "weights": None if sample_weight is None else weight_type,
            "sensitive": [column.describe() for column in data.population.columns],
            "penalty": ", ".join([f"l2={l2:g}", *map(repr, self.penalties)]),
            "min_rows": int(min_rows),
            "missing": missing_by_column(missing),
            "selection_rate": None if selection_rate is None else float(selection_rate),
            "class_weight": class_weight,
        }
        if constraints is None:
            wanted = data.population.columns and all(isinstance(penalty, L1) for penalty in self.penalties)
            constraints = [EmpiricalLikelihood()] if wanted else []
        self._training = Training(
            data,
            data.population,
            chosen,
            l2,
            self.penalties,
            bool(fit_intercept),
            pos_label,
            decision_threshold,
            selection_rate,
            class_weight,
            setting,
        )
        self._declare(constraints)

    def with_constraints(self, constraints: Constraint | Iterable[Constraint]) -> "Problem":
        """Put other constraints on the same rows, which are not read again.

        Parameters
        ----------
        constraints : Constraint or list of Constraint
            They take the place of this problem's.

        Returns
        -------
        Problem
            A new one.
        """
        other = copy.copy(self)
        other._declare(constraints)
        return other

    def solve(
        self,
        solver: str = "auto",
        *,
        time_limit: float | None = None,
        options: Mapping[str, object] | None = None,
        start: Result | None = None,
        starts: int = 1,
    ) -> Result:
        """Fit the model, and check every constraint from its coefficients.

        Parameters
        ----------
        solver : str
            "auto", or one of `available_solvers`.
        time_limit : float, optional
            In seconds, checked between iterations.
        options : dict, optional
            For the solver itself.
        start : Result, optional
            An earlier answer on the same features, as along a path.
        starts : int
            Try this many seeded starts and keep the best answer. Its notes give their spread.

        Returns
        -------
        Result
            Also where the solve fails: see its `ok`.
        """
        began = time.monotonic()
        if time_limit is not None:
            check_number("time_limit", time_limit, 0, np.inf)
        check_number("starts", starts, 1, np.inf)
        names = self.data.design.encoding.names
        if start is not None and not (isinstance(start, Result) and start.model.encoding.names == names):
            raise InputError("start must be a Result with the same features as this problem.")
        deadline = began + (np.inf if time_limit is None else time_limit)
        request = Request(dict(options or {}), deadline, start.model.beta if start and start.ok else None)
        return self._plan.solve(solver, request, int(starts), start)

    def to_pyomo(self, vectorized: bool = False) -> "ConcreteModel":
        """Build the Pyomo model, with its variables at a good start. A constraint on decisions comes calibrated.

        Parameters
        ----------
        vectorized : bool
            Leave the sums over rows to NumPy, for ``SolverFactory("elconstraint")``. Otherwise it is plain algebra.

        Returns
        -------
        pyomo.ConcreteModel
            With `theta`, `intercept`, `objective`, `margins` and a block for each constraint: `fair`, `fair_2`, ...
        """
        from .pyomo.model import build_model

        program, beta, applied = self._plan.one_program()
        if not program.smooth:
            raise InputError("The hinge loss is not smooth, so it has no Pyomo model. Use to_cvxpy().")
        return build_model(program, boundary_start(program, beta), vectorized, applied)

    def to_cvxpy(self) -> "CvxpyProblem":
        """Build the CVXPY problem. All but a threshold on margins needs ``solve(method="elconstraint")``.

        Returns
        -------
        cvxpy.Problem
            With `theta` and `intercept` in its `var_dict`.
        """
        from .cvxpy.model import build_model

        return build_model(*self._plan.one_program())

    def result_from(self, model: "ConcreteModel | CvxpyProblem", results: object = None) -> Result:
        """Verify a model from `to_pyomo` or `to_cvxpy` that you changed and solved.

        Parameters
        ----------
        model : pyomo.ConcreteModel or cvxpy.Problem
            With the answer in its variables.
        results : object, optional
            What a Pyomo solver returned. Without it, the model's own record of its solve is used.

        Returns
        -------
        Result
            With this problem's constraints checked from the coefficients, and yours from their values.
        """
        program, added = self._plan.training.program(), []
        if hasattr(model, "var_dict"):
            from .cvxpy.model import read_outcome
        else:
            from .pyomo.outcome import added_constraints, read_outcome  # type: ignore[assignment]

            added = added_constraints(model)
        outcome, solver, seconds = read_outcome(model, program, results)
        result = self._plan.verifier(program, outcome.beta).result(outcome, solver)
        result.seconds, result.setting["added_constraints"] = seconds, added
        return result

    def evidence(self, result: Result) -> Evidence:
        """Work out what a model does on this problem's rows, beside the unconstrained one.

        Parameters
        ----------
        result : Result
            Of a problem with the same features.

        Returns
        -------
        Evidence
            As in `Result.evidence`.
        """
        model = result.require_model()
        return self._plan.verifier(self._plan.training.program(), model.beta).evidence(model)

    def __repr__(self) -> str:
        design = self.data.design
        return f"Problem({design.rows:,} rows, {len(design.shift)} features, constraints={self.constraints})"

    def _declare(self, constraints: Constraint | Iterable[Constraint]) -> None:
        self.constraints = _listed(constraints, Constraint, "constraints", "EmpiricalLikelihood(0.05)")
        self._plan = Plan(self._training, self.constraints)


def _listed(given: Any, kind: Any, name: str, example: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, kind):
            raise InputError(f"{name} must hold objects such as elconstraint.{example}, not {item!r}.")
    return items
