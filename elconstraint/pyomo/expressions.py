"""Margins, and the losses and means built on them, either vectorised or as plain algebra."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.core.expr.numeric_expr import LinearExpression
from pyomo.core.expr.numvalue import NumericValue
from scipy import sparse

from ..base.algebra import Algebra
from ..base.blocks import BLOCK_ROWS, Array, Blocks, weighted
from ..base.errors import InputError, Place, listing
from ..base.forks import cached_property
from ..base.types import TableLike
from ..constraints.terms import ScoreSums, Term
from ..data.align import align, as_names
from ..data.features import Design, read_design
from ..data.people import Population
from ..fairness.moments import MomentRows, gathered
from ..fairness.scores import MARGIN, Smooth
from ..program import Target
from ..program.losses import LOGISTIC
from ..program.plugin import read_rows, smooth_score
from ..program.workspace import Workspace
from .sum_over_rows import Features, SummedTerm, SumOverRows

Value: TypeAlias = NumericValue | float
ByRow: TypeAlias = TableLike | pyo.Param
CAP = 50.0  # exp() overflows at 709. From here on, a sigmoid is flat and log(1 + exp(z)) is z, to the last bit


def _not_smooth(z: Any) -> Any:
    raise InputError("The hinge loss is not smooth, so it has no Pyomo model. Use to_cvxpy() or solver='clarabel'.")


def _capped(z: Any) -> Any:
    """min(z, CAP), in functions that every writer knows."""
    return (z + CAP - abs(z - CAP)) / 2


def _softplus(z: Any) -> Any:
    capped = _capped(z)
    return pyo.log(1 + pyo.exp(capped)) + (z - CAP + abs(z - CAP)) / 2


PYOMO = Algebra(exp=lambda z: pyo.exp(_capped(z)), softplus=_softplus, positive_part=_not_smooth)


class Margins:
    """Each row's margin. Indexing gives one as an ordinary Pyomo expression."""

    def __init__(
        self,
        features: Features | None = None,
        coefficients: Sequence[Any] = (),
        expressions: Sequence[Any] | None = None,
        index: Any = None,
        keys: Sequence[Any] | None = None,
    ) -> None:
        self.features, self.coefficients, self.index = features, tuple(coefficients), index
        self.expressions = expressions  # None where the sums over rows are left to NumPy
        self.keys = keys  # of the component that the margins came from
        self.are_log_odds = False  # known once a logistic loss or a sum of probabilities is built on them

    def __len__(self) -> int:
        return self.features.design.rows if self.features else len(self.expressions or ())

    def __getitem__(self, row: int | slice) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        if self.expressions is not None:
            return self.expressions[row]
        matrix, row = self._matrix, range(len(self))[row]
        stored = slice(matrix.indptr[row], matrix.indptr[row + 1])
        pairs = zip(matrix.data[stored].tolist(), matrix.indices[stored].tolist(), strict=True)
        terms = [value * self.coefficients[j] for value, j in pairs] + [self.coefficients[-1]]
        return LinearExpression(terms) if self.are_variables else pyo.quicksum(terms)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    @cached_property
    def are_variables(self) -> bool:
        """Whether each coefficient is a constant or a variable of its own."""
        varying = [c for c in self.coefficients if pyo.is_potentially_variable(c)]
        return all(c.is_variable_type() for c in varying) and len(set(map(id, varying))) == len(varying)

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        assert self.features
        return self.features.design.explicit()

    def values(self, score: Smooth) -> Blocks[Array]:
        """The scores at the variables' present values."""
        if self.features is None:
            return Blocks([score(np.array([pyo.value(z) for z in self], dtype=float))]).split(len(self))
        beta = np.array([pyo.value(coefficient) for coefficient in self.coefficients], dtype=float)
        return self.features.work.scores(self.features.design.shifted(beta), score)

    def population(self, **inputs: Any) -> Population:
        block_rows = self.features.design.block_rows if self.features else BLOCK_ROWS
        inputs = {name: self.by_row(name, given) for name, given in inputs.items()}
        return read_rows(len(self), self.index, **inputs).split(block_rows)

    def by_row(self, argument: str, given: Any) -> Any:
        """An indexed Param as a column, or as a table if it has a second index. Anything else is left as it is."""
        if isinstance(given, Mapping) and any(isinstance(each, pyo.Param) for each in given.values()):
            return pd.DataFrame({name: self.by_row(argument, column) for name, column in given.items()})
        if not isinstance(given, pyo.Param):
            return given
        if not given.is_indexed() or len(given) < len(given.index_set()):
            raise InputError(Place(argument), f" needs a value for each row, which the Param {given.name} lacks.")
        values = {key: getattr(each, "value", each) for key, each in given.items()}
        table = pd.Series(values, name=given.local_name)
        if given.dim() == 2 and len(values) != len(self):
            table = table.unstack().loc[table.index.unique(0)]
        rows = self.keys if self.keys is not None else self.index
        if rows is not None and set(rows) == set(table.index):
            table = table.loc[list(rows)]
        return table.set_axis(self.index) if self.index is not None and len(table) == len(self) else table

    def sums_over_rows(self, label: str, term: Term, lam: Sequence[Any] = ()) -> list[SumOverRows]:
        assert self.features
        source, args = SummedTerm(label, self.features, term), (*self.coefficients, *lam)
        return [SumOverRows(args, source, output) for output in range(term.function.outputs)]


