"""What a reader of a fit must be told in plain words."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

import numpy as np
import pandas as pd

from ..base.blocks import Array, weighted
from ..base.errors import listing
from ..checks import Observation
from ..constraints import CovarianceThreshold
from ..data.people import People, Population
from ..fairness.moments import Indicators, column_spreads, row_weights
from ..fairness.rates import SMALL_GROUP
from ..fairness.scores import MARGIN
from ..program import Program
from .applied import AppliedConstraint
from .verdict import SEPARABLE

NEARLY_ALL = 0.95
NOTICEABLE = 0.01  # a gap in rates
EXTREME = 15  # a margin, in its units: a probability within 3e-7 of certainty
RATE_NAMES = {
    "selection_rate": "selection rate",
    "true_positive_rate": "true-positive rate",
    "false_positive_rate": "false-positive rate",
}


def small_groups(population: Population, applied: Sequence[AppliedConstraint]) -> Iterator[str]:
    def count(people: People, basis: Indicators, label: int | None) -> Array:
        codes = basis.codes(people)
        counted = weighted(np.ones(len(codes)), row_weights(people, label)) > 0
        return np.bincount(codes, weighted(counted, people.counts), len(basis.groups))

    small: dict[str, None] = {}
    for constraint, moments, _ in applied:
        grouped = [basis for basis in constraint.bases(population) if isinstance(basis, Indicators)]
        for basis, moment in product(grouped, moments):
            among = "" if moment.label is None else f" {('negative', 'positive')[moment.label]}"
            sizes = zip(basis.groups, population.people.sum(count, basis, moment.label), strict=True)
            small |= {f"{group} ({rows:.0f}{among} rows)": None for group, rows in sizes if rows < SMALL_GROUP}
    if small:
        yield f"Too small for the χ² limit, so the test says nothing of their treatment: {', '.join(small)}."


def decision_findings(fair: pd.DataFrame, free: pd.DataFrame | None) -> Iterator[str]:
    """From the tables of `evidence.rate_table`."""
    selected = fair["selection_rate"].iloc[0]
    if max(selected, 1 - selected) >= NEARLY_ALL:
        before = "" if free is None else f", against {free['selection_rate'].iloc[0]:.1%} without the constraint"
        yield f"The model gives nearly everyone one decision: it selects {selected:.1%}{before}."
    if free is None:
        return
    for column, groups in fair[fair["rows"] >= SMALL_GROUP].groupby("column", sort=False):
        for rate, words in RATE_NAMES.items():
            old, new = free[rate].to_numpy(), fair[rate].to_numpy()
            swings = [(min(old[a] - old[b], new[b] - new[a]), a, b) for a, b in permutations(groups.index, 2)]
            swings = [each for each in swings if each[0] >= NOTICEABLE and np.isfinite(old[each[1]] + old[each[2]])]
            if swings:
                _, a, b = max(swings)
                yield (
                    f"The constraint reverses a disparity in the {words}: {column} {fair['group'][a]} minus "
                    f"{fair['group'][b]} goes from {old[a] - old[b]:+.3f} to {new[a] - new[b]:+.3f}."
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
    allowed = applied.constraint.limits(applied.moments) if isinstance(applied.constraint, CovarianceThreshold) else 0
    sizeable = np.abs(checked.covariance) > allowed + 0.1 * spreads * target.unit
    if checked.feasible or checked.p_value > 1e-3 or not sizeable.any():
        return None
    beyond = margins.map(lambda z, inside: np.sign(z - inside)[None], clipped)
    shares = program.design.matrix.sum(lambda matrix, signs: matrix.left_times(signs), beyond)[0, :-1] * beta[:-1]
    names = [program.design.encoding.names[j] for j in np.argsort(-shares) if shares[j] >= 0.1 * shares.max()]
    return (
        f"{checked.name} holds only because {rows:,} rows have extreme margins, through {listing(names)}. "
        "The decisions may be as unequal as before. Use score='probability'."
    )


def model_notes(program: Program, beta: Array, mean_loss: float) -> Iterator[str]:
    if not beta[:-1].any():
        yield "The model is constant: it ignores every feature."
    if program.target.loss.name == "logistic" and not program.ridge.any() and mean_loss < 1e-6:
        yield SEPARABLE
