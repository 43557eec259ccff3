"""What a reader of a fit must be told in plain words."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks, weighted
from ..base.errors import listing
from ..checks import Observation
from ..data.people import People, Population
from ..fairness.bases import Indicators
from ..fairness.criteria import RATES
from ..fairness.moments import column_spreads, covariances, group_rows
from ..fairness.rates import PROXY_ASSUMPTIONS, SMALL_GROUP
from ..fairness.scores import MARGIN
from ..model import LinearModel
from ..program import Program
from ..program.applied import AppliedConstraint
from ..result.summary import known_groups
from .ranking import auc
from .rate_tables import RateTables
from .verdict import SEPARABLE

FEW = 0.05  # a share of the rows; when fewer get a decision, nearly everyone gets the other
HARDLY_ANY = 0.01
CHANCE_AUC = 0.6  # below this a model has little ranking left
GLANCE = 500  # rows of each class, whose AUC is within 0.07 of the whole's: four standard errors
NOTICEABLE = 0.01  # a gap in rates
WIDER = 0.001  # the least change that the summary's three decimals show
EXTREME = 15  # a margin, in its units: a probability within 3e-7 of certainty
COMPARED_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")


def collapse_warnings(
    program: Program, population: Population, model: LinearModel, mean_loss: float, setting: dict[str, Any]
) -> Iterator[str]:
    """Why a model is of little use. Every solve asks, so this reads only the margins at hand."""
    if not model.classes:
        if (explained := 1 - mean_loss / program.target.unit**2) < 0.02:
            yield f"The model has nearly no ranking: it explains {max(explained, 0):.1%} of the variance."
        return

    def sums(people: People, z: Array, cut: float) -> Array:
        return np.array([weighted(each, people.mass).sum() for each in (z > cut, np.asarray(people.y))])

    margins = program.scores(model.beta)
    selected, positive = population.people.sum(sums, margins, model.cut) / population.size
    decided, observed = (selected, positive) if selected < 0.5 else (1 - selected, 1 - positive)
    # Selecting 4% is no collapse where 4% have the outcome.
    if setting.get("selection_rate") is None and (decided < HARDLY_ANY or decided < min(FEW, observed / 2)):
        yield f"The model gives nearly everyone one decision: it selects {selected:.1%}."
    if auc(population, margins, GLANCE) < CHANCE_AUC + 0.07 and (area := auc(population, margins)) < CHANCE_AUC:
        yield f"The model has nearly no ranking: its AUC is {area:.3f}."


def group_findings(tables: RateTables) -> Iterator[str]:
    """Whose rates are not what they seem."""
    for column in tables.population.columns:
        if column.missing:
            yield (
                f"The group in {column.name!r} is unknown in {column.missing:,} row{'s' * (column.missing > 1)}. "
                "Such rows train the model, and take no part in that column's constraint."
            )
        if column.is_proxy:
            yield f"The rates by {column.name!r} are estimated from probabilities. {PROXY_ASSUMPTIONS['regression']}"
    if tables.labels["rows"].between(0, tables.fewest, inclusive="neither").any():
        apart = " So that subtraction cannot recover them, those rows count in no other rate." * bool(tables.hidden)
        yield f"The rates of groups of under {tables.fewest} rows are withheld, for privacy.{apart}"


def small_groups(population: Population, applied: Sequence[AppliedConstraint]) -> Iterator[str]:
    """The groups that a constraint left out, and those that it compared on too few rows."""
    left_out = {name: rows for each in applied for moment in each.moments for name, rows in moment.left_out.items()}
    small: dict[str, float] = {}
    for each in applied:
        grouped = [b for b in each.constraint.bases(population) if type(b) is Indicators]  # and so no proxy
        for basis, moment in product(grouped, each.moments):
            among = "" if moment.label is None else f" | y={moment.label}"
            counts = population.people.sum(group_rows, basis, moment.label)
            sizes = zip(basis.groups, counts, basis.unknown, strict=True)
            small |= {group + among: rows for group, rows, unknown in sizes if 0 < rows < SMALL_GROUP and not unknown}
    for words, groups in {
        "Left out of the constraint, with too few rows to compare": left_out,
        "Too small for the chi-squared limit, so the test says nothing of their treatment": {
            name: rows for name, rows in small.items() if name not in left_out
        },
    }.items():
        if named := [f"{name} ({rows:.0f} row{'s' * int(rows != 1)})" for name, rows in groups.items() if rows]:
            yield f"{words}: {', '.join(named)}."


def lost_ranking(area: float | None, free: float | None) -> Iterator[str]:
    if area is not None and free is not None and area - 0.5 < (free - 0.5) / 2 and free - area > NOTICEABLE:
        yield f"The constraint costs most of the ranking: the AUC falls from {free:.3f} to {area:.3f}."


def widened_gaps(
    applied: Sequence[AppliedConstraint], fair: Blocks[Array], free: Blocks[Array], unit: float, classifies: bool
) -> Iterator[str]:
    """Gaps that a constraint names, and that were narrower without it, from each row's decision or prediction."""
    words = {RATES[rate].label: RATES[rate].words if classifies else "mean prediction" for rate in COMPARED_RATES}
    widened = {}
    for moment in (moment for each in applied for moment in each.moments):
        for new, old in zip(moment.group_means(fair), moment.group_means(free), strict=True):
            after, before = (np.ptp(each.means) if len(each.means) else 0 for each in (new, old))
            if after > before + WIDER * unit:
                columns = " and ".join(column.name for column in new.basis.columns)
                widened[f"the {words[moment.label]} by {columns} spans"] = after, before
        continuous = {basis.columns[0].name for basis in moment.bases if not isinstance(basis, Indicators)}
        if continuous:
            sizes = (np.abs(covariances([moment], each)) for each in (fair, free))
            for name, after, before, spread in zip(moment.sources, *sizes, column_spreads([moment]), strict=True):
                if name in continuous and after > before + WIDER * unit * spread:
                    widened[f"the {words[moment.label]} has a covariance with {name} of"] = after, before
    for what, (after, before) in widened.items():
        yield f"The constraint widens the gap that it names: {what} {after:.3g}, against {before:.3g} without it."


