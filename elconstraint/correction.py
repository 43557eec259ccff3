"""The fair correction to any scikit-learn classifier."""

import warnings
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold, check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .base.blocks import Array
from .base.errors import Argument, FairnessWarning, InputError, Place, listing
from .base.types import TableLike
from .data.align import is_dask
from .data.dataset import Dataset, input_names, sensitive_names
from .data.encoding import SUREST, Numeric
from .data.frames import as_frame
from .data.people import Population
from .data.quantities import Notation
from .data.table import Table
from .estimator import FairBinaryClassifier
from .fitting.certify import split
from .problem import Problem


@dataclass(repr=False, eq=False)
class FairClassifier(FairBinaryClassifier):
    """Any classifier, with an additive correction that makes its decisions pass the EL test of fairness.

    The classifier's log odds become one more column of a `Problem`. Each training row is scored by a copy that was
    fitted without it, so a classifier that overfits does not fool the constraint. New rows get a copy fitted
    to all rows.

    Parameters
    ----------
    estimator : scikit-learn classifier
        It is given X without the sensitive columns, those that repeat them and those in `drop`. One that is already
        fitted, on other rows, goes in a `sklearn.frozen.FrozenEstimator`, and is given the columns that it knows.
    cv : int, splitter or list of (train, test)
        The folds. A number gives stratified ones, shuffled with a fixed seed.
    alpha : float
        The test's level: 0 asks nothing, and larger is stricter.
    sensitive_features : str, int or list of them, optional
        Columns of X, which are then no features. Or pass their values to `fit`.
    criterion, constraint_score : str
        The `criterion` and `score` of `EmpiricalLikelihood`.
    constraints : Constraint or list of Constraint, optional
        Any constraints, in place of the one that the arguments above describe.
    shapes, monotone, penalties, l2, fit_intercept
        The form of the correction, as in `Problem`. They do not bind `estimator`.
    pos_label, decision_threshold, selection_rate, class_weight, weight_type
        The classes and the weights, as in `Problem`.
    categorical, continuous, drop, bands, missing, min_rows, aware
        How the correction reads columns, as in `Problem`.
    solver, time_limit
        As in `Problem.solve`.

    Attributes
    ----------
    estimator_ : classifier
        The copy fitted to all rows, whose classes 0 and 1 are `classes_`, or the frozen classifier.
    result_ : Result
        The correction, with its evidence on the out-of-fold scores. It takes rows from `with_base_score`.

    Examples
    --------
    >>> import elconstraint as elc
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> loans = elc.german_credit()
    >>> X, y = loans.drop(columns="credit").select_dtypes("number"), loans["credit"]
    >>> forest = RandomForestClassifier(30, random_state=0)
    >>> model = elc.FairClassifier(forest, sensitive_features="age").fit(X, y)
    >>> model.result_.ok, model.predict(X.drop(columns="age")).shape
    (True, (1000,))
    """

    estimator: BaseEstimator
    _: KW_ONLY
    cv: int | BaseCrossValidator | Iterable[tuple[Array, Array]] = 3

    def with_base_score(self, X: TableLike) -> TableLike:
        """Give the rows that `result_` takes, as in ``model.result_.reasons(model.with_base_score(X))``.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            New rows.

        Returns
        -------
        DataFrame, array or sparse matrix
            The correction's features, then the classifier's probability of `pos_label`.
        """
        check_is_fitted(self)
        *features, name = self.result_.model.encoding.columns
        X = _in_memory(as_frame(X, self._needed))
        self._check_array(X, len(self._needed))
        X, names = self._named(X)
        scores = _probability(self.estimator_, self._prepared(_select(X, names, self._seen)), self._positive)
        return _beside(_select(X, names, features), name, self._bounded(scores))

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> None:
        del options["estimator"], options["cv"]
        if not hasattr(self.estimator, "__sklearn_tags__") or not is_classifier(self.estimator):
            raise InputError(f"estimator must be a scikit-learn classifier, not {self.estimator!r}.")
        X = _in_memory(X)
        if names := sensitive_names(X, options["sensitive_features"]):
            options["sensitive_features"] = names  # a position from the end would move with the new column
        inputs = input_names(X)
        name = "base_score" if isinstance(X, pd.DataFrame) else f"x{len(inputs)}"
        while name in inputs:
            name += "_"
        # Reading the rows first finds the columns to hide, and any mistake before the classifier's slow fits.
        unscored: dict[str, Any] = options | {"shapes": False}
        if isinstance(options["monotone"], dict):
            unscored["monotone"] = {column: sign for column, sign in options["monotone"].items() if column != name}
        problem = Problem(X, y, **unscored)
        encoding, frozen = problem.data.design.encoding, isinstance(self.estimator, FrozenEstimator)
        self._seen = self._known_columns(problem.data) if frozen else encoding.columns
        self._inputs, self._needed = inputs, [each for each in inputs if each in {*self._seen, *encoding.columns}]
        seen = _select(X, inputs, self._seen)
        self._dtypes = seen.dtypes.tolist() if isinstance(seen, pd.DataFrame) else []
        # A frozen classifier has learnt its own meaning for a missing value's code.
        self._coded = [] if frozen else [each for each in map(encoding.feature, self._seen) if each.missing_values]
        score = self._frozen_scores if frozen else self._out_of_fold
        fitted, scores = score(self._prepared(seen), problem)
        self.result_ = self._solved(Problem(_beside(X, name, scores), y, base_score=name, **options))
        self.estimator_ = fitted
        self._remember_inputs(inputs, encoding.named)

    def _frozen_scores(self, X: Any, problem: Problem) -> tuple[BaseEstimator, Array]:
        assert problem.data.classes
        self._positive = problem.data.classes.positive
        scores = _probability(self.estimator, X, self._positive)
        _warn_if_memorised(scores, _gathered(problem.data.population, "y"))
        self._surest = _surest(scores)
        return self.estimator, self._bounded(scores)

    def _out_of_fold(self, X: Any, problem: Problem) -> tuple[BaseEstimator, Array]:
        """The copies learn classes 0 and 1, in the labels' sorted order.

        A certificate must judge the model that is deployed, on rows that had no part in it. So no copy learns
        from the rows that it sets aside, and those are scored as new rows will be.
        """
        population, classes = problem.data.population, problem.data.classes
        assert classes
        labels = sorted(classes, key=lambda label: (isinstance(label, str), label))
        self._positive = labels.index(classes.positive)
        y = (_gathered(population, "y") == self._positive).astype(int)
        weights = _gathered(population, "mass") if population.people.items[0].mass is not None else None
        learns, aside = np.ones(len(y), bool), np.zeros(len(y), bool)
        if proofs := [each for each in problem.constraints if each.sets_rows_aside]:
            kept, held = (_gathered(side, "mass") for side in split(population, proofs[0]))
            learns, aside, weights = kept > 0, held > 0, None if weights is None else kept
        if weights is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            message = f"{type(self.estimator).__name__} takes no sample_weight, so only the correction is weighted."
            warnings.warn(message, UserWarning, stacklevel=4)
            weights = None

        splitter = StratifiedKFold(self.cv, shuffle=True, random_state=0) if np.isscalar(self.cv) else check_cv(self.cv)
        folds = [(np.asarray(train)[learns[train]], test) for train, test in splitter.split(X, y)]
        if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(y))):
            raise InputError(Place("cv"), " must put every row into exactly one test fold, as KFold does.")
        if any(len(np.unique(y[train])) < 2 for train, _ in folds):
            raise InputError("A fold's training rows hold only one class, since the other has too few rows.")
        scores, rows = np.empty(len(y)), getattr(X, "iloc", X)

        def learn(train: Array) -> BaseEstimator:
            weighted = {} if weights is None else {"sample_weight": weights[train]}
            return _copy_for_codes(self.estimator, labels).fit(rows[train], y[train], **weighted)

        for train, test in folds:
            scores[test] = _probability(learn(train), rows[test], self._positive)
        # The mean of the folds' copies would save this fit. But it is less noisy than the scores that the correction
        # is fitted to, and widens the gap on new rows by a point or two.
        fitted, self._surest = learn(np.flatnonzero(learns)), _surest(scores[learns])
        if aside.any():
            scores[aside] = _probability(fitted, rows[np.flatnonzero(aside)], self._positive)
        return fitted, self._bounded(scores)

    def _prepared(self, X: Any) -> Any:
        """The classifier's columns, with NaN for what `missing` declares, and the types that training had."""
        if not self._coded and not self._dtypes:
            return X
        numeric = [each for each in self._coded if isinstance(each, Numeric)]
        table = Table(X, "X").renamed(self._seen)
        table = table.reading(
            {each.name: Notation(each.unit, each.decimal) for each in numeric},
            {each.name: each.missing_values for each in self._coded},
        )
        if table.is_matrix:
            return table.matrix(self._seen)
        frame, coded = pd.DataFrame(X).copy(deep=False), {each.name: each for each in self._coded}
        for j, name in enumerate(self._seen):
            column, dtype = frame.iloc[:, j], self._dtypes[j] if self._dtypes else np.dtype(object)
            if isinstance(coded.get(name), Numeric) or (dtype.kind in "iuf" and column.dtype.kind not in "iuf"):
                frame.isetitem(j, table.numbers(name))
                continue
            if name in coded:
                frame.isetitem(j, column := column.mask(table.factor(name).codes < 0))
            if isinstance(dtype, pd.CategoricalDtype) and column.dtype != dtype:
                frame.isetitem(j, pd.Categorical.from_codes(dtype.categories.get_indexer(column), dtype=dtype))
        return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()

    def _known_columns(self, data: Dataset) -> list[str]:
        """The columns that a frozen classifier was fitted to."""
        encoding = data.design.encoding
        known = [str(name) for name in getattr(self.estimator, "feature_names_in_", ())]
        if not known or not set(known) <= set(encoding.inputs):
            takes_all = getattr(self.estimator, "n_features_in_", None) == len(encoding.inputs)
            known = encoding.inputs if takes_all else encoding.columns
        hidden = {*data.repeats, *(column.name for column in data.population.columns)} - set(encoding.columns)
        if sensitive := [name for name in known if name in hidden and not self.aware]:
            raise InputError(
                f"The frozen classifier reads {listing(sensitive)}, so it would need sensitive values to predict. "
                "Fit it without them, or allow that with ",
                Argument("aware", True),
                ".",
            )
        return known

    def _named(self, X: Any) -> tuple[Any, list[str]]:
        """New rows in the kind of table that training had, and the names of their columns."""
        named, names = hasattr(self, "feature_names_in_"), input_names(X)
        if named and isinstance(X, pd.DataFrame):
            if absent := [name for name in self._needed if name not in names]:
                raise InputError(Place("X"), f" lacks the column {listing(absent)}, which the model was trained with.")
            return X, names
        if len(names) not in (len(self._inputs), len(self._needed)):
            raise InputError(Place("X"), f" has {len(names)} features, but the model expects {len(self._needed)}.")
        names = self._inputs if len(names) == len(self._inputs) else self._needed
        return pd.DataFrame(X, columns=names) if named else X.to_numpy() if isinstance(X, pd.DataFrame) else X, names

    def _bounded(self, scores: Array) -> Array:
        return scores.clip(self._surest, 1 - self._surest)

    def _rows(self, X: Any) -> Any:
        return self.with_base_score(X)

    def __sklearn_tags__(self) -> Tags:
        tags, given = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = given.sparse, given.allow_nan
        return tags


