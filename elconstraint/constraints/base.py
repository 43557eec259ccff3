"""What all constraints share. Each is a plain description, which holds no data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, ClassVar

from ..base.errors import InputError, choose
from ..checks import Check, Observation
from ..data.align import as_names
from ..data.people import Population
from ..fairness.criteria import TRAINABLE
from ..fairness.moments import Basis, Moment, make_bases, make_moments
from ..fairness.scores import Smooth, make_score
from .conditions import Condition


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
    procedure: ClassVar[str | None] = None  # the series of fits in `fitting.plan` that chooses how strict to be

    if TYPE_CHECKING:  # each subclass declares these, after its own first arguments

        @property
        def criterion(self) -> str: ...
        @property
        def score(self) -> str: ...

    def __post_init__(self) -> None:
        choose("criterion", self.criterion, TRAINABLE)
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

    def check(self, observed: Observation) -> Check:
        """Whether the constraint holds. Unless this is overridden, that is whether its own condition does."""
        condition = self.condition(observed.moments, observed.score)  # type: ignore[arg-type]
        share = 0.0 if condition is None else 1 + condition.excess(observed.scores)
        return Check("share of the room used", share, 1.0, share <= 1, share >= 1 - 1e-3)

    def __repr__(self) -> str:
        ordered = sorted(fields(self), key=lambda field: field.kw_only is True)
        shown = [field.name for field in ordered if not field.kw_only or getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
