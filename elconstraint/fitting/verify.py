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
from ..fairness.scores import PROBABILITY, Decision
from ..model import LinearModel
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from ..program.workspace import Workspace
from ..result import Evidence, Result
from ..result.record import Parts, Side, Unconstrained, fewest_shown
from . import findings
from .effects import Effects
from .evidence import RateTables, auc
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
        result = Result(
            self.blank, outcome.termination, False, solver, outcome.iterations, 0.0, outcome.message,
            np.nan, np.nan, [*map(_unchecked, self.applied)], list(notes), self.setting,
            trace=outcome.trace,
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
        result.constraints = priced(program, outcome, self.applied, result.constraints)
        result.notes += findings.model_notes(program, beta, result.loss)
        for text in filter(None, (findings.extreme_margins(program, applied, beta) for applied in self.applied)):
            result.notes.append(text)
            warnings.warn(text, FairnessWarning, stacklevel=4)
        collapse = findings.collapse_warnings(program, self.population, result.model, result.loss, self._rate_is_set)
        result.warnings = tuple(collapse)
        if result.warnings and self.fit_unconstrained:
            text = " ".join([*result.warnings, "Its summary compares it with the unconstrained model."])
            warnings.warn(text, FairnessWarning, stacklevel=4)
        result.gather_evidence = partial(replace(self, program=_afresh(program)).evidence, result.model)
        return result

    def evidence(self, model: LinearModel) -> Evidence:
        """What `model` does on these rows, beside the unconstrained one."""
        program, population, fewest = _afresh(self.program), self.population, fewest_shown(self.setting)
        tables, effects = RateTables(population, fewest), Effects(program.design, population, fewest)
        rates, area = {"fair": _rates(tables, program, model)}, self._auc(program, model)
        typical, unconstrained = _typical(effects, program, model), None
        found: list[str] = []
        if free := self.fit_unconstrained(model.beta) if self.fit_unconstrained else None:
            rates["unconstrained"], unconstrained = _rates(tables, program, free), self._unconstrained(program, free)
            unit = None if model.classes else program.target.unit
            found += findings.widened_gaps(rates["fair"], rates["unconstrained"], self.applied, unit)
            if model.classes:
                found += findings.decision_findings(rates["fair"], rates["unconstrained"], self._rate_is_set)
            found += effects.turned_round(model.beta[:-1], free.beta[:-1], program.target.unit)

        drivers, reference = [], free if self.fit_unconstrained else model
        constrained = {source for each in self.applied for moment in each.moments for source in moment.sources}
        rate = "selection_rate" if model.classes else "predicted"
        for gap in effects.clearest_gaps(rates.get("unconstrained", rates["fair"]), rate, constrained):
            difference = effects.difference(*gap)
            drivers.append(
                effects.drivers(gap, difference, model.beta[:-1], reference.beta[:-1] if reference else None)
            )
            if free:
                found += effects.leaning(drivers[-1], difference, model.beta[:-1], free.beta[:-1], program.target.unit)

        found += findings.group_findings(population, rates["fair"], fewest)
        found += findings.small_groups(population, self.applied)
        if model.classes and model.encoding.categorical:
            found += effects.separated_categories()
        table = pd.concat(rates, names=["model", None]).reset_index(level=0).reset_index(drop=True)
        return Evidence(table, found, area, unconstrained, tuple(drivers), typical)

    @property
    def _rate_is_set(self) -> bool:
        return self.setting.get("selection_rate") is not None

    def _auc(self, program: Program, model: LinearModel) -> float | None:
        return auc(self.population, program.scores(model.beta)) if model.classes else None

    def _unconstrained(self, program: Program, free: LinearModel) -> Unconstrained:
        loss, size = program.loss(free.beta), program.target.size
        penalty = replace(program, quadratic=program.design.roughness).penalty(free.beta)
        *theta, intercept = free.beta.tolist()
        coefficients = dict(zip(free.encoding.names, theta, strict=True))
        figures = float(loss / size), float((loss + penalty) / size), self._auc(program, free)
        return Unconstrained(coefficients, intercept, free.decision_threshold, *figures)


def _rates(tables: RateTables, program: Program, model: LinearModel) -> pd.DataFrame:
    if not model.classes:
        return tables.of(None, program.scores(model.beta))
    decisions = program.scores(model.beta).map(Decision(model.cut))
    rates = tables.of(decisions, program.scores(model.beta, PROBABILITY))
    return rates if model.loss == "logistic" else rates.assign(predicted=np.nan)


def _typical(effects: Effects, program: Program, model: LinearModel) -> dict[Side, Parts]:
    """A regression accepts nobody, so its typical row is that of all rows."""
    theta, margins = model.beta[:-1], program.scores(model.beta)
    cut = model.cut if model.classes else -np.inf
    typical: dict[Side, Parts] = {"positive": effects.typical(theta, margins, margins.map(np.greater, cut))}
    if model.classes:
        typical["negative"] = effects.typical(theta, margins, margins.map(np.less_equal, cut))
    return typical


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
