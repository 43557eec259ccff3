"""Differences between models that were measured on the same rows, with their uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..base.blocks import Array
from .groups import Disparities
from .metrics import Estimate

RISK = 0.05  # that an interval misses, or that any of the simultaneous bounds does
DRAWS = 10_000  # for the quantile of a largest error, whose level is then right to about 0.002
BEYOND = 1.1  # a model farther out than this share of a path's length has no counterpart on it


class Trade(NamedTuple):
    """What one model gains in quality over the reference, and its gap."""

    gain: Estimate
    gap: Estimate
    objective: float = np.nan  # on the training rows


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
    influences = np.array([each.influence for each in changes])
    covariance = (influences @ influences.T).astype(float)
    spreads = np.sqrt(covariance.diagonal())
    spreads[spreads == 0] = np.inf
    values, vectors = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    # The symmetric root has no arbitrary signs, so the same rows always give the same draws.
    root = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    largest = (np.random.default_rng(0).standard_normal((DRAWS, len(changes))) @ root).max(axis=1)
    reach = max(np.quantile(largest, 1 - RISK), ndtri(1 - RISK))
    return np.array([reach * each.variance**0.5 - each.value for each in changes])


def lead_at_equal_gap(models: Sequence[Trade], path: Sequence[Trade]) -> tuple[float, float]:
    """The mean lead in quality of `models` over `path`, which includes the unconstrained model, and its error.

    A path can reach one gap more than once, so a model's place on it is found by its training
    objective. From there the path's own slope carries it to the model's gap.
    """
    path = sorted(path, key=lambda each: each.objective)
    # The objective rises as the square of how far a model is moved, so its root is the distance along the path.
    places = np.sqrt([each.objective - path[0].objective for each in path])
    gains, gaps = np.array([[each.gain.value, each.gap.value] for each in path]).T
    leads = []
    for model in models:
        if (place := max(model.objective - path[0].objective, 0) ** 0.5) > BEYOND * places[-1]:
            continue
        at = np.interp(place, places, np.arange(len(path)))
        k = min(int(at), len(path) - 2)
        near = slice(max(k - 1, 0), k + 3)  # two neighbours alone would give a wild slope
        apart = gaps[near] - gaps[near].mean()
        slopes = apart / (apart @ apart + 1e-12)  # each neighbour's part in the slope
        slope = slopes @ gains[near]
        shift = model.gap.value - np.interp(at, np.arange(len(path)), gaps)
        parts = [(1, model), (at - k - 1, path[k]), (k - at, path[k + 1])]
        value = sum(weight * each.gain.value for weight, each in parts) - slope * shift
        parts += zip(-shift * slopes, path[near], strict=True)
        influence = sum(weight * (each.gain.influence - slope * each.gap.influence) for weight, each in parts)
        leads.append((value, influence))
    if not leads:
        return np.nan, np.nan
    value, influence = (np.mean(part, axis=0) for part in zip(*leads, strict=True))
    return float(value), Estimate(value, influence, models[0].gain.step).variance ** 0.5
