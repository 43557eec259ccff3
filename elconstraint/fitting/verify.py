"""From a solver's claim to a Result, by way of the coefficients alone."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import FairnessWarning
from ..checks import ConstraintResult
from ..data.people import Population
from ..fairness.bases import Indicators
from ..fairness.moments import FEWEST_COMPARED, TINY_TABLE, group_rows
from ..model import LinearModel
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from ..program.workspace import Workspace
from ..result import Evidence, Result
from . import findings
from .evidence import gather
from .prices import priced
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
        outcome = outcome._replace(message=str(outcome.message or ""))  # a user's solver may give anything
        result = Result(
            self.blank, outcome.termination, False, solver, outcome.iterations or 0, 0.0, outcome.message,
            np.nan, np.nan, [*map(_unchecked, self.applied)], list(notes), self.setting,
            trace=outcome.trace,
        )  # fmt: skip
        if beta is None:
            return result
        result.model = replace(self.blank, beta=beta)
        known = {id(applied): check for applied, check in checked}
        with np.errstate(all="ignore"):
            result.constraints = [known.get(id(applied)) or applied.report(program, beta) for applied in self.applied]
            result.loss = program.loss(beta) / program.target.size
        result.objective = result.loss + program.penalty(beta) / program.target.size
        is_monotone = program.is_within_bounds(beta)
        result.feasible = is_monotone and all(constraint.feasible for constraint in result.constraints)
        result.termination, result.message = verdict(outcome, result.constraints, proof, is_monotone)
        if not result.ok:
            return result
        result.constraints = priced(program, outcome, self.applied, result.constraints)
        result.constraints = [*map(self._discreet, self.applied, result.constraints)]
        result.notes += findings.model_notes(program, beta, result.loss)
        for text in filter(None, (findings.extreme_margins(program, applied, beta) for applied in self.applied)):
            result.notes.append(text)
            warnings.warn(text, FairnessWarning, stacklevel=4)
        collapse = findings.collapse_warnings(program, self.population, result.model, result.loss, self.setting)
        result.warnings = tuple(collapse)
        if result.warnings and self.fit_unconstrained:
            text = " ".join([*result.warnings, "Its summary compares it with the unconstrained model."])
            warnings.warn(text, FairnessWarning, stacklevel=4)
        result.gather_evidence = partial(replace(self, program=_afresh(program)).evidence, result.model)
        return result

    def _discreet(self, applied: AppliedConstraint, checked: ConstraintResult) -> ConstraintResult:
        """A tiny group's covariance is its mean score, and the covariances of its column add up to zero."""
        fewest = self.setting["min_rows"]
        if fewest <= FEWEST_COMPARED and self.population.rows > TINY_TABLE:  # such groups were left out
            return checked
        withheld = set()
        for moment in applied.moments:
            for basis in (basis for basis in moment.bases if isinstance(basis, Indicators)):
                rows = moment.people.sum(group_rows, basis, moment.label)[basis.compared]
                withheld |= {basis.columns[0].name} if ((rows > 0) & (rows < fewest)).any() else set()
        blank = [np.nan if source in withheld else 1 for moment in applied.moments for source in moment.sources]
        return replace(checked, covariance=checked.covariance * blank, multiplier=checked.multiplier * blank)

    def evidence(self, model: LinearModel) -> Evidence:
        """What `model` does on these rows, beside the unconstrained one."""
        free = self.fit_unconstrained(model.beta) if self.fit_unconstrained else model
        return gather(_afresh(self.program), self.population, self.applied, self.setting, model, free)


def _unchecked(applied: AppliedConstraint) -> ConstraintResult:
    """How a constraint stands where the solver gave no point."""
    columns = [name for moment in applied.moments for name in moment.names]
    df, unknown = sum(len(moment.independent) for moment in applied.moments), np.full(len(columns), np.nan)
    return ConstraintResult(
        repr(applied.constraint), "", np.nan, np.nan, False, False, df, np.nan, columns, unknown, unknown.copy()
    )


def _afresh(program: Program) -> Program:
    """Without the vectors that a solve left in its workspaces, which a Result should not keep alive."""
    return replace(program, work=Workspace(program.design.matrix))
