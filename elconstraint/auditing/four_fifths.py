"""The four-fifths rule of 29 CFR 1607.4(D): each group's rate of favourable decisions over the highest group's.

Which group is truly the highest is not known. A ratio to it is the least of the ratios to every candidate, so its
limits are the least of theirs. The lower limit needs no widening, since the true highest is among the candidates. The
upper limit, which can fail a group, is widened for every pair that might have been picked.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..fairness.rates import SMALL_GROUP
from .estimates import Estimates, Pairs
from .examination import Examination
from .groupings import Grouping
from .measures import SELECTION
from .records import Record, comparison_records, row_count, row_counts
from .verdicts import INCONCLUSIVE

FOUR_FIFTHS = 0.8
FAILS, PASSES, UNDECIDED = "fails", "passes", "undecided"


class Rule(NamedTuple):
    decisions: tuple[int, ...]  # the favourable one, or both if that is not known
    by_decision: list[str]
    ratios: list[Record]

    @property
    def verdict(self) -> str:
        """For all groups. It is undecided if it depends on which decision is favourable."""
        return self.by_decision[0] if len(set(self.by_decision)) == 1 else UNDECIDED

    def in_doubt(self, is_doubted: Callable[[int], bool]) -> "Rule":
        """Without the passes that other evidence speaks against."""
        pairs = zip(self.decisions, self.by_decision, strict=True)
        return self._replace(by_decision=[INCONCLUSIVE if v == PASSES and is_doubted(d) else v for d, v in pairs])


def apply_rule(exam: Examination) -> Rule:
    decisions = (1, 0) if exam.settings.favourable is None else (exam.settings.favourable,)
    found = [_for_decision(exam, decision) for decision in decisions]
    return Rule(decisions, [verdict for verdict, _ in found], [row for _, rows in found for row in rows])


def _candidates(grouping: Grouping) -> Array:
    """The groups that may be the most selected. A small one would win by luck."""
    large = grouping.known & (grouping.rows >= SMALL_GROUP)
    return np.flatnonzero(large if large.any() else grouping.known)


def _for_decision(exam: Examination, decision: int) -> tuple[str, list[Record]]:
    alpha, controls = exam.settings.alpha, exam.settings.controls
    counts = {True: 0.0, False: 0.0}  # of the pairs in the columns themselves, and in what can only veto
    for grouping in exam.data.groupings:
        is_column, others = grouping.kind == "column", grouping.known.sum() - 1
        counts[is_column] += (
            others if is_column and grouping.name in controls else others * len(_candidates(grouping)) / 2
        )

    listed: list[Record] = []
    settled = True
    for grouping in exam.data.groupings:
        is_column, estimates = grouping.kind == "column", exam.estimates(grouping)[SELECTION]
        estimates = estimates if decision else estimates.complement()
        levels = alpha, alpha / max(counts[is_column], 1)
        reference, rows = _ratios(grouping, estimates, _candidates(grouping), *levels)
        own = rows.pop(reference, None)  # the most selected group beside the next: it may owe its place to luck
        if is_column and (control := controls.get(grouping.name)) is not None:
            settled &= all(row["four_fifths"] != FAILS for row in rows.values())  # the rule's own comparison
            own = rows.get(control, own)
            _, rows = _ratios(grouping, estimates, np.array([control]), *levels)
            if own and control != reference and own["four_fifths"] == FAILS:
                rows[control] = own  # a control group that is itself passed over would make the others look well
        if is_column:
            settled &= all(row["four_fifths"] == PASSES for row in [*rows.values(), own] if row)
        if grouping.kind == "tails":
            rows = {group: row for group, row in rows.items() if row["four_fifths"] == FAILS}
            contradicted = _thirds_around(exam, grouping, list(rows))
            for row in listed:
                if row["column"] == grouping.name and row["group"] in contradicted and row["four_fifths"] == PASSES:
                    row["four_fifths"] = INCONCLUSIVE
        listed += rows.values()

    verdict = FAILS if any(row["four_fifths"] == FAILS for row in listed) else PASSES if settled else INCONCLUSIVE
    return verdict, [row | {"decision": np.asarray(exam.data.classes, object)[decision]} for row in listed]


def _thirds_around(exam: Examination, tails: Grouping, groups: list[int]) -> list[str]:
    """The thirds that share rows with these groups of a column's tails."""
    (thirds,) = next(each for each in exam.data.by_column if each.name == tails.name).divisions
    return [thirds.groups[k] for k in thirds.of_slice[np.isin(tails.divisions[0].of_slice, tails.keys[groups])]]


def _ratios(
    grouping: Grouping, estimates: Estimates, candidates: Array, alpha: float, alarm_level: float
) -> tuple[int, dict[int, Record]]:
    """The most selected of the candidates, and a row for each group that has another to be compared with."""
    groups = np.flatnonzero(grouping.known)
    every = Pairs(*np.meshgrid(groups, candidates, indexing="ij"))
    ratio, low, _ = estimates.ratios(every, alpha)
    high = estimates.ratios(every, alarm_level).high
    # Within strata a group's rate depends on the other group, so the top one is that whose worst ratio is best.
    worst = np.fmin.reduce(ratio[np.isin(groups, candidates)], axis=1)
    top = int(candidates[np.lexsort([grouping.rows[candidates], np.nan_to_num(worst.round(12), nan=-1)])[-1]])
    rivals = every.group != every.other
    low, high = (np.where(rivals, each, np.inf).min(axis=1) for each in (low, high))

    pairs = Pairs(groups, np.full(len(groups), top))
    rates = estimates.values(pairs)
    columns = {
        "rows": row_counts(grouping.rows[groups]),
        "reference_rows": row_count(grouping.rows[top]),
        "group_rate": rates[0],
        "reference_rate": rates[1],
        "ratio": ratio[:, candidates == top].ravel(),
        "low": low,
        "high": high,
        "method": estimates.methods(pairs),
        "four_fifths": np.where(high < FOUR_FIFTHS, FAILS, np.where(low >= FOUR_FIFTHS, PASSES, INCONCLUSIVE)),
    }
    if estimates.weighted is not None:
        with np.errstate(invalid="ignore", divide="ignore"):
            columns["weighted_ratio"] = estimates.weighted[groups] / estimates.weighted[top]
    rows = comparison_records(grouping, estimates, pairs, columns)
    return top, {
        group: row for group, row, any_rival in zip(groups.tolist(), rows, rivals.any(axis=1), strict=True) if any_rival
    }
