"""What all constraints share. Each is a plain description, which holds no data."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..base.blocks import Array
from ..base.errors import InputError, choose
from ..checks import Check, ConstraintResult, Observation
from ..data.align import as_names
from ..data.people import Population
from ..fairness.bases import Basis, make_bases
from ..fairness.criteria import TRAINABLE
from ..fairness.moments import FEWEST_COMPARED, TINY_TABLE, Moment, make_moments
from ..fairness.scores import Smooth, make_score
from .conditions import Condition


@dataclass(frozen=True, repr=False)
class Constraint:
    """The base of all constraints. Subclass it to add your own.

    A subclass is a frozen dataclass whose first field is its level, and which has the fields `criterion` and
    `score`. It defines `condition`, and `check` too if the condition is not the whole truth.

    Parameters
    ----------
    columns : str or list of str, optional
        The sensitive columns that it speaks of. All of them by default.
    intersect : bool
        Cross their groups.
    spline : bool
        Replace each continuous one by a spline basis, which also sees a curved dependence.

    Examples
    --------
    >>> import elconstraint as elc
    >>> isinstance(elc.TargetGap(0.02, columns="sex"), elc.Constraint)
    True
    """

    _: KW_ONLY
    columns: str | Sequence[str] | None = None
    intersect: bool = False
    spline: bool = False
    procedure: ClassVar[str | None] = None  # the series of fits in `fitting.plan` that chooses how strict to be
    sets_rows_aside: ClassVar[bool] = False  # to be judged on, with the fields `holdout` and `seed`
    level_is_covariance: ClassVar[bool] = False  # so that its condition is linear in the level
    loosens_as_level_rises: ClassVar[bool] = True

    if TYPE_CHECKING:  # each subclass declares these, after its own first arguments

        @property
        def criterion(self) -> str: ...
        @property
        def score(self) -> str | None: ...

    def __post_init__(self) -> None:
        if not (hasattr(self, "criterion") and hasattr(self, "score")):
            raise InputError(f"{type(self).__name__} must be a dataclass with the fields `criterion` and `score`.")
        choose("criterion", self.criterion, TRAINABLE)
        if self.score is not None:
            make_score(self.score)
        if self.columns is not None and not as_names(self.columns):
            raise InputError("columns is empty. Name some sensitive columns, or leave it out for all of them.")

    @property
    def level(self) -> Any:
        """Its first argument, which says how strict it is."""
        return getattr(self, self._arguments()[0].name)

    @property
    def method_name(self) -> str:
        """What a comparison's table calls it, such as "target_gap"."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def is_one_sided(self) -> bool:
        """Whether it asks something else once the two classes change places."""
        return TRAINABLE[self.criterion].is_one_sided

    @property
    def has_mutable_level(self) -> bool:
        """Whether its level is a Pyomo or CVXPY parameter."""
        return hasattr(type(self.level), "value") or hasattr(self.level, "is_parameter_type")

    def at_current_level(self) -> Self:
        """Put a parameter's present value in the place of the level.

        Returns
        -------
        Constraint
            One whose level is plain numbers.
        """
        if not self.has_mutable_level:
            return self
        return replace(self, **{self._arguments()[0].name: np.asarray(self.level.value).tolist()})

    def with_default_score(self, name: str) -> Self:
        """Settle a score that was left open.

        Parameters
        ----------
        name : str
            The score to take, unless one was given.

        Returns
        -------
        Constraint
            One with a score.
        """
        return replace(self, **{"score": name}) if self.score is None else self  # type: ignore[arg-type]

    def bases(self, population: Population) -> list[Basis]:
        """Encode the sensitive columns.

        Parameters
        ----------
        population : Population
            The rows.

        Returns
        -------
        list of Basis
            One for each sensitive column, or each set of crossed ones.
        """
        return make_bases(population.select(as_names(self.columns)), self.intersect, self.spline)

    def moments(self, population: Population) -> list[Moment]:
        """Pick the rows and the columns that are compared.

        Parameters
        ----------
        population : Population
            The rows.

        Returns
        -------
        list of Moment
            One for each of the criterion's sets of rows.
        """
        fewest = FEWEST_COMPARED if max(population.size, population.rows) > TINY_TABLE else 0
        return make_moments(population, self.bases(population), self.criterion, fewest)

    def condition(self, moments: list[Moment], score: Smooth) -> Condition | None:
        """Say what a solver must meet.

        Parameters
        ----------
        moments : list of Moment
            From `moments`.
        score : Smooth
            The score, or for decisions the sigmoid that stands in for them.

        Returns
        -------
        Box, Likelihood or None
            None where nothing is asked.
        """
        name = type(self).__name__
        if self.procedure:
            raise InputError(f"{name} takes a series of fits, so it is not one model. Use Problem.solve().")
        raise InputError(f"{name} must define the method `condition`, which says what a solver has to meet.")

    def limits(self, moments: list[Moment]) -> Array:
        """Say how large a covariance it openly allows.

        Parameters
        ----------
        moments : list of Moment
            From `moments`.

        Returns
        -------
        ndarray
            An entry for each of their columns: 0 by default.
        """
        return np.zeros(sum(len(moment.names) for moment in moments))

    def needs_calibration(self, moments: list[Moment]) -> bool:
        """Say whether `condition` only stands in for `check`, even on a smooth score.

        Parameters
        ----------
        moments : list of Moment
            From `moments`.

        Returns
        -------
        bool
            False by default.
        """
        return False

    def region(self, observed: Observation, score: Smooth) -> Condition | None:
        """Say where the covariances should lie, for a calibration to move. By default this is `condition`.

        Parameters
        ----------
        observed : Observation
            Of the model from which the calibration begins.
        score : Smooth
            The stand-in.

        Returns
        -------
        Box, Likelihood or None
            A region with zero inside it.
        """
        return self.condition(observed.moments, score)

    def check(self, observed: Observation) -> Check:
        """Say whether the constraint holds. By default, that is whether its own condition does.

        Parameters
        ----------
        observed : Observation
            The model's scores.

        Returns
        -------
        Check
            The two sides of the constraint, and the verdict.
        """
        condition = self.condition(observed.moments, observed.score)  # type: ignore[arg-type]
        share = 0.0 if condition is None else 1 + condition.excess(observed.scores)
        return Check("share of the room used", share, 1.0, share <= 1, share >= observed.near)

    def room_used(self, check: Check) -> float:
        """Put a check on a scale that grows as the covariances do.

        Parameters
        ----------
        check : Check
            From `check`.

        Returns
        -------
        float
            0 where they vanish, and 1 at the bound.
        """
        return check.statistic / check.bound

    def highest_rate(self, lowest: Array) -> Array | None:
        """Say how far apart the groups' rates may be, if that is all that it asks.

        Parameters
        ----------
        lowest : ndarray
            Some values of the lowest group's rate.

        Returns
        -------
        ndarray or None
            The highest rate that is allowed beside each. None by default.
        """
        return None

    def price(self, multipliers: Array, check: Check | ConstraintResult) -> float:
        """Turn a condition's multipliers into the constraint's price.

        Parameters
        ----------
        multipliers : ndarray
            Of its condition.
        check : Check or ConstraintResult
            At the same point.

        Returns
        -------
        float
            The rise in the objective for each unit by which the bound is tightened.
        """
        return float(np.abs(multipliers).sum())

    def _arguments(self) -> list[Any]:
        return sorted(fields(self), key=lambda field: field.kw_only is True)

    def __repr__(self) -> str:
        shown = [
            each.name for each in self._arguments() if not each.kw_only or getattr(self, each.name) != each.default
        ]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
