"""The constraints that users declare. Each is a plain description, which holds no data."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from .blocks import Array
from .conditions import Box, Condition, Likelihood
from .data.align import as_names
from .data.people import Population
from .el import chi2_bound
from .errors import InputError, check_number, choose, listing
from .moments import CRITERIA, Basis, Moment, make_bases, make_moments
from .scores import Smooth, make_score

EQUALITY_BELOW = 1e-10  # a χ² bound this small is solved as mean(g) = 0, where (8) is degenerate


@dataclass(frozen=True, repr=False)
class Constraint:
    """What all constraints share.

    `columns` picks sensitive columns (all by default), `intersect` crosses their groups, and `spline`
    replaces each continuous one by a spline basis, which also sees a curved dependence.
    """

    _: KW_ONLY
    columns: str | Sequence[str] | None = None
    intersect: bool = False
    spline: bool = False

    if TYPE_CHECKING:  # each subclass declares these, after its own first arguments

        @property
        def criterion(self) -> str: ...
        @property
        def score(self) -> str: ...

    def __post_init__(self) -> None:
        choose("criterion", self.criterion, CRITERIA)
        make_score(self.score)
        if self.columns is not None and not as_names(self.columns):
            raise InputError("columns is empty. Name some sensitive columns, or leave it out for all of them.")

    def bases(self, population: Population) -> list[Basis]:
        return make_bases(population.select(as_names(self.columns)), self.intersect, self.spline)

    def moments(self, population: Population) -> list[Moment]:
        return make_moments(population, self.bases(population), self.criterion)

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        """What a solver must meet, or None where nothing is asked."""
        raise InputError(f"{type(self).__name__} takes a series of fits, so it is not one model. Use Problem.solve().")

    def __repr__(self) -> str:
        ordered = sorted(fields(self), key=lambda field: field.kw_only is True)
        shown = [field.name for field in ordered if not field.kw_only or getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


@dataclass(frozen=True, repr=False)
class EmpiricalLikelihood(Constraint):
    """The EL test of zero covariance must not reject at level `alpha`. 0 asks nothing; larger is stricter."""

    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "probability"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, 1)
        if self.score == "decision" and self.alpha == 1:
            raise InputError("alpha=1 asks for exactly equal rates, which whole decisions rarely allow. Lower alpha.")

    def bound(self, moments: list[Moment]) -> float:
        return chi2_bound(self.alpha, sum(len(moment.independent) for moment in moments))

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        bound = self.bound(moments)
        if bound == np.inf:
            return None
        if bound < EQUALITY_BELOW:
            zero = np.zeros(sum(len(moment.names) for moment in moments))
            return Box(moments, score, zero, zero).reduced()
        return Likelihood([m.select(m.independent) for m in moments if len(m.independent)], score, bound)


@dataclass(frozen=True, repr=False)
class CovarianceThreshold(Constraint):
    """Zafar et al.: each covariance lies within ±c. `c` is one number, or one for each sensitive column."""

    c: float | Sequence[float] | Mapping[str, float]
    criterion: str = "demographic_parity"
    score: str = "margin"

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.c
        if hasattr(given, "keys"):
            given = {str(name): limit for name, limit in given.items()}
        else:
            given = np.asarray(given, dtype=object).tolist()
        object.__setattr__(self, "c", given)
        limits = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
        for limit in limits:
            check_number("c", limit, 0, np.inf)
            if self.score == "decision" and limit == 0:
                raise InputError("c=0 asks for exactly equal rates, which whole decisions rarely allow. Raise c.")

    def limits(self, moments: list[Moment]) -> Array:
        sources = [source for moment in moments for source in moment.sources]
        columns = list(dict.fromkeys(sources))
        if not isinstance(self.c, Sequence | Mapping):
            return np.full(len(sources), float(self.c))
        by_column = self.c if isinstance(self.c, Mapping) else dict(zip(columns, self.c, strict=False))
        if len(self.c) != len(columns) or set(by_column) != set(columns):
            raise InputError(f"c must be one number, or one for each of {listing(columns)}, not {self.c!r}.")
        return np.array([by_column[source] for source in sources], dtype=float)

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        limits = self.limits(moments)
        return Box(moments, score, -limits, limits).reduced()


@dataclass(frozen=True, repr=False)
class CertifiedGap(Constraint):
    """The most accurate model whose gap between any two groups is shown to be under `max_gap` on new data.

    The chance of certifying a model whose true gap is larger is at most `alpha`. A share `holdout` of the
    rows, drawn with `seed`, is kept from fitting and used for the proof alone.
    """

    max_gap: float
    alpha: float = 0.05
    criterion: str = "demographic_parity"
    score: str = "decision"
    _: KW_ONLY
    holdout: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("max_gap", self.max_gap, 0, np.inf if self.score == "margin" else 1, strict=True)
        check_number("alpha", self.alpha, 0, 0.5, strict=True)
        check_number("holdout", self.holdout, 0, 1, strict=True)
        check_number("seed", self.seed, 0, 2**32)


@dataclass(frozen=True, repr=False)
class LossBudget(Constraint):
    """Zafar's other form: the least covariance at a loss within a factor 1 + `gamma` of the best.

    With several columns, the largest covariance per standard deviation of its column is made least.
    """

    gamma: float
    criterion: str = "demographic_parity"
    score: str = "margin"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("gamma", self.gamma, 0, np.inf)
        if self.score == "decision":
            raise InputError("LossBudget needs a loss that moves smoothly with the score. Use 'probability'.")
