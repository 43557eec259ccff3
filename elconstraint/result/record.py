"""The fields of a Result and of its evidence. The summary, the file and the explanations are all made from these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from msgspec import Meta

from ..base.errors import SolveError
from ..base.forks import cached_property
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..fairness.rates import FEWEST_SHOWN
from ..model import LinearModel
from ..program.outcome import Step

LARGEST = 1e150  # the product of two such numbers is still finite
Finite = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Parts = dict[str, Finite]  # of a margin, by input column
Side = Literal["negative", "positive"]

DECISION_RATES = ["accuracy", "selection_rate", "true_positive_rate", "false_positive_rate"]
RATE_COLUMNS = ["model", "column", "group", "rows", *DECISION_RATES, "predicted", "observed"]


@dataclass(frozen=True)
class Unconstrained:
    """The model that the same rows give with no fairness constraint or penalty."""

    coefficients: Parts  # by encoded column
    intercept: Finite
    decision_threshold: float
    loss: float
    objective: float
    auc: float | None


@dataclass(frozen=True)
class Drivers:
    """Each input column's part of the mean margin of the group `favoured`, less that of the group `other`."""

    column: str  # the sensitive one
    favoured: str
    other: str
    fair: Parts
    unconstrained: Parts | None

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame({"fair": self.fair, "unconstrained": self.unconstrained or np.nan})
        return table.rename_axis(index="column", columns=f"{self.column}: {self.favoured} minus {self.other}")


class Evidence(NamedTuple):
    """What a model does on its training rows.

    Attributes
    ----------
    rates : DataFrame
        A row for everyone and one for each group, under the models "fair" and "unconstrained".
    findings : list of str
        What a reader must be told, in plain words.
    auc : float or None
        The area under the ROC curve.
    unconstrained : Unconstrained or None
        The coefficients, loss, objective and AUC with no constraint.
    drivers : tuple of Drivers
        The clearest gap in each sensitive column, taken apart by input column.
    typical : dict or None
        Each input column's part of the margin in a typical row of either decision.
    """

    rates: pd.DataFrame
    findings: list[str]
    auc: float | None = None
    unconstrained: Unconstrained | None = None
    drivers: tuple[Drivers, ...] = ()
    typical: dict[Side, Parts] | None = None


def rate_frame(rows: list[Any]) -> pd.DataFrame:
    """`Evidence.rates`, with the same columns however few the rows."""
    return pd.DataFrame(rows, columns=RATE_COLUMNS).astype(dict.fromkeys(RATE_COLUMNS[3:], float))


@dataclass(repr=False, eq=False)
class Record:
    """The fields that `Result` documents."""

    model: LinearModel
    termination: Termination
    feasible: bool
    solver: str
    iterations: int
    seconds: float
    message: str
    loss: float
    objective: float
    constraints: list[ConstraintResult]
    notes: list[str]
    setting: dict[str, Any]
    gather_evidence: Callable[[], Evidence] | None = None
    trace: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    _lends: tuple[Any, Any] | None = None  # its labels, and a Newton state for a solve on them that starts from it

    @property
    def ok(self) -> bool:
        """Whether the solver finished and every constraint holds. Otherwise there is no model to use."""
        return self.termination.is_solved and self.feasible

    @property
    def coef(self) -> pd.Series:
        """The coefficients by name, in the units of each feature."""
        return pd.Series(self.model.beta[:-1], index=self.model.encoding.names, name="coef")

    @property
    def intercept(self) -> float:
        """The margin where every encoded column is 0."""
        return float(self.model.beta[-1])

    @property
    def classes(self) -> tuple[Any, Any] | None:
        """The negative label, then the positive one: the order of `predict_proba`'s columns. None in regression."""
        return self.model.classes

    @cached_property
    def evidence(self) -> Evidence:
        """What the model does on its training rows. It costs the unconstrained fit, when first asked for."""
        return self.gather_evidence() if self.gather_evidence else Evidence(rate_frame([]), [])

    def require_model(self) -> LinearModel:
        """Return the model, or raise a SolveError that says why there is none."""
        if not self.ok:
            raise SolveError(f"There is no model: the solve ended as {self.termination!r}. {self.message}".strip())
        return self.model


def fewest_shown(setting: dict[str, Any]) -> int:
    """The least number of rows that a figure may tell of."""
    return setting.get("min_rows", FEWEST_SHOWN)
