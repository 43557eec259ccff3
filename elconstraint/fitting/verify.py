"""From a solver's claim to a Result, by way of the coefficients alone."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array
from ..base.errors import FairnessWarning
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..data.people import Population
from ..fairness.scores import MARGIN, PROBABILITY, Decision
from ..model import LinearModel, margin_cut
from ..program import Program
from ..program.workspace import Workspace
from ..result import Evidence, Result
from ..solvers import Outcome, Request
from .evidence import rate_table
from .findings import decision_findings, extreme_margins, model_notes, small_groups
from .fitter import AppliedConstraint, Fitter


@dataclass(frozen=True)
class Verifier:
    program: Program
    population: Population
    applied: Sequence[AppliedConstraint]
    blank: LinearModel  # with no coefficients yet
    setting: dict[str, Any]

    def result(
        self,
        outcome: Outcome,
        solver: str,
        *,
        convex: bool = False,
        checked: Sequence[tuple[AppliedConstraint, ConstraintResult]] = (),
        notes: Sequence[str] = (),
    ) -> Result:
        """`checked` holds the constraints that a procedure has already verified in its own way."""
        program, beta = self.program, outcome.beta
        result = Result(
            self.blank, outcome.termination, False, solver, outcome.iterations, 0.0, outcome.message,
            np.nan, np.nan, [], list(notes), self.setting,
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
        if result.termination.is_solved and not result.feasible:
            broken = next(constraint for constraint in result.constraints if not constraint.feasible)
            result.termination = Termination.FAILED
            result.message = f"The solver reports success, but {broken.name} does not hold. {outcome.message}"
        if not result.ok:
            return result
        if result.termination == Termination.LOCALLY_OPTIMAL and convex:
            result.termination = Termination.OPTIMAL
        result.notes += model_notes(program, beta, result.loss)
        for text in filter(None, (extreme_margins(program, applied, beta) for applied in self.applied)):
            result.notes.append(text)
            warnings.warn(text, FairnessWarning, stacklevel=3)
        result.gather_evidence = partial(replace(self, program=_afresh(program)).evidence, beta)
        return result

    def evidence(self, beta: Array) -> Evidence:
        program = _afresh(self.program)
        tables = {"fair": self._rates(program, beta)}
        if self.applied or program.quadratic is not None:
            free = Fitter(replace(program, quadratic=None), "auto", Request()).fit([], beta)
            if free.beta is not None and free.termination.is_solved:
                tables["unconstrained"] = self._rates(program, free.beta)
        findings = list(small_groups(self.population, self.applied))
        if self.blank.classes:
            findings += decision_findings(tables["fair"], tables.get("unconstrained"))
        rates = pd.concat(tables, names=["model", None]).reset_index(level=0).reset_index(drop=True)
        return Evidence(rates, findings)

    def _rates(self, program: Program, beta: Array) -> pd.DataFrame:
        loss, decision = program.target.loss, Decision(margin_cut(self.blank.decision_threshold))
        predicted = program.scores(beta, PROBABILITY if loss.classifies else MARGIN)
        rates = rate_table(self.population, program.scores(beta, decision) if loss.classifies else None, predicted)
        if loss.classifies and loss.name != "logistic":
            rates["predicted"] = np.nan
        return rates


def _afresh(program: Program) -> Program:
    """Without the vectors that a solve left in its workspaces, which a Result should not keep alive."""
    return replace(program, work=Workspace(program.design.matrix))
