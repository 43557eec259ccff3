"""Differences between models that were measured on the same rows, with their uncertainty."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from ..base.blocks import Array
from .groups import Disparities
from .metrics import Estimate

RISK = 0.05  # that an interval misses, or that any of the simultaneous bounds does
DRAWS = 10_000  # for the quantile of a largest error, whose level is then right to about 0.002


def change(model: Estimate, reference: Estimate) -> tuple[float, float, float]:
    """The difference and its limits."""
    difference = model.minus(reference)
    reach = ndtri(1 - RISK / 2) * difference.variance**0.5
    return difference.value, difference.value - reach, difference.value + reach


def change_in_widest(model: Disparities, reference: Disparities) -> tuple[float, float, float]:
    """The same for the largest disparity, which may lie between other groups in each model."""
    difference = model.widest.value - reference.widest.value
    if np.isnan(difference):
        return np.nan, np.nan, np.nan
    return difference, _least_change(model, reference), -_least_change(reference, model)


def _least_change(model: Disparities, reference: Disparities) -> float:
    """The model's widest pair, allowing for having picked it, against whichever pair is the reference's widest."""
    variances = model.variances[model.values.argmax()] + reference.variances - 2 * reference.covariances(model.widest)
    reach = ndtri(1 - RISK / 2 / model.contenders) * np.sqrt(variances.clip(min=0))
    return float(np.min(model.widest.value - reference.values - reach))


def cost_bounds(changes: Sequence[Estimate]) -> Array:
    """Upper bounds, which hold all at once, on how much each model loses.

    Neighbouring models share nearly all their decisions, so these are far narrower than Bonferroni's.
    """
    influences = np.array([each.influence for each in changes], dtype=float)
    covariance = influences @ influences.T
    spreads = np.sqrt(covariance.diagonal())
    spreads[spreads == 0] = np.inf
    values, vectors = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    # The symmetric root has no arbitrary signs, so the same rows always give the same draws.
    root = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    largest = (np.random.default_rng(0).standard_normal((DRAWS, len(changes))) @ root).max(axis=1)
    reach = max(np.quantile(largest, 1 - RISK), ndtri(1 - RISK))
    return np.array([reach * each.variance**0.5 - each.value for each in changes])


def lead_at_equal_gap(
    models: Sequence[tuple[Estimate, Estimate]], curve: Sequence[tuple[Estimate, Estimate]]
) -> tuple[int, float, float]:
    """How many `models` have a gap that `curve` reaches, their mean lead over it there, and its standard error.

    Each item is a quality and a gap. `curve` runs from the unconstrained model on, and is read where it first passes.
    """
    qualities, gaps = np.array([[each.value for each in pair] for pair in curve]).T
    leads = []
    for quality, gap in models:
        for k in np.flatnonzero((gaps[:-1] >= gap.value) & (gaps[1:] <= gap.value) & (gaps[:-1] > gaps[1:]))[:1]:
            share = (gaps[k] - gap.value) / (gaps[k] - gaps[k + 1])
            near = slice(max(k - 1, 0), k + 3)  # two neighbours alone would give a wild slope
            slope = np.polyfit(gaps[near], qualities[near], 1)[0]
            weighed = ((1, (quality, gap)), (share - 1, curve[k]), (-share, curve[k + 1]))
            influence = sum(weight * (q.influence - slope * g.influence) for weight, (q, g) in weighed)
            leads.append(Estimate(sum(weight * q.value for weight, (q, _) in weighed), influence, quality.step))
    if not leads:
        return 0, np.nan, np.nan
    mean = Estimate(*(np.mean(part, axis=0) for part in zip(*leads, strict=True)))
    return len(leads), float(mean.value), mean.variance**0.5
