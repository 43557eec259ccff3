"""Accuracy and gaps between groups, from one model's output on some rows."""

import numpy as np

from ..base.blocks import Array, weighted

# The gap that each criterion means to close.
GAPS = {
    "demographic_parity": "dp_gap",
    "equal_opportunity": "eo_gap",
    "predictive_equality": "fpr_gap",
    "equalized_odds": "odds_gap",
}
CLASSIFICATION = ["accuracy", "f1", "p_rule", *GAPS.values()]
REGRESSION = ["r2", "rmse", "mean_gap"]
MEANINGS = {
    "accuracy": "accuracy",
    "f1": "F1",
    "p_rule": "lowest selection rate over highest",
    "dp_gap": "gap in selection rates",
    "eo_gap": "gap in true-positive rates",
    "fpr_gap": "gap in false-positive rates",
    "odds_gap": "larger gap in true- or false-positive rates",
    "r2": "R²",
    "rmse": "root mean squared error",
    "mean_gap": "gap in mean predictions",
}


def classification_metrics(y: Array, selected: Array, groupings: list[Array], mass: Array | None) -> dict[str, float]:
    """Each grouping gives every row's group number. A gap is the widest in any of them."""
    outcome = 2 * y.astype(np.intp) + selected
    tables = [np.bincount(4 * groups + outcome, mass, 4 * (groups.max() + 1)).reshape(-1, 4).T for groups in groupings]
    selection = [_ratios(fp + tp, tn + fp + fn + tp) for tn, fp, fn, tp in tables]
    eo_gap = _widest([_ratios(tp, fn + tp) for _, _, fn, tp in tables])
    fpr_gap = _widest([_ratios(fp, tn + fp) for tn, fp, _, _ in tables])
    tn, fp, fn, tp = tables[0].sum(axis=1)
    return {
        "accuracy": (tn + tp) / (tn + fp + fn + tp),
        "f1": 2 * tp / (2 * tp + fp + fn) if tp else 0.0,
        "p_rule": min(rates.min() / rates.max() if rates.any() else np.nan for rates in selection),
        "dp_gap": _widest(selection),
        "eo_gap": eo_gap,
        "fpr_gap": fpr_gap,
        "odds_gap": np.maximum(eo_gap, fpr_gap),
    }


def regression_metrics(y: Array, predicted: Array, groupings: list[Array], mass: Array | None) -> dict[str, float]:
    error = np.average((y - predicted) ** 2, weights=mass)
    variance = np.average((y - np.average(y, weights=mass)) ** 2, weights=mass)
    means = [_ratios(np.bincount(groups, weighted(predicted, mass)), np.bincount(groups, mass)) for groups in groupings]
    return {"r2": 1 - error / variance if variance else np.nan, "rmse": error**0.5, "mean_gap": _widest(means)}


def _ratios(sums: Array, sizes: Array) -> Array:
    """A group with no rows that count has no rate."""
    return sums[sizes > 0] / sizes[sizes > 0]


def _widest(rates: list[Array]) -> float:
    """With one group there is no gap to see, which is not a gap of 0."""
    return max((float(np.ptp(each)) for each in rates if len(each) > 1), default=np.nan)
