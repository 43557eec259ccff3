"""Where features are few, directions whose decisions are accurate and nearly fair, found without derivatives.

Equal mean probabilities can then use up every feature and leave a model that selects nobody, though a cut through
one corner of the rows would be fair. The number of right decisions has no slope, so differential evolution looks
for that cut. It screens by Pearson's statistic, and its finds are only candidates, which are checked exactly.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import differential_evolution

from ..base.blocks import Array, weighted
from ..base.linalg import inverse_root
from ..constraints.conditions import Box, Condition
from ..fairness.moments import gathered
from .fitter import Fitter

MOST_COLUMNS, MOST_ROWS = 16, 50_000  # past these the search is slow, and the smooth fit has room enough
POPULATION, GENERATIONS = 48, 120
PENALTY = 0.05  # in accuracy, for each whole room by which a region is missed


def fair_directions(fitter: Fitter, regions: Sequence[Condition], free: Array, cut: float) -> list[Array]:
    """Some β, as long as the unconstrained `free`, whose lines to the constant model hold good decisions."""
    program = fitter.program
    design = program.design
    if not (len(free) <= MOST_COLUMNS + 1 and design.rows <= MOST_ROWS and design.matrix.in_memory):
        return []
    X = design.explicit().toarray()
    means, spreads = X.mean(axis=0), X.std(axis=0)
    units = np.divide(np.sign(free[:-1]), spreads, out=np.zeros_like(spreads), where=spreads > 0)
    scaled, rows = ((X - means) * units).astype(np.float32), gathered(program.target.rows)
    y = rows.columns[0]
    gains = weighted(y - np.exp(cut) * (1 - y), rows.mass) / program.target.size
    screens = [_Screen(region) for region in regions]
    # The last coordinate is the cut, which lies on the far side of the mean from the constant model's decision.
    side = 1 if program.constant[-1] <= cut else -1
    lower, upper = np.full((2, len(units)), [[-1.0], [1.0]])
    if program.bounds is not None:  # `units` has the sign of `free`, which obeys them
        lower[np.isfinite(program.bounds).any(axis=0)] = 0

    def cost(points: Array) -> Array:
        decided = (scaled @ points[:-1].astype(np.float32) > side * points[-1].astype(np.float32)).astype(np.float32)
        excess = sum((screen(decided) - 1).clip(min=0) for screen in screens)
        return PENALTY * excess - gains.astype(np.float32) @ decided

    found = differential_evolution(
        cost,
        [*zip(lower, upper, strict=True), (0.0, 2.0)],
        maxiter=GENERATIONS,
        popsize=-(-POPULATION // len(free)),
        tol=0,
        rng=0,
        callback=lambda intermediate_result: bool(fitter.out_of_time()),
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    length, level, betas = 2 * np.linalg.norm(free[:-1] * spreads), program.constant[-1], []
    for point in found.population[np.argsort(found.population_energies, kind="stable")]:
        theta = point[:-1] * units * length / max(np.linalg.norm(point[:-1]), 1e-300)
        betas.append(np.append(theta, (level - means @ theta) * program.fit_intercept))
    return betas


class _Screen:
    """About how much of a region's room some decisions use, for many models at once."""

    def __init__(self, region: Condition) -> None:
        self.region, self.parts = region, []
        for moment in region.moments:
            rows = gathered(moment.rows)
            columns = np.vstack(
                [weighted(rows.columns, rows.counts), weighted(np.ones(rows.columns.shape[1]), rows.mass)]
            )
            whiten = inverse_root(moment.scatter / moment.size).T
            self.parts.append((np.asarray(columns / moment.size, np.float32), whiten))

    def __call__(self, decided: Array) -> Array:
        sums = [columns @ decided for columns, _ in self.parts]
        if isinstance(self.region, Box):
            found, lower, upper = (
                np.vstack([s[:-1] for s in sums]),
                self.region.lower[:, None],
                self.region.upper[:, None],
            )
            return (np.abs(2 * found - lower - upper) / (upper - lower)).max(axis=0)
        statistic = sum(
            ((whiten @ each[:-1]) ** 2).sum(axis=0) / (each[-1] * (1 - each[-1])).clip(min=1e-6)
            for each, (_, whiten) in zip(sums, self.parts, strict=True)
        )
        return np.sqrt(statistic / self.region.bound)