def decision_findings(fair: pd.DataFrame, free: pd.DataFrame, setting: dict[str, Any]) -> Iterator[str]:
    """From two tables of `RateTables`."""
    selected, before = fair["selection_rate"].iloc[0], free["selection_rate"].iloc[0]
    if min(selected, 1 - selected) <= FEW and setting.get("selection_rate") is None:
        advice = " Choose how many to select with selection_rate=." * bool(min(before, 1 - before) <= FEW)
        yield f"The model selects {selected:.1%} of the rows, against {before:.1%} without the constraint.{advice}"
    for column, groups in known_groups(fair[fair["rows"] >= SMALL_GROUP]):
        for rate in COMPARED_RATES:
            old, new = free[rate].to_numpy(), fair[rate].to_numpy()
            swings = [(min(old[a] - old[b], new[b] - new[a]), a, b) for a, b in permutations(groups.index, 2)]
            swings = [each for each in swings if each[0] >= NOTICEABLE and np.isfinite(old[each[1]] + old[each[2]])]
            if swings:
                _, a, b = max(swings)
                yield (
                    f"The constraint reverses a disparity in the {RATES[rate].words}: {column} {fair['group'][a]} "
                    f"minus {fair['group'][b]} goes from {old[a] - old[b]:+.3f} to {new[a] - new[b]:+.3f}."
                )


def extreme_margins(program: Program, applied: AppliedConstraint, beta: Array) -> str | None:
    """A margin's covariance can be zeroed by a few rows, without changing any decision."""
    # A level near 0 allows a large covariance openly.
    if applied.score != MARGIN or applied.constraint.procedure or getattr(applied.constraint, "alpha", 1) < 1e-4:
        return None
    target, margins = program.target, program.scores(beta)
    centre, reach = (0 if target.loss.classifies else target.mean), EXTREME * target.unit
    rows = margins.sum(lambda z: np.count_nonzero(np.abs(z - centre) > reach))
    if not 0 < rows < 0.05 * program.design.rows:
        return None
    clipped = margins.map(lambda z: z.clip(centre - reach, centre + reach))
    observed = Observation(applied.moments, applied.score, clipped, target.unit)
    checked = observed.report(repr(applied.constraint), applied.constraint.check(observed))
    spreads = column_spreads(applied.moments)
    allowed = applied.constraint.limits(applied.moments)
    sizeable = np.abs(checked.covariance) > allowed + 0.1 * spreads * target.unit
    if checked.feasible or checked.p_value > 1e-3 or not sizeable.any():
        return None
    beyond = margins.map(lambda z, inside: np.sign(z - inside)[None], clipped)
    shares = program.design.matrix.sum(lambda matrix, signs: matrix.left_times(signs), beyond)[0, :-1] * beta[:-1]
    names = [program.design.encoding.names[j] for j in np.argsort(-shares) if shares[j] >= 0.1 * shares.max()]
    return (
        f"{checked.name} holds only because {rows:,} rows have extreme margins, through {listing(names)}. "
        "The decisions may be as unequal as before. Leave out the score, to constrain the decisions."
    )


def model_notes(program: Program, beta: Array, mean_loss: float) -> Iterator[str]:
    if not beta[:-1].any():
        yield "The model is constant: it ignores every feature."
    if program.target.loss.name == "logistic" and not program.ridge.any() and mean_loss < 1e-6:
        yield SEPARABLE
