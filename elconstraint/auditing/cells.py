"""Intersections, the tails of a quantity and the cells of strata: where opposite gaps would otherwise cancel.

They can veto a pass, but a pass does not wait for them. Those that the rows cannot settle are listed.
"""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from .by_group import cell_keys, estimate_by_group
from .estimates import Estimates, Pairs
from .examination import Examination
from .groupings import LEAST_CELL, Grouping, positions, tally
from .measures import MEASURES
from .records import Record, as_records, row_counts
from .verdicts import DISPARITY, INCONCLUSIVE, WITHIN, weigh_gaps


class CellSet(NamedTuple):
    """Cells, of which those in one stratum are compared with one another."""

    column: str
    groups: Array  # each cell's name
    stratum: Array | None  # the number of each one's stratum, in order; None if they are of no single stratum
    estimates: dict[str, Estimates]
    left_out: int

    @property
    def pair_count(self) -> int:
        sizes = np.array([len(self.groups)]) if self.stratum is None else np.bincount(self.stratum)
        return int(sizes @ (sizes - 1)) // 2 * len(self.estimates)


def compare_cells(exam: Examination, pass_level: float) -> tuple[list[Record], int]:
    """A row for each cell and measure, and the number of cells that were too small to be compared."""
    sets = list(_cell_sets(exam))
    alarm_level = exam.settings.alpha / max(sum(each.pair_count for each in sets), 1)
    records = [
        record
        for each in sets
        if len(each.groups)
        for name in each.estimates
        for record in _records(exam, each, name, alarm_level, pass_level)
    ]
    return records, sum(each.left_out for each in sets)


def _cell_sets(exam: Examination) -> Iterator[CellSet]:
    for grouping in exam.data.groupings:
        if grouping.kind != "column":
            yield CellSet(
                grouping.name, np.array(grouping.groups, object), None, exam.estimates(grouping), grouping.left_out
            )
        if grouping.kind != "tails" and exam.data.strata > 1:
            yield _in_strata(exam, grouping)


def _in_strata(exam: Examination, grouping: Grouping) -> CellSet:
    blocks, groups = exam.data.sliced_cells, len(grouping.keys)
    keys, rows = tally(blocks, lambda block: cell_keys(block, grouping.codes(block), groups))
    known = grouping.known[keys % groups]
    kept = keys[known & (rows >= LEAST_CELL)]
    kept = kept[np.bincount(kept // groups)[kept // groups] > 1]
    found = []
    if len(kept):
        found = estimate_by_group(
            blocks,
            lambda block: positions(kept, cell_keys(block, grouping.codes(block), groups)),
            np.ones(len(kept), bool),
            [MEASURES[name] for name in exam.compared],
            stratified=False,
            small_sample=exam.settings.small_sample,
            correlated=False,
        )
    names, estimates = np.array(grouping.groups, object)[kept % groups], dict(zip(exam.compared, found, strict=False))
    return CellSet(grouping.name, names, kept // groups, estimates, int(known.sum()) - len(kept))


def _best_in_stratum(stratum: Array, merit: Array) -> Array:
    """For each cell, the other one in its stratum that has the most merit."""
    order = np.lexsort([-np.nan_to_num(merit, nan=-np.inf), stratum])
    first = np.searchsorted(stratum, stratum)
    return np.where(order[first] == np.arange(len(stratum)), order[first + 1], order[first])


def _records(exam: Examination, cells: CellSet, name: str, alarm_level: float, pass_level: float) -> list[Record]:
    """Each cell beside the one that it is shown to be furthest from, or failing that, beside the largest."""
    estimates, tolerance, own = cells.estimates[name], exam.settings.tolerance, np.arange(len(cells.groups))
    stratum = np.zeros(len(own), np.intp) if cells.stratum is None else cells.stratum
    if estimates.value.shape[1] > 1:  # strata give a cell another rate beside each partner, so all must be tried
        rivals = [(own + step) % len(own) for step in range(1, len(own))]
    else:
        _, low, high = estimates.interval(alarm_level)
        rivals = [_best_in_stratum(stratum, low.ravel()), _best_in_stratum(stratum, -high.ravel())]
    others = np.array([_best_in_stratum(stratum, estimates.rows), *rivals])
    shown = weigh_gaps(estimates, Pairs(np.broadcast_to(own, others.shape), others), alarm_level, pass_level, tolerance)
    beyond = shown.least.max(axis=0) > tolerance
    pairs = Pairs(own, others[np.where(beyond, shown.least.argmax(axis=0), 0), own])
    gap, low, high = estimates.gaps(pairs, exam.settings.alpha)
    rates = estimates.values(pairs)
    columns = {
        "rate": name,
        "column": cells.column,
        "stratum": None if cells.stratum is None else np.array(exam.data.stratum_names, object)[cells.stratum],
        "group": cells.groups,
        "reference": cells.groups[pairs.other],
        "group_rate": rates[0],
        "reference_rate": rates[1],
        "gap": gap,
        "low": low,
        "high": high,
        "verdict": np.where(beyond, DISPARITY, np.where(shown.small[0], WITHIN, INCONCLUSIVE)),
        "fewest_rows": row_counts(estimates.fewest_rows(pairs)),
    }
    listed = beyond | (estimates.rows <= estimates.rows[others[0]])  # the largest is there as the others' reference
    return list(compress(as_records(columns, len(own)), listed.tolist()))
