"""`Problem` as scikit-learn estimators."""

import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .base.blocks import Array
from .base.errors import InputError, listing
from .constraints import EmpiricalLikelihood
from .problem import Problem

ALPHA = EmpiricalLikelihood.alpha


class _FairModel(BaseEstimator):
    # With metadata routing on, a Pipeline or a search hands over sensitive_features without being asked to.
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    _loss: ClassVar[str]
    alpha: float
    constraints: Any

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """`sensitive_features` holds a value for each row, or names columns of `X`."""
        for name in ("result_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)  # a fit that fails must not leave the previous model to predict
        options = self.get_params(deep=False)
        solving = {name: options.pop(name) for name in ("solver", "time_limit")}
        options["constraints"] = _constraints(options, regression=self._loss == "squared")
        named = options["sensitive_features"]
        if named is not None and sensitive_features is not None:
            raise InputError("sensitive_features was given to both the constructor and fit. Give it once.")
        if hasattr(X, "__array__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        _check_shape(X, ensure_min_samples=2, ensure_min_features=1 if named is None else 2)
        for name in ("sensitive_features", "categorical", "continuous", "drop"):
            options[name] = _column_names(X, options[name])
        if sensitive_features is not None:
            options["sensitive_features"] = sensitive_features
        if isinstance(y, np.ndarray):
            y = column_or_1d(y, warn=True)

        result = Problem(X, y, sample_weight=sample_weight, loss=self._loss, **options).solve(**solving)
        encoding = result.require_model().encoding
        self.result_, self.n_features_in_ = result, len(encoding.inputs)
        if encoding.named:
            self.feature_names_in_ = np.array(encoding.inputs, dtype=object)
        return self

    def predict(self, X: Any) -> Any:
        self._check_rows(X)
        return self.result_.predict(X)

    def _check_rows(self, X: Any) -> None:
        """An array may come with the sensitive columns or without them. A table is matched by name."""
        check_is_fitted(self)
        _check_shape(X)
        if type(X) is not np.ndarray:
            return
        encoding = self.result_.model.encoding
        if X.shape[1] not in (len(encoding.inputs), len(encoding.columns)):
            validate_data(self, X, reset=False, skip_check_array=True)
        if encoding.named:
            message = "X has no feature names, so its columns are taken to be in the order of the training table."
            warnings.warn(message, UserWarning, stacklevel=3)

    @property
    def _gives_up_accuracy(self) -> bool:
        return self.alpha != 0 or self.constraints is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class FairLogisticRegression(ClassifierMixin, _FairModel):
    """Logistic regression whose scores pass the EL test of fairness at level `alpha`.

    alpha: 0 asks nothing, and larger is stricter.
    sensitive_features: names or positions of columns of X, which are then no features. Or pass values to `fit`.
    criterion, constraint_score: the `criterion` and `score` of `EmpiricalLikelihood`.
    constraints: any constraints, in place of the one that the three above describe.

    The other arguments are those of `Problem` and `Problem.solve`. `result_` holds the evidence.
    """

    _loss = "logistic"

    def __init__(
        self,
        alpha: float = ALPHA,
        *,
        sensitive_features: Any = None,
        criterion: str = EmpiricalLikelihood.criterion,
        constraint_score: str = EmpiricalLikelihood.score,
        constraints: Any = None,
        penalties: Any = (),
        l2: float = 1.0,
        fit_intercept: bool = True,
        pos_label: Any = None,
        decision_threshold: float = 0.5,
        weight_type: str = "sampling",
        categorical: Any = None,
        continuous: Any = None,
        drop: Any = None,
        solver: str = "auto",
        time_limit: float | None = None,
    ) -> None:
        self.alpha, self.sensitive_features = alpha, sensitive_features
        self.criterion, self.constraint_score = criterion, constraint_score
        self.constraints, self.penalties, self.l2 = constraints, penalties, l2
        self.fit_intercept, self.weight_type = fit_intercept, weight_type
        self.pos_label, self.decision_threshold = pos_label, decision_threshold
        self.categorical, self.continuous, self.drop = categorical, continuous, drop
        self.solver, self.time_limit = solver, time_limit

    @property
    def classes_(self) -> Array:
        """Sorted, whichever is positive. Scores and coefficients speak for the second, as in scikit-learn."""
        return self._classes.decode(np.array([False, True]))[:: self._sign]

    @property
    def coef_(self) -> Array:
        """One row, with an entry for each name in `result_.coef`."""
        return self._sign * self.result_.coef.to_numpy()[None]

    @property
    def intercept_(self) -> Array:
        return self._sign * np.array([self.result_.intercept])

    def decision_function(self, X: Any) -> Any:
        self._check_rows(X)
        return self._sign * self.result_.decision_function(X)

    def predict_proba(self, X: Any) -> Any:
        self._check_rows(X)
        return self.result_.predict_proba(X)[:, :: self._sign]

    @property
    def _classes(self) -> Any:
        check_is_fitted(self)
        return self.result_.classes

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


class FairLinearRegression(RegressorMixin, _FairModel):
    """Least squares whose predictions pass the EL test of zero covariance with the sensitive features.

    The arguments are those of `FairLogisticRegression`, less those about classes.
    """

    _loss = "squared"

    def __init__(
        self,
        alpha: float = ALPHA,
        *,
        sensitive_features: Any = None,
        constraints: Any = None,
        penalties: Any = (),
        l2: float = 1.0,
        fit_intercept: bool = True,
        weight_type: str = "sampling",
        categorical: Any = None,
        continuous: Any = None,
        drop: Any = None,
        solver: str = "auto",
        time_limit: float | None = None,
    ) -> None:
        self.alpha, self.sensitive_features = alpha, sensitive_features
        self.constraints, self.penalties, self.l2 = constraints, penalties, l2
        self.fit_intercept, self.weight_type = fit_intercept, weight_type
        self.categorical, self.continuous, self.drop = categorical, continuous, drop
        self.solver, self.time_limit = solver, time_limit

    @property
    def coef_(self) -> Array:
        """An entry for each name in `result_.coef`."""
        return self.result_.coef.to_numpy()

    @property
    def intercept_(self) -> float:
        return self.result_.intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self._gives_up_accuracy
        return tags


def _constraints(options: dict[str, Any], regression: bool) -> Any:
    """Takes the arguments that describe the EL constraint out of `options`."""
    usual = EmpiricalLikelihood(score="margin") if regression else EmpiricalLikelihood()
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


def _column_names(X: Any, columns: Any) -> list[str] | None:
    """A whole number is a position, as in ColumnTransformer."""
    if columns is None:
        return None
    names = list(X.columns) if hasattr(X, "columns") else [f"x{j}" for j in range(np.shape(X)[-1])]

    def name(column: Any) -> str:
        if isinstance(column, str):
            return column
        if isinstance(column, bool) or not isinstance(column, numbers.Integral):
            raise InputError(f"Columns are given by name or position, not as {column!r}. Pass values to fit.")
        if not -len(names) <= int(column) < len(names):
            raise InputError(f"There is no column at position {column}: X has {len(names)}.")
        return str(names[int(column)])

    chosen = [name(column) for column in ([columns] if np.isscalar(columns) else columns)]
    if len(set(chosen)) < len(chosen):  # each row's group, 0 or 1, must not pass for positions
        raise InputError(f"Columns are given once each, not as {listing(columns)}. Pass values to fit.")
    return chosen