def as_margins(given: Any) -> Margins:
    if isinstance(given, Margins):
        return given
    try:
        expressions = list(given.values() if callable(getattr(given, "values", None)) else given)
    except TypeError:
        raise InputError("margins must hold one Pyomo expression for each row.") from None
    keys = list(given.keys()) if isinstance(given, Mapping | pyo.Component) else None
    return Margins(expressions=expressions, index=given.index if isinstance(given, pd.Series) else None, keys=keys)


def _design(X: TableLike) -> tuple[Design, Any]:
    aligned = align(X=X)
    tables, header = aligned.tables["X"], aligned.headers["X"]
    numeric = header.names if header.is_matrix else as_names(header.data.select_dtypes(["number", "bool"]))
    return read_design(tables, header, tables.map(lambda _: None), aligned.rows, continuous=set(numeric)), header.index


def feature_names(X: TableLike) -> list[str]:
    """The names by which to index θ for `margins`. A text column has one for each category.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The features.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import pandas as pd
    >>> feature_names(pd.DataFrame({"age": [30, 40], "home": ["own", "rent"]}))
    ['age', 'home=own', 'home=rent']
    """
    return _design(X)[0].encoding.names


def margins(
    X: TableLike, theta: pyo.Var | Iterable[Value], intercept: Value = 0.0, *, vectorized: bool = True
) -> Margins:
    """Each row's margin, Xθ + intercept.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The features. Numeric columns must have no gaps.
    theta : indexed Var, mapping or sequence
        Matched to a DataFrame's columns by name if it is indexed by `feature_names`, otherwise by position.
    intercept : Var, float or expression
        Added to every row.
    vectorized : bool
        Leave the sums over rows to NumPy, which is as fast as `Problem` and needs ``SolverFactory("elconstraint")``.
        Coefficients that are expressions, not variables or constants, always give plain algebra.

    Returns
    -------
    Margins
        Indexing it gives one row's Pyomo expression.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.theta = pyo.Var(range(2))
    >>> print(margins([[2, 3], [4, 1]], model.theta, 0.5)[0])
    2.0*theta[0] + 3.0*theta[1] + 0.5
    """
    design, index = _design(X)
    if gaps := [feature.name for feature in design.encoding.numeric if feature.missing]:
        raise InputError(f"Column {listing(gaps)} of X has missing values. Fill them in first.")
    names = design.encoding.names
    pairs = theta.items() if isinstance(theta, Mapping | pd.Series | pyo.Component) else enumerate(theta)
    given = {str(key): value for key, value in pairs}
    if design.encoding.named and set(names) <= set(given):
        coefficients = [given[name] for name in names]
    elif len(given) != len(names) or (design.encoding.named and set(names) & set(given)):
        raise InputError(
            f"theta has {len(given)} entries, which do not match the {len(names)} features of X "
            f"({listing(name for name in names if name not in given)}). Index it by feature_names(X)."
        )
    else:
        coefficients = list(given.values())
    made = Margins(Features(design, Workspace(design.matrix)), [*coefficients, intercept], index=index)
    if not (vectorized and made.are_variables):
        made.expressions = list(made)
    return made


