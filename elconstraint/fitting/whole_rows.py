"""Models that meet a target where small groups' rates move in steps that are wider than its window.

With groups of 12 and 16 rows, a gap of 0.02 leaves only rates such as 9/12 = 12/16, which a covariance cannot see.
So a window is chosen in which every group has a whole number of rows. A group is inside it when its row of one rank
is above the cut-off and that of another is below. While the ranks stay, that is linear in β, and the cheapest step
that meets it is a least-distance problem. The models on the way are only candidates, which are checked like any other.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from ..base.blocks import Array, Blocks, weighted
from ..constraints import Constraint
from ..data.matrix import MAX_DENSE_WIDTH, Matrix
from ..fairness.bases import Indicators, Probabilities
from ..fairness.moments import gathered
from ..fairness.scores import PROBABILITY
from ..program import Program
from ..program.applied import AppliedConstraint
from .fitter import Fitter

STEPS = 40
SMALL = 100  # rows, up to which a group's rows are moved one by one
HELD = 12  # of them on each side of the cut-off
CLEARANCE = 0.005  # in margins, between such a row and the cut-off
INSET = 0.1  # of the window: a larger group aims inside it, since its ranks change with each step
GRID = np.linspace(0, 1, 2001)[1:]  # lowest rates that are tried, beside the small groups' own


Column = tuple[Constraint, Array, list[Array]]  # rates that share a window: the rows' weights, and each group's rows


class RankedGroup(NamedTuple):
    """Its rows from the highest margin down. `rates[k]` is its rate where the first k are selected."""

    rows: Array
    rates: Array
    selected: int
    size: float

    @classmethod
    def of(cls, rows: Array, mass: Array, margins: Array) -> "RankedGroup":
        rows = rows[np.argsort(-margins[rows], kind="stable")]
        sums = np.append(0, np.cumsum(mass[rows]))
        return cls(rows, sums / sums[-1], int((margins[rows] > 0).sum()), sums[-1])

    def counts_within(self, lowest: Array, highest: Array) -> tuple[Array, Array]:
        """The fewest and the most rows that it may select."""
        inset = INSET * (highest - lowest) * (len(self.rows) > SMALL)
        return np.searchsorted(self.rates, lowest + inset), np.searchsorted(self.rates, highest - inset, "right") - 1


class Side(NamedTuple):
    """A row that must be above (1) or below (−1) the cut-off, and the rows whose mean features stand for its own."""

    sign: int
    row: int
    alike: Array


def onto_whole_rows(
    fitter: Fitter, calibrated: Sequence[AppliedConstraint], starts: Sequence[Array], cut: float
) -> list[Array]:
    """The models that steps from each of `starts` reach, where they reach one."""
    program = fitter.program
    if not program.design.matrix.in_memory or len(program.ridge) > MAX_DENSE_WIDTH:
        return []
    columns = [column for each in calibrated for column in _columns(each)]
    if not columns:
        return []
    X = sparse.hstack([program.design.explicit(shifted=True), np.ones((program.design.rows, 1))], format="csr")
    reached = []
    for beta in starts:
        root = program.whitening(beta, program.design.matrix.sum(Matrix.gram, _logistic_weights(program, beta)))
        for _ in range(STEPS):
            if all(each.check(program, beta).feasible for each in calibrated):
                reached += [beta] if program.is_within_bounds(beta) else []
                break
            if fitter.out_of_time() or (step := _step(program, X, columns, root, beta, cut)) is None:
                break
            beta = beta + program.design.shifted(step, -1)
    return reached


def _step(
    program: Program, X: sparse.csr_array, columns: list[Column], root: Array, beta: Array, cut: float
) -> Array | None:
    moving_cut = program.cut(beta)
    margins = np.concatenate(program.scores(beta).items) - (cut if moving_cut is None else moving_cut)
    sides = [
        side
        for constraint, mass, members in columns
        for side in _sides(constraint, [RankedGroup.of(rows, mass, margins) for rows in members])
    ]
    if not sides:
        return None
    signs, rows, alike = zip(*sides, strict=True)
    counts = np.array([len(each) for each in alike])
    means = sparse.csr_array(
        (np.repeat(1 / counts, counts), np.concatenate(alike), np.cumsum([0, *counts])), (len(rows), len(margins))
    )
    slopes = means @ X @ root
    if moving_cut is not None:  # it moves as the rows beside it do
        slopes -= X[np.argsort(np.abs(margins))[: int(len(margins) ** 0.5)]].mean(axis=0) @ root
    step = _least_distance(np.array(signs)[:, None] * slopes, CLEARANCE - signs * margins[list(rows)])
    return None if step is None else root @ step


def _columns(applied: AppliedConstraint) -> Iterator[Column]:
    if applied.held_out or applied.constraint.highest_rate(GRID) is None:
        return
    for moment in applied.moments:
        rows = gathered(moment.rows)
        mass = weighted(np.ones(rows.columns.shape[1]), rows.mass)
        for basis in moment.bases:
            if isinstance(basis, Indicators) and not isinstance(basis, Probabilities):
                codes = np.concatenate(moment.people.collect(basis.codes))
                members = (np.flatnonzero((codes == group) & (mass > 0)) for group in basis.compared)
                yield applied.constraint, mass, [each for each in members if len(each)]


def _sides(constraint: Constraint, groups: list[RankedGroup]) -> Iterator[Side]:
    """For the window that changes the rates least."""
    lowest = np.concatenate([GRID, *(group.rates[1:] for group in groups if len(group.rows) <= SMALL)])
    highest = constraint.highest_rate(lowest)
    assert highest is not None
    counts, cost = [group.counts_within(lowest, highest) for group in groups], np.zeros(len(lowest))
    for group, (fewest, most) in zip(groups, counts, strict=True):
        change = group.rates[np.clip(group.selected, fewest, most)] - group.rates[group.selected]
        cost += np.where(fewest <= most, group.size * change**2, np.inf)
    best = np.argmin(cost)
    for group, (fewest, most) in zip(groups, counts, strict=True) if np.isfinite(cost[best]) else ():
        size = len(group.rows)
        for sign, ranks in ((1, np.arange(fewest[best])[::-1]), (-1, np.arange(most[best] + 1, size))):
            reach = 0 if size <= SMALL else int(size**0.5)
            for rank in ranks[: 1 if reach else HELD]:
                yield Side(sign, group.rows[rank], group.rows[max(rank - reach, 0) : rank + reach + 1])


def _logistic_weights(program: Program, beta: Array) -> Blocks[Array]:
    """A step is measured by what it would cost that loss."""
    slopes = program.scores(beta, PROBABILITY).map(PROBABILITY.slope)
    return slopes.map(lambda slope, rows: weighted(slope, rows.mass), program.target.rows)


def _least_distance(slopes: Array, needed: Array) -> Array | None:
    """The shortest step with slopes · step ≥ needed, by Lawson and Hanson's dual. None where there is none."""
    stacked, unit = np.vstack([slopes.T, needed]), np.append(np.zeros(slopes.shape[1]), 1)
    residual = stacked @ nnls(stacked, unit, maxiter=50 * len(needed))[0] - unit
    return -residual[:-1] / residual[-1] if residual[-1] < -1e-9 else None
