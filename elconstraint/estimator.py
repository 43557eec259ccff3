"""`Problem` as scikit-learn estimators.

They are dataclasses, so that each argument is written once and has a class-level default for older pickles.
"""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .base.blocks import Array
from .base.errors import InputError, listing
from .base.types import Names, TableLike
from .constraints import Constraint, EmpiricalLikelihood
from .data.dataset import column_names, input_names
from .data.frames import as_frame
from .data.missing import Missing
from .data.outcome import Classes
from .penalties import Penalty
from .problem import Problem
from .result import Result


@dataclass(repr=False, eq=False, kw_only=True)
class FairEstimator(BaseEstimator):
    """What the estimators share. Each argument that is not about the constraint or the solver goes to `Problem`."""

    # With metadata routing on, a Pipeline or a search hands over sensitive_features without being asked to.
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    _loss: ClassVar[str]

    alpha: float = EmpiricalLikelihood.alpha
    sensitive_features: Names | None = None
    constraints: Constraint | Iterable[Constraint] | None = None
    penalties: Penalty | Iterable[Penalty] = ()
    l2: float = 1.0
    fit_intercept: bool = True
    weight_type: str = "sampling"
    categorical: Names | None = None
    continuous: Names | None = None
    drop: Names | None = None
    bands: Mapping[str, Sequence[float]] | None = None
    missing: Missing = None
    min_rows: int = 5
    aware: bool = False
    shapes: bool | Names = False
    monotone: Mapping[str | int, int] | None = None
    solver: str = "auto"
    time_limit: float | None = None

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        *,
        sensitive_features: TableLike | None = None,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Solve the problem. A solve that fails raises `SolveError`.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or their Dask forms
            The features, and any sensitive columns that the constructor names.
        y : array-like
            The labels.
        sensitive_features : array-like or Proxy, optional
            Values for each row, in one column or several, unless the constructor names them.
        sample_weight : array-like, optional
            A weight for each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)  # a fit that fails must not leave the previous model to predict
        options = self.get_params(deep=False)
        del options["solver"], options["time_limit"]
        options["constraints"] = _constraints(options)
        if self.sensitive_features is not None and sensitive_features is not None:
            raise InputError("sensitive_features was given to both the constructor and fit. Give it once.")
        X = as_frame(X)
        if hasattr(X, "__array__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        _check_shape(X, ensure_min_samples=2, ensure_min_features=1 if self.sensitive_features is None else 2)
        for name in ("sensitive_features", "categorical", "continuous", "drop"):
            options[name] = _column_names(X, options[name]) or None
        if not isinstance(self.shapes, bool | np.bool_):
            options["shapes"] = _column_names(X, self.shapes)
        if isinstance(self.monotone, Mapping):
            options["monotone"] = dict(zip(_column_names(X, self.monotone), self.monotone.values(), strict=True))
        if isinstance(options.get("base_score"), Integral):
            (options["base_score"],) = _column_names(X, options["base_score"])
        if sensitive_features is not None:
            options["sensitive_features"] = sensitive_features
        if isinstance(y, np.ndarray):
            y = column_or_1d(y, warn=True)
        self._fit(X, y, options | {"sample_weight": sample_weight, "loss": self._loss})
        return self

    def predict(self, X: TableLike) -> Array:
        """Give each row's class, or in regression its value.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or their Dask forms
            New rows. They need no sensitive column.

        Returns
        -------
        ndarray
            A lazy one for Dask rows.
        """
        rows = self._rows(X)
        return self.result_.predict(rows)

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> None:
        self.result_ = self._solved(Problem(X, y, **options))
        self._remember_inputs(self.result_.model.encoding.inputs, self.result_.model.encoding.named)

    def _solved(self, problem: Problem) -> Result:
        result = problem.solve(self.solver, time_limit=self.time_limit)
        result.require_model()
        return result

    def _remember_inputs(self, names: list[str], named: bool) -> None:
        self.n_features_in_ = len(names)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _rows(self, X: Any) -> Any:
        """New rows as `result_` takes them."""
        check_is_fitted(self)
        self._check_array(X, len(self.result_.model.encoding.columns))
        return X

    def _check_array(self, X: Any, used: int) -> None:
        """An array may come with all columns, or with only the `used` ones. A table is matched by name."""
        _check_shape(X)
        if type(X) is not np.ndarray:
            return
        if X.shape[1] not in (self.n_features_in_, used):
            validate_data(self, X, reset=False, skip_check_array=True)
        if hasattr(self, "feature_names_in_"):
            message = "X has no feature names, so its columns are taken to be in the order of the training table."
            warnings.warn(message, UserWarning, stacklevel=4)

    @property
    def _gives_up_accuracy(self) -> bool:
        return self.alpha != 0 or self.constraints is not None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class FairBinaryClassifier(ClassifierMixin, FairEstimator):
    """What the classifiers share. Their scores speak for the class that sorts last, as in scikit-learn."""

    _loss = "logistic"

    criterion: str = EmpiricalLikelihood.criterion
    constraint_score: str | None = None
    pos_label: Hashable = None
    decision_threshold: float = 0.5
    selection_rate: float | None = None
    class_weight: str | Mapping[Hashable, float] | None = None

    @property
    def classes_(self) -> Array:
        """The two labels, sorted, whichever is positive."""
        return self._classes.decode(np.array([False, True]))[:: self._sign]

    def decision_function(self, X: TableLike) -> Array:
        """Give each row's margin, the log odds of ``classes_[1]``.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or their Dask forms
            New rows.

        Returns
        -------
        ndarray
            One value for each row.
        """
        rows = self._rows(X)
        return self._sign * self.result_.decision_function(rows)

    def predict_proba(self, X: TableLike) -> Array:
        """Give each row's probability of each class.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or their Dask forms
            New rows.

        Returns
        -------
        ndarray
            Rows by `classes_`.
        """
        rows = self._rows(X)
        return self.result_.predict_proba(rows)[:, :: self._sign]

    @property
    def _classes(self) -> Classes:
        check_is_fitted(self)
        assert self.result_.model.classes
        return self.result_.model.classes

    @property
    def _sign(self) -> int:
        """−1 where `pos_label` is the class that sorts first."""
        negative, positive = ((isinstance(label, str), label) for label in self._classes)
        return 1 if negative < positive else -1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = self._gives_up_accuracy
        return tags


@dataclass(repr=False, eq=False)
class FairLogisticRegression(FairBinaryClassifier):
    """Logistic regression whose decisions pass the EL test of fairness.

    Parameters
    ----------
    alpha : float
        The test's level: 0 asks nothing, and larger is stricter.
    sensitive_features : str, int or list of them, optional
        Columns of X, which are then no features. Or pass their values to `fit`.
    criterion, constraint_score : str
        The `criterion` and `score` of `EmpiricalLikelihood`.
    constraints : Constraint or list of Constraint, optional
        Any constraints, in place of the one that the arguments above describe.
    shapes, monotone, base_score, penalties, l2, fit_intercept
        The form of the model, as in `Problem`.
    pos_label, decision_threshold, selection_rate, class_weight, weight_type
        The classes and the weights, as in `Problem`.
    categorical, continuous, drop, bands, missing, min_rows, aware
        How columns are read, as in `Problem`.
    solver, time_limit
        As in `Problem.solve`.

    Attributes
    ----------
    result_ : Result
        The model with its evidence. It speaks for `pos_label`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> X = elc.german_credit()
    >>> y = X.pop("credit")
    >>> model = elc.FairLogisticRegression(sensitive_features="age", shapes=True).fit(X, y)
    >>> model.result_.constraints[0].p_value >= 0.05
    True
    """

    alpha: float = EmpiricalLikelihood.alpha
    _: KW_ONLY
    base_score: str | int | None = None

    @property
    def coef_(self) -> Array:
        """One row, with an entry for each name in ``result_.coef``."""
        return self._sign * self.result_.coef.to_numpy()[None]

    @property
    def intercept_(self) -> Array:
        """One entry."""
        return self._sign * np.array([self.result_.intercept])


@dataclass(repr=False, eq=False)
class FairLinearRegression(RegressorMixin, FairEstimator):
    """Least squares whose predictions pass the EL test of zero covariance with the sensitive features.

    Parameters
    ----------
    alpha : float
        The test's level: 0 asks nothing, and larger is stricter.
    sensitive_features : str, int or list of them, optional
        Columns of X, which are then no features. Or pass their values to `fit`.
    constraints : Constraint or list of Constraint, optional
        Any constraints, in place of the one that `alpha` describes.
    shapes, monotone, base_score, penalties, l2, fit_intercept, weight_type
        The form of the model, as in `Problem`. A base score is another model's prediction.
    categorical, continuous, drop, bands, missing, min_rows, aware
        How columns are read, as in `Problem`.
    solver, time_limit
        As in `Problem.solve`.

    Attributes
    ----------
    result_ : Result
        The model with its evidence.

    Examples
    --------
    >>> import elconstraint as elc
    >>> X = elc.german_credit()
    >>> y = X.pop("credit_amount")
    >>> elc.FairLinearRegression(sensitive_features="age").fit(X, y).result_.ok
    True
    """

    _loss = "squared"

    alpha: float = EmpiricalLikelihood.alpha
    _: KW_ONLY
    base_score: str | int | None = None

    @property
    def coef_(self) -> Array:
        """An entry for each name in ``result_.coef``."""
        return self.result_.coef.to_numpy()

    @property
    def intercept_(self) -> float:
        """In the label's unit."""
        return self.result_.intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self._gives_up_accuracy
        return tags


def _constraints(options: dict[str, Any]) -> Any:
    """Takes the arguments that describe the EL constraint out of `options`."""
    usual = EmpiricalLikelihood()
    described = EmpiricalLikelihood(
        options.pop("alpha"), options.pop("criterion", usual.criterion), options.pop("constraint_score", usual.score)
    )
    if options["constraints"] is None:
        return [described] if described.alpha else []
    if described.alpha and described != usual:
        raise InputError(
            f"constraints takes the place of {described!r}, so a search over its arguments would change "
            "nothing. Add it to constraints, and leave alpha, criterion and constraint_score alone."
        )
    return options["constraints"]


def _check_shape(X: Any, **least: int) -> None:
    """scikit-learn's own errors for a plain array. Its values, and every other input, are left to `Problem`."""
    if type(X) is np.ndarray:
        check_array(X, dtype=None, ensure_all_finite=False, **least)


def _column_names(X: Any, columns: Any) -> list[str]:
    """As `Problem` reads them. scikit-learn reads an integer as a position, so a label that is not is announced."""
    if columns is None:
        return []
    given: list[Any] = [columns] if np.isscalar(columns) else list(columns)
    names = input_names(X)
    for column in given:
        if isinstance(column, bool) or not isinstance(column, str | Integral):
            raise InputError(f"Columns are given by name or position, not as {column!r}. Pass values to fit.")
    chosen = column_names(given, names)
    if len(set(chosen)) < len(chosen):  # each row's group, 0 or 1, must not pass for positions
        raise InputError(f"Columns are given once each, not as {listing(given)}. Pass values to fit.")
    for column, name in zip(given, chosen, strict=True):
        if not isinstance(column, str) and -len(names) <= column < len(names) and names[column] != name:
            message = f"{column} is taken as the column labelled {column}, not position {column}. Write '{column}'."
            warnings.warn(message, UserWarning, stacklevel=3)
    return chosen