def loss_sum(z: Margins, target: Target) -> Any:
    z.are_log_odds |= target.loss is LOGISTIC
    if z.expressions is None:
        if target.loss.slope is None:
            _not_smooth(z)
        return z.sums_over_rows(f"{target.loss.name}_loss", target.term)[0]
    rows = gathered(target.rows)
    masses = weighted(np.ones(len(z)), rows.mass).tolist()
    labels = rows.columns[0].tolist()
    return pyo.quicksum(m * target.loss.formula(z[i], labels[i], PYOMO) for i, m in enumerate(masses) if m)


def score_sums(z: Margins, label: str, term: Term) -> list[Any]:
    z.are_log_odds |= term.function.score != MARGIN
    if z.expressions is None:
        return list(z.sums_over_rows(label, term))
    whole, scores = gathered(term.rows), [term.function.score(margin, PYOMO) for margin in z]
    return [dot(column, scores) for column in weighted(whole.columns, whole.counts)]


def dot(numbers: Array, expressions: Any) -> Any:
    return pyo.quicksum(number * expressions[i] for i, number in enumerate(numbers.tolist()) if number)


def log_loss(
    margins: Iterable[Value],
    y: ByRow,
    *,
    pos_label: Hashable = None,
    sample_weight: ByRow | None = None,
    weight_type: str = "sampling",
) -> Value:
    """The negative log-likelihood of a logistic model, summed over the rows.

    Parameters
    ----------
    margins : Margins or iterable of expressions
        The log odds of each row.
    y : array-like or indexed Param
        Any two values.
    pos_label : label, optional
        The class that large margins stand for: by default the one that sorts last.
    sample_weight : array-like or indexed Param, optional
        A weight for each row.
    weight_type : {"sampling", "frequency"}
        Sampling weights have no scale, and frequency weights count rows.

    Returns
    -------
    expression

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> round(pyo.value(log_loss([0.0, 0.0], ["no", "yes"])), 3)
    1.386
    """
    z = as_margins(margins)
    population = z.population(y=y, pos_label=pos_label, sample_weight=sample_weight, weight_type=weight_type)
    return loss_sum(z, Target.of(LOGISTIC, population))


def mean_score(margins: Iterable[Value], score: str = "probability", *, sample_weight: ByRow | None = None) -> Value:
    """The mean probability or margin, as for an approval budget.

    Parameters
    ----------
    margins : Margins or iterable of expressions
        One for each row.
    score : {"probability", "margin"}
        What is averaged.
    sample_weight : array-like or indexed Param, optional
        Weights of 0 and 1 pick out a group.

    Returns
    -------
    expression

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> pyo.value(mean_score([1.0, 2.0, 6.0], "margin", sample_weight=[0, 1, 1]))
    4.0
    """
    z = as_margins(margins)
    population = z.population(sample_weight=np.ones(len(z)) if sample_weight is None else sample_weight)
    rows = population.people.map(lambda people: MomentRows(np.asarray(people.weights)[None], None, None))
    return score_sums(z, "score_sum", Term(ScoreSums(smooth_score(score), 1), rows))[0] / population.size


def sum_score(margins: Iterable[Value], weights: ByRow, score: str = "probability") -> Value:
    """The sum over the rows of weight times score, as for an expected profit.

    Parameters
    ----------
    margins : Margins or iterable of expressions
        One for each row.
    weights : array-like or indexed Param
        One for each row, of either sign: what the row brings if it is accepted.
    score : {"probability", "margin"}
        What is summed.

    Returns
    -------
    expression

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> pyo.value(sum_score(margins([[0.0], [1.0]], [0.0]), [10, -4]))
    3.0
    """
    z = as_margins(margins)
    given = z.by_row("weights", weights)
    try:
        signed = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        signed = np.array(np.nan)
    if signed.ndim != 1 or not np.isfinite(signed).all():
        raise InputError(Place("weights"), " must hold one finite number for each row.")
    # Reading the weights as a sample's checks their number and their index, and gives the margins' blocks.
    ones = pd.Series(1.0, given.index) if isinstance(given, pd.Series) else np.ones(len(signed))
    lengths = z.population(sample_weight=ones).people.collect(lambda people: len(people.weights))
    rows: Blocks[MomentRows] = Blocks(
        [MomentRows(part[None], None, None) for part in np.split(signed, np.cumsum(lengths)[:-1])]
    )
    return score_sums(z, "score_sum", Term(ScoreSums(smooth_score(score), 1), rows))[0]
