"""From a solver's claim to a Result, by way of the coefficients alone."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array
from ..base.errors import FairnessWarning
from ..checks import ConstraintResult
from ..data.people import Population
from ..fairness.scores import MARGIN, PROBABILITY, Decision
from ..model import LinearModel, margin_cut
from ..program import Outcome, Program
from ..program.workspace import Workspace
from ..result import Evidence, Result
from .applied import AppliedConstraint
from .evidence import rate_table
from .findings import decision_findings, extreme_margins, model_notes, small_groups
from .verdict import Proof, verdict


@dataclass(frozen=True)
class Verifier:
    program: Program
    population: Population
    applied: Sequence[AppliedConstraint]
    blank: LinearModel  # with no coefficients yet
    setting: dict[str, Any]
    fit_unconstrained: Callable[[Array], LinearModel | None] | None  # from a start; None where nothing was asked

    def result(
        self,
        outcome: Outcome,
        solver: str,
        *,
        proof: Proof = Proof.NONE,
        checked: Sequence[tuple[AppliedConstraint, ConstraintResult]] = (),
        notes: Sequence[str] = (),
    ) -> Result:
        """`checked` holds the constraints that a procedure has already verified in its own way."""
        program, beta = self.program, outcome.beta
        result = Result(
            self.blank, outcome.termination, False, solver, outcome.iterations, 0.0, outcome.message,
            np.nan, np.nan, [], list(notes), self.setting, trace=outcome.trace,
        )  # fmt: skip
        if beta is None:
            return result
        result.model = replace(self.blank, beta=beta)
        known = {id(applied): check for applied, check in checked}
        with np.errstate(all="ignore"):
            result.constraints = [known.get(id(applied)) or applied.check(program, beta) for applied in self.applied]
            result.loss = program.loss(beta) / program.target.size
        result.objective = result.loss + program.penalty(beta) / program.target.size
        result.feasible = all(constraint.feasible for constraint in result.constraints)
        result.termination, result.message = verdict(outcome, result.constraints, proof)
        if not result.ok:
            return result
        result.notes += model_notes(program, beta, result.loss)
        for text in filter(None, (extreme_margins(program, applied, beta) for applied in self.applied)):
            result.notes.append(text)
            warnings.warn(text, FairnessWarning, stacklevel=3)
        result.gather_evidence = partial(replace(self, program=_afresh(program)).evidence, result.model)
        return result

    def evidence(self, model: LinearModel) -> Evidence:
        program = _afresh(self.program)
        tables = {"fair": self._rates(program, model)}
        if self.fit_unconstrained and (free := self.fit_unconstrained(model.beta)):
            tables["unconstrained"] = self._rates(program, free)
        findings = list(small_groups(self.population, self.applied))
        if self.blank.classes:
            findings += decision_findings(tables["fair"], tables.get("unconstrained"))
        rates = pd.concat(tables, names=["model", None]).reset_index(level=0).reset_index(drop=True)
        return Evidence(rates, findings)

    def _rates(self, program: Program, model: LinearModel) -> pd.DataFrame:
        beta = model.beta
        loss, decision = program.target.loss, Decision(margin_cut(model.decision_threshold))
        predicted = program.scores(beta, PROBABILITY if loss.classifies else MARGIN)
        rates = rate_table(self.population, program.scores(beta, decision) if loss.classifies else None, predicted)
        if loss.classifies and loss.name != "logistic":
            rates["predicted"] = np.nan
        return rates


def _afresh(program: Program) -> Program:
    """Without the vectors that a solve left in its workspaces, which a Result should not keep alive."""
    return replace(program, work=Workspace(program.design.matrix))
