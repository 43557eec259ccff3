"""What scores show in each group: the area under its ROC curve, its calibration, and who other cut-offs select."""

from typing import Any

import numpy as np

from ..base.blocks import Array
from ..data.spread import distribution, pool
from ..fairness.rates import FEWEST_SHOWN, SMALL_GROUP, group_sums, proxy_sums
from .blocks import AuditRows, part_count, quotient, regroup
from .groupings import Grouping, members
from .inputs import AuditData
from .records import Record, row_count

CURVE_BINS = 10
MIN_BIN = 10  # rows behind a point of a curve: fewer would be noise, and close to showing a person


def _ordered_pairs(rows: AuditRows, groupings: list[Grouping]) -> Array:
    """For each group: the positive and negative weight, and that of the pairs ranked rightly, ties as half."""
    order = np.argsort(np.asarray(rows.score))
    scores, mass, y = np.asarray(rows.score)[order], rows.mass[order], rows.y[order]
    positive, negative = mass * (y == 1), mass * (y == 0)
    found = [np.zeros((len(grouping.keys), 3)) for grouping in groupings]
    for grouping, sums in zip(groupings, found, strict=True):
        for group, own in members(grouping.codes(rows)[order]).items():
            tie = np.cumsum(np.diff(scores[own], prepend=-np.inf) > 0)
            above, below = np.bincount(tie, positive[own]), np.bincount(tie, negative[own])
            sums[group] = above.sum(), below.sum(), above @ (np.cumsum(below) - below / 2)
    return np.concatenate(found)


def _score_sketch(rows: AuditRows) -> Any:
    marks = np.quantile(np.asarray(rows.score), np.linspace(0, 1, 9)) if len(rows.y) else np.empty(0)
    return distribution(marks, np.full(len(marks), len(rows.y)))


def areas_under_curves(data: AuditData) -> Array:
    """Each group's AUC, one column after another.

    It is exact on a cluster too: each worker takes a range of scores, and pairs across ranges need only totals.
    """
    rows, parts = data.sliced_rows, part_count(data.sliced_rows)
    if parts > 1:
        cuts = pool(rows.collect(_score_sketch)).quantiles(np.arange(1, parts) / parts)
        rows = regroup(rows, lambda block: np.searchsorted(cuts, np.asarray(block.score)))
    positive, negative, within = np.transpose(rows.collect(_ordered_pairs, data.by_column))
    across = positive * (np.cumsum(negative, axis=1) - negative)
    with np.errstate(invalid="ignore"):
        return (within + across).sum(axis=1) / (positive.sum(axis=1) * negative.sum(axis=1))


def _bin_sums(rows: AuditRows, grouping: Grouping, width: float) -> Array:
    rows = rows.where(~np.isnan(rows.y))
    p = np.asarray(rows.score)
    # The slack puts a score that sits on an edge, as deciles do, in the bin below it.
    cell = grouping.codes(rows) * CURVE_BINS + (p / width - 1e-9).clip(0, CURVE_BINS - 1).astype(int)
    cells = len(grouping.keys) * CURVE_BINS
    sums = [np.bincount(cell, rows.counts, cells), *group_sums(cell, cells, [1.0, p, rows.y], rows.mass)]
    return np.transpose(sums).reshape(-1, CURVE_BINS, 4)


def calibration_curves(data: AuditData) -> list[Record]:
    width = max(data.rows.collect(lambda rows: np.max(rows.score, initial=1e-9))) / CURVE_BINS
    return [
        {
            "column": grouping.name,
            "group": group,
            "rows": row_count(rows),
            "mean_score": scores / mass,
            "base_rate": outcomes / mass,
        }
        for grouping in data.by_column
        for group, bins in zip(grouping.groups, data.sliced_rows.sum(_bin_sums, grouping, width).tolist(), strict=True)
        for rows, mass, scores, outcomes in bins
        if rows >= MIN_BIN
    ]


def _mass_by_step(data: AuditData, grouping: Grouping, cuts: Array) -> Array:
    """Steps × groups: the weight of the rows that lie between two cut-offs."""
    steps, groups = len(cuts) + 1, len(grouping.keys)

    def sums(rows: AuditRows) -> Any:
        step = np.searchsorted(cuts, np.asarray(rows.score), "right")
        if data.is_proxy:
            in_step = list(step == np.arange(steps)[:, None])
            return proxy_sums(rows.sensitive[grouping.name][grouping.keys], in_step, rows.mass)
        return group_sums(step * groups + grouping.codes(rows), steps * groups, [1.0], rows.mass).reshape(steps, groups)

    found = data.sliced_rows.sum(sums)
    return found.regression() if data.is_proxy else found


def cutoff_curves(data: AuditData, favourable: int) -> list[Record]:
    """At other cut-offs, each group's rate over the most selected group's. Strata are ignored.

    The rows selected are those with the higher scores, or the lower ones if the negative decision is favourable.
    """
    cuts, records = np.unique(np.asarray(data.score_marks)), []
    for grouping in data.by_column:
        mass = _mass_by_step(data, grouping, cuts)
        below = np.cumsum(mass, axis=0)[:-1]
        selected = mass.sum(axis=0) - below if favourable else below
        large = grouping.known & (grouping.rows >= SMALL_GROUP)
        rates = quotient(selected, mass.sum(axis=0)).clip(0, 1)[:, large]
        ratios = quotient(rates, rates.max(axis=1, keepdims=True, initial=0))
        shares, rows = selected.sum(axis=1) / mass.sum(), grouping.rows.sum()
        records += [
            {"column": grouping.name, "group": group, "cutoff": cut, "share_selected": share, "ratio": ratio}
            for group, own in zip(np.array(grouping.groups)[large].tolist(), ratios.T.tolist(), strict=True)
            for cut, share, ratio in zip(cuts.tolist(), shares.tolist(), own, strict=True)
            if min(share, 1 - share) * rows >= FEWEST_SHOWN and large.sum() > 1
        ]
    return records


def implied_cutoff(data: AuditData) -> tuple[float, float]:
    """The highest score of a negative decision, and the lowest of a positive one."""

    def ends(rows: AuditRows) -> tuple[float, float]:
        scores, positive = np.asarray(rows.score), rows.decision == 1
        return np.where(positive, -np.inf, scores).max(initial=-np.inf), np.where(positive, scores, np.inf).min(
            initial=np.inf
        )

    highest, lowest = np.transpose(data.rows.collect(ends))
    return float(highest.max()), float(lowest.min())
