"""What is simply counted in each group: its rates, the area under its ROC curve, and its calibration curve."""

from math import nan
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..data.sensitive import SensitiveColumn
from ..data.spread import distribution, pool
from .rates import BASE_RATE, RATES
from .rows import AuditRows, part_count, regroup
from .study import AuditData

Record = dict[str, Any]
ALL_RATES = {"base_rate": BASE_RATE} | RATES
CURVE_BINS = 10
MIN_BIN = 10  # rows behind a point of a curve: fewer would be noise, and close to showing a person


def _divide(part: float, whole: float) -> float:
    return float(part / whole) if whole else nan


def row_count(rows: float) -> float:
    """An integer, unless frequency weights have made it fractional."""
    return int(rows) if rows == int(rows) else float(rows)


def _rate_sums(rows: AuditRows, column: SensitiveColumn) -> dict[str, Array]:
    bands, sums = rows.sensitive[column.name], {}
    for name, rate in ALL_RATES.items():
        mass = rows.mass * rate.among(rows)
        sums[name] = np.array([np.bincount(bands, w, len(column.bands)) for w in (mass * rate.quantity(rows), mass)])
    return sums


def group_rates(study: AuditData) -> list[Record]:
    areas = _areas(study) if study.scored else {}
    records = []
    for column in study.columns:
        sums = study.banded.sum(_rate_sums, column)
        for k, group in study.bands(column).items():
            record = {"column": column.name, "group": group, "rows": row_count(study.sizes[column.name][k])}
            record |= {name: _divide(*sums[name][:, k]) for name in ALL_RATES}
            records.append(record | ({"auc": areas[column.name, k]} if areas else {}))
    return records


def _ordered_pairs(rows: AuditRows, groups: list[tuple[str, int]]) -> Array:
    """For each group: the positive and negative weight, and that of the pairs ranked rightly, ties as half."""
    order = np.argsort(np.asarray(rows.score))
    scores, positive = np.asarray(rows.score)[order], (rows.mass * rows.y)[order]
    negative, bands = (rows.mass[order] - positive, {name: codes[order] for name, codes in rows.sensitive.items()})
    found = []
    for name, k in groups:
        own = np.flatnonzero(bands[name] == k)
        tie = np.cumsum(np.diff(scores[own], prepend=-np.inf) > 0)
        above, below = np.bincount(tie, positive[own]), np.bincount(tie, negative[own])
        found.append([above.sum(), below.sum(), above @ (np.cumsum(below) - below / 2)])
    return np.array(found, dtype=float)


def _areas(study: AuditData) -> dict[tuple[str, int], float]:
    """Exact on a cluster too: each worker takes a range of scores, and pairs across ranges need only totals."""
    rows, parts = study.scores, part_count(study.scores)
    if parts > 1:
        sketch = pool(rows.collect(_score_sketch))
        cuts = sketch.quantiles(np.arange(1, parts) / parts)
        rows = regroup(rows, lambda block: np.searchsorted(cuts, np.asarray(block.score)))
    groups = [(column.name, k) for column in study.columns for k in study.bands(column)]
    positive, negative, within = np.transpose(rows.collect(_ordered_pairs, groups))
    across = positive * (np.cumsum(negative, axis=1) - negative)
    areas = map(_divide, (within + across).sum(axis=1), positive.sum(axis=1) * negative.sum(axis=1))
    return dict(zip(groups, areas, strict=True))


def _score_sketch(rows: AuditRows) -> Any:
    marks = np.quantile(np.asarray(rows.score), np.linspace(0, 1, 9)) if len(rows.y) else np.empty(0)
    return distribution(marks, np.full(len(marks), len(rows.y)))


def _bin_sums(rows: AuditRows, column: SensitiveColumn, width: float) -> Array:
    p = np.asarray(rows.score)
    # The slack puts a score that sits on an edge, as deciles do, in the bin below it.
    cell = rows.sensitive[column.name] * CURVE_BINS + (p / width - 1e-9).clip(0, CURVE_BINS - 1).astype(int)
    parts = rows.counts, rows.mass, rows.mass * p, rows.mass * rows.y
    sums = [np.bincount(cell, part, len(column.bands) * CURVE_BINS) for part in parts]
    return np.transpose(sums).reshape(len(column.bands), CURVE_BINS, len(parts))


def calibration_curves(study: AuditData) -> list[Record]:
    width = max(study.scores.collect(lambda rows: np.max(rows.score, initial=1e-9))) / CURVE_BINS
    records = []
    for column in study.columns:
        sums = study.scores.sum(_bin_sums, column, width)
        records += [
            {
                "column": column.name,
                "group": group,
                "rows": row_count(rows),
                "mean_score": scores / mass,
                "base_rate": outcomes / mass,
            }
            for k, group in study.bands(column).items()
            for rows, mass, scores, outcomes in sums[k].tolist()
            if rows >= MIN_BIN
        ]
    return records
