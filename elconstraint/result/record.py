"""What every solver returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from ..base.atomic import replacing
from ..base.errors import SolveError
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..model import LinearModel
from ..program.outcome import Step


class Evidence(NamedTuple):
    rates: pd.DataFrame  # `rates.group_rates` for the models "fair" and "unconstrained"
    findings: list[str]


@dataclass(repr=False, eq=False)
class Result:
    """A fitted model and the evidence for it. `loss` and `objective` are per training row."""

    model: LinearModel
    termination: Termination
    feasible: bool  # recomputed from the coefficients
    solver: str
    iterations: int
    seconds: float
    message: str
    loss: float
    objective: float
    constraints: list[ConstraintResult]
    notes: list[str]
    setting: dict[str, Any]  # the data and the penalties, in words and counts
    gather_evidence: Callable[[], Evidence] | None = field(default=None)
    trace: tuple[Step, ...] = ()

    @property
    def ok(self) -> bool:
        return self.termination.is_solved and self.feasible

    @property
    def coef(self) -> pd.Series:
        return pd.Series(self.model.beta[:-1], index=self.model.encoding.names, name="coef")

    @property
    def intercept(self) -> float:
        return float(self.model.beta[-1])

    @property
    def classes(self) -> tuple[Any, Any] | None:
        """The negative label, then the positive one: the order of `predict_proba`'s columns."""
        return self.model.classes

    @cached_property
    def evidence(self) -> Evidence:
        """Worked out when first asked for, since it needs the unconstrained fit."""
        return self.gather_evidence() if self.gather_evidence else Evidence(pd.DataFrame(), [])

    def decision_function(self, X: Any) -> Any:
        return self.require_model().decision_function(X)

    def predict_proba(self, X: Any) -> Any:
        return self.require_model().predict_proba(X)

    def predict(self, X: Any) -> Any:
        return self.require_model().predict(X)

    def summary(self) -> str:
        from .summary import summarize

        return summarize(self)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        from .file import to_document

        return to_document(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        from .file import to_text

        self.require_model()
        with replacing(path) as scratch:
            scratch.write_text(to_text(self), encoding="utf-8")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        from ..report import result_page

        with replacing(path) as scratch:
            scratch.write_text(result_page(self), encoding="utf-8")

    def __repr__(self) -> str:
        return f"Result(ok={self.ok}, termination={self.termination!r}, solver={self.solver!r}, loss={self.loss:.6g})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the evidence and not the training rows behind it."""
        return self.__dict__ | {"evidence": self.evidence, "gather_evidence": None}

    def require_model(self) -> LinearModel:
        """The model, or a SolveError that says why there is none."""
        if not self.ok:
            raise SolveError(f"There is no model: the solve ended as {self.termination!r}. {self.message}".strip())
        return self.model