def _in_memory(X: Any) -> Any:
    if is_dask(X):
        raise InputError(
            "FairClassifier needs the rows in memory. On Dask data, put the classifier's scores into a column, "
            "and name it with ",
            Argument("base_score"),
            " in FairLogisticRegression.",
        )
    return sparse.csr_array(X) if sparse.issparse(X) else X if isinstance(X, pd.DataFrame) else np.asarray(X)


def _gathered(population: Population, field: str) -> Array:
    return np.concatenate(population.people.collect(attrgetter(field)))


def _copy_for_codes(estimator: BaseEstimator, labels: list[Any]) -> BaseEstimator:
    """An unfitted copy, whose weights by class, also inside a pipeline, name the labels' positions."""
    copy = clone(estimator)
    for name, value in copy.get_params().items():
        if name.endswith("class_weight") and isinstance(value, dict):
            copy.set_params(**{name: {labels.index(k) if k in labels else k: w for k, w in value.items()}})
    return copy


def _surest(scores: Array) -> float:
    """A forest's 0 means "under one tree's vote", and its log odds must not outweigh every other row's."""
    unsure = np.minimum(scores, 1 - scores)
    return max(unsure[unsure > 0].min(initial=0.02) / 2, SUREST)


def _warn_if_memorised(scores: Array, y: Array) -> None:
    if np.count_nonzero((scores > 0.5) != y) < 0.01 * min(y.sum(), len(y) - y.sum()):
        message = (
            "The frozen classifier makes almost no error on these rows. If it was fitted to them, the correction "
            "will not hold on new rows. Give it other rows, or do not freeze it."
        )
        warnings.warn(message, FairnessWarning, stacklevel=5)


def _select(X: Any, names: list[str], wanted: list[str]) -> Any:
    position = {name: j for j, name in enumerate(names)}
    return X if wanted == names else getattr(X, "iloc", X)[:, [position[name] for name in wanted]]


def _beside(X: Any, name: str, scores: Array) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.assign(**{name: scores})
    return sparse.hstack([X, scores[:, None]], format="csr") if sparse.issparse(X) else np.column_stack([X, scores])


def _probability(classifier: Any, X: Any, positive: Any) -> Array:
    """Of the positive class. The correction rescales log odds, so a margin serves as well as a probability."""
    classes = np.asarray(classifier.classes_).tolist()
    if len(classes) != 2:
        raise InputError(f"The classifier knows the classes {listing(classes)}, and must know two.")
    if hasattr(classifier, "predict_proba"):
        second = classifier.predict_proba(X)[:, 1]
    elif hasattr(classifier, "decision_function"):
        second = special.expit(classifier.decision_function(X))
    else:
        second = classifier.predict(X) == classes[1]
    second = np.asarray(second, dtype=float)
    return 1 - second if classes[0] == positive else second
