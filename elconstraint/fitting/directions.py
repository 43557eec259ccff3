"""Where features are few, models whose decisions are accurate and nearly fair, found without derivatives.

Equal mean probabilities can then use up every feature and leave a model that selects nobody, though a cut through
one corner of the rows would be fair. The number of right decisions has no slope, so differential evolution looks
for that cut. Its finds are only candidates, which are checked like any other.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import differential_evolution
from scipy.special import expit

from ..base.blocks import Array, Blocks, weighted
from ..base.linalg import inverse_root
from ..constraints.conditions import Likelihood
from ..fairness.moments import Moment, gathered
from ..program.stand_in import StandIn
from .fitter import Fitter

MOST_COLUMNS, MOST_ROWS = 16, 30_000  # past these the search is slow, and the smooth fit has room enough
POPULATION, GENERATIONS = 48, 120
# Each attempt's range of cuts, in spreads away from the constant model's decision, and the accuracy that it charges for
# each whole room by which a constraint is missed. The next is made only if nothing met them.
ATTEMPTS = (((-0.5, 2.0), 0.05), ((-0.5, 0.5), 0.05), ((-3.0, 0.5), 0.5))


def fair_directions(fitter: Fitter, stand_ins: Sequence[StandIn], free: Array, cut: float) -> list[Array]:
    """Some β, the most promising first. `free` is the unconstrained one."""
    program = fitter.program
    design = program.design
    if (
        len(free) > MOST_COLUMNS + 1
        or design.rows > MOST_ROWS
        or not (design.matrix.in_memory and program.fit_intercept)
    ):
        return []
    X = design.explicit().toarray()
    means, spreads = X.mean(axis=0), X.std(axis=0)
    units = np.divide(np.where(free[:-1] < 0, -1, 1), spreads, out=np.zeros_like(spreads), where=spreads > 0)
    lower = np.full(len(units), -1.0)
    if program.bounds is not None:
        signs = np.isfinite(program.bounds).T @ [1, -1]
        units, lower = np.where(signs, signs * np.abs(units), units), np.where(signs, 0, lower)
    scaled, rows = (X - means) * units, gathered(program.target.rows)
    y = rows.columns[0]
    gains = weighted(y - np.exp(cut) * (1 - y), rows.mass) / program.target.size
    screens = [_screen(each) for each in stand_ins]

    def excess_and_gain(points: Array) -> tuple[Array, Array]:
        """A point is a direction, and then a cut that a selection rate overrules."""
        margins, cuts = scaled @ points[:-1], points[-1]
        if program.selection:
            cuts = np.quantile(margins, 1 - program.selection.rate, axis=0)
        decided = (margins > cuts).astype(float)
        return np.sum([(screen(decided) - 1).clip(min=0) for screen in screens], axis=0), gains @ decided

    side = 1 if program.constant[-1] <= cut else -1
    for cuts, penalty in ATTEMPTS:
        found = differential_evolution(
            # Rounded, so that the order in which rows are summed breaks no tie.
            lambda points, penalty=penalty: np.dot([penalty, -1], excess_and_gain(points)).round(9),
            [*((low, 1.0) for low in lower), sorted(side * each for each in cuts)],
            maxiter=GENERATIONS,
            popsize=-(-POPULATION // len(free)),
            tol=0,
            rng=0,
            callback=lambda intermediate_result: bool(fitter.out_of_time()),
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        if not excess_and_gain(found.population.T)[0].all():
            break
    betas, at_cut = [], expit(cut)
    for point in found.population[np.argsort(found.population_energies, kind="stable")]:
        margins = scaled @ point[:-1] - point[-1]
        # Any length gives the same decisions. One Newton step on the loss gives about the best probabilities.
        slope, curvature = (
            weighted(part, rows.mass) @ margins for part in (y - at_cut, at_cut * (1 - at_cut) * margins)
        )
        length = max(slope / max(curvature, 1e-300), 0.01)
        theta = length * point[:-1] * units
        betas.append(np.append(theta, cut - length * point[-1] - means @ theta))
    return betas


def _screen(stand_in: StandIn) -> Callable[[Array], Array]:
    """The share of a constraint's room that each column of decisions uses. For T, Wald's statistic is quicker."""
    applied, region = stand_in.applied, stand_in.region

    def exact(decided: Array) -> Array:
        lengths = np.cumsum(region.moments[0].rows.collect(lambda rows: rows.columns.shape[1]))[:-1]
        observed = (applied.observe_scores(Blocks(np.split(each, lengths))) for each in decided.T)
        return np.array([applied.constraint.room_used(applied.constraint.check(each)) for each in observed])

    if not isinstance(region, Likelihood):
        return exact
    statistics = [_wald_statistic(moment) for moment in region.moments]
    return lambda decided: np.sqrt(sum(each(decided) for each in statistics) / region.bound)


def _wald_statistic(moment: Moment) -> Callable[[Array], Array]:
    """Of each column of decisions, with the correlations that hold where they do not depend on the groups.

    Each sum takes the lesser of its variance there and its own. Like T, that rejects a small group with none selected.
    """
    rows, whiten = gathered(moment.rows), inverse_root(moment.scatter * moment.size).T
    columns = weighted(rows.columns, rows.counts)
    squares, mass = columns * rows.columns, weighted(np.ones(columns.shape[1]), rows.mass)
    lines, totals = np.vstack([mass / moment.size, columns, squares]), squares.sum(axis=1, keepdims=True)

    def statistic(decided: Array) -> Array:
        (rate,), sums, selected = np.split(lines @ decided, [1, 1 + len(columns)])
        variances = np.minimum(rate * (1 - rate), rate**2 + (1 - 2 * rate) * selected / totals)
        return ((whiten @ (sums / np.sqrt(variances.clip(min=1e-12)))) ** 2).sum(axis=0)

    return statistic
