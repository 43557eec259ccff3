"""The evidence for a model: what it does on its training rows, beside the unconstrained one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks
from ..data.people import Population
from ..fairness.scores import PROBABILITY, Decision
from ..model import LinearModel
from ..program import Program
from ..program.applied import AppliedConstraint
from ..result import Evidence
from ..result.record import Parts, Side, Unconstrained, fewest_shown
from . import findings
from .effects import Effects
from .ranking import auc
from .rate_tables import RateTables


def gather(
    program: Program,
    population: Population,
    applied: Sequence[AppliedConstraint],
    setting: dict[str, Any],
    model: LinearModel,
    free: LinearModel | None,
) -> Evidence:
    """`free` is the unconstrained model: `model` itself where nothing was asked, and None where its fit failed."""
    fewest, theta, unit = fewest_shown(setting), model.beta[:-1], program.target.unit
    tables, effects = RateTables(population, fewest), Effects(program.design, population, fewest)
    rates, area = {"fair": _rates(tables, program, model)}, _auc(program, population, model)
    typical, outputs = _typical(effects, program, model), _outputs(program, model)
    found: list[str] = []
    unconstrained = change = None
    if free and free is not model:
        rates["unconstrained"] = _rates(tables, program, free)
        unconstrained = _unconstrained(program, population, free)
        found += findings.lost_ranking(area, unconstrained.auc)
        found += findings.widened_gaps(applied, outputs, _outputs(program, free), unit, bool(model.classes))
        if model.classes:
            found += findings.decision_findings(rates["fair"], rates["unconstrained"], setting)
        change = effects.change(theta, free.beta[:-1])
        found += effects.turned_round(change, unit)

    drivers, rate = [], "selection_rate" if model.classes else "predicted"
    constrained = {source for each in applied for moment in each.moments for source in moment.sources}
    for gap in effects.clearest_gaps(rates.get("unconstrained", rates["fair"]), rate, constrained):
        difference = effects.difference(*gap)
        drivers.append(effects.drivers(gap, difference, theta, free.beta[:-1] if free else None))
        if change:
            found += effects.leaning(drivers[-1], difference, change, unit)

    found += findings.group_findings(tables)
    found += findings.small_groups(population, applied)
    if model.classes and model.encoding.categorical:
        found += effects.separated_categories()
    table = pd.concat(rates, names=["model", None]).reset_index(level=0).reset_index(drop=True)
    return Evidence(table, found, area, unconstrained, tuple(drivers), typical)


def _outputs(program: Program, model: LinearModel) -> Blocks[Array]:
    """Each row's decision at the model's own cut, or its prediction in regression."""
    margins = program.scores(model.beta)
    return margins.map(Decision(model.cut)) if model.classes else margins


def _auc(program: Program, population: Population, model: LinearModel) -> float | None:
    return auc(population, program.scores(model.beta)) if model.classes else None


def _unconstrained(program: Program, population: Population, free: LinearModel) -> Unconstrained:
    loss, size = program.loss(free.beta), program.target.size
    penalty = replace(program, quadratic=program.design.roughness).penalty(free.beta)  # but for fairness penalties
    *theta, intercept = free.beta.tolist()
    coefficients = dict(zip(free.encoding.names, theta, strict=True))
    figures = float(loss / size), float((loss + penalty) / size), _auc(program, population, free)
    return Unconstrained(coefficients, intercept, free.decision_threshold, *figures)


def _rates(tables: RateTables, program: Program, model: LinearModel) -> pd.DataFrame:
    if not model.classes:
        return tables.of(None, program.scores(model.beta))
    rates = tables.of(_outputs(program, model), program.scores(model.beta, PROBABILITY))
    return rates if model.loss == "logistic" else rates.assign(predicted=np.nan)


def _typical(effects: Effects, program: Program, model: LinearModel) -> dict[Side, Parts]:
    """A regression accepts nobody, so its typical row is that of all rows."""
    theta, margins = model.beta[:-1], program.scores(model.beta)
    cut = model.cut if model.classes else -np.inf
    typical: dict[Side, Parts] = {"positive": effects.typical(theta, margins, margins.map(np.greater, cut))}
    if model.classes:
        typical["negative"] = effects.typical(theta, margins, margins.map(np.less_equal, cut))
    return typical
