"""What a reader of a fit must be told in plain words."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

import numpy as np
import pandas as pd

from .blocks import Array, weighted
from .checks import check
from .conditions import column_spreads
from .constraints import CovarianceThreshold
from .data.people import People, Population
from .errors import listing
from .moments import Indicators, row_weights
from .procedures.fitter import SEPARABLE, Tied
from .program import Program
from .scores import MARGIN

SMALL_GROUP = 30  # below this the χ² limit is not to be trusted
NEARLY_ALL = 0.95
NOTICEABLE = 0.01  # a gap in rates
EXTREME = 15  # a margin, in its units: a probability within 3e-7 of certainty
RATE_NAMES = {
    "selection_rate": "selection rate",
    "true_positive_rate": "true-positive rate",
    "false_positive_rate": "false-positive rate",
}


def small_groups(population: Population, tied: Sequence[Tied]) -> Iterator[str]:
    def count(people: People, basis: Indicators, label: int | None) -> Array:
        codes = basis.codes(people)
        counted = weighted(np.ones(len(codes)), row_weights(people, label)) > 0
        return np.bincount(codes, weighted(counted, people.counts), len(basis.groups))

    small: dict[str, None] = {}
    for constraint, moments, _ in tied:
        grouped = [basis for basis in constraint.bases(population) if isinstance(basis, Indicators)]
        for basis, moment in product(grouped, moments):
            among = "" if moment.label is None else f" {('negative', 'positive')[moment.label]}"
            sizes = zip(basis.groups, population.people.sum(count, basis, moment.label), strict=True)
            small |= {f"{group} ({rows:.0f}{among} rows)": None for group, rows in sizes if rows < SMALL_GROUP}
    if small:
        yield f"Too small for the χ² limit, so the test says nothing of their treatment: {', '.join(small)}."


def decision_findings(fair: pd.DataFrame, free: pd.DataFrame | None) -> Iterator[str]:
    """From the tables of `rates.group_rates`."""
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


def extreme_margins(program: Program, tied: Tied, beta: Array) -> str | None:
    """A margin's covariance can be zeroed by a few rows, without changing any decision."""
    # A level near 0 allows a large covariance openly.
    if tied.score != MARGIN or getattr(tied.constraint, "alpha", 1) < 1e-4:
        return None
    target, margins = program.target, program.scores(beta)
    centre, reach = (0 if target.loss.classifies else target.mean), EXTREME * target.unit
    rows = margins.sum(lambda z: np.count_nonzero(np.abs(z - centre) > reach))
    if not 0 < rows < 0.05 * program.design.rows:
        return None
    clipped = margins.map(lambda z: z.clip(centre - reach, centre + reach))
    checked = check(*tied, clipped, target.unit)
    spreads = column_spreads(tied.moments)
    allowed = tied.constraint.limits(tied.moments) if isinstance(tied.constraint, CovarianceThreshold) else 0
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
