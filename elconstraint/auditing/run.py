"""`audit`: read the inputs, measure, and judge."""

from collections.abc import Sequence
from typing import Any

from ..base.errors import InputError, check_number
from ..data.align import align
from .examination import Examination, Settings
from .record import Audit
from .study import read_study
from .tables import tabulate


def audit(
    y: Any,
    y_pred: Any,
    y_score: Any = None,
    *,
    sensitive_features: Any,
    reference: Any = None,
    pos_label: Any = None,
    favourable: Any = None,
    tolerance: float = 0.05,
    alpha: float = 0.05,
    sample_weight: Any = None,
    weight_type: str = "sampling",
    strata: Any = None,
    clusters: Any = None,
    categorical: str | Sequence[str] | None = None,
    continuous: str | Sequence[str] | None = None,
    spline: bool = True,
    small_sample: bool = True,
) -> Audit:
    """Test a classifier's decisions `y_pred`, and its scores if given, against each fairness criterion.

    y_score: the probability of the positive class. Scores outside [0, 1] give AUCs, but no calibration.
    reference: the group that others are compared with, or {column: group}. By default, the largest.
    pos_label: the class that rates count as positive. By default, the one that sorts last.
    favourable: the decision that people want, for the four-fifths ratio. By default, the positive class.
    tolerance: the gap between two rates that is small enough; 0.05 is five percentage points.
    alpha: the chance of any false alarm. Intervals have the level 1 − alpha.
    strata: columns to control for. Only rows that agree in all of them are compared.
    clusters: an id that the rows of one person share.
    spline: whether to look for curved dependence on a continuous column, or only for a trend.
    small_sample: False compares every joint EL statistic with the paper's plain χ².
    """
    check_number("alpha", alpha, 0, 1, strict=True)
    check_number("tolerance", tolerance, 0, 1)
    required = {"y": y, "y_pred": y_pred, "sensitive_features": sensitive_features}
    for name, given in required.items():
        if given is None:
            raise InputError(f"An audit needs {name}, and it is None.")
    aligned = align(**required, y_score=y_score, sample_weight=sample_weight, strata=strata, clusters=clusters)
    study = read_study(aligned, pos_label, weight_type, categorical, continuous)
    settings = Settings(
        alpha=float(alpha),
        tolerance=float(tolerance),
        references=study.references(reference),
        favourable=study.class_number(favourable),
        spline=bool(spline),
        small_sample=bool(small_sample),
    )
    examination = Examination(study, settings)
    negative, positive = study.classes
    about = {
        "rows": examination.rows,
        "sensitive": [column.describe() for column in study.columns],
        "positive": positive,
        "favourable": positive if settings.favourable else negative,
        "reference": {column.name: column.bands[settings.references[column.name]] for column in study.columns},
        "alpha": settings.alpha,
        "tolerance": settings.tolerance,
        "weights": None if sample_weight is None else weight_type,
        "strata": [] if strata is None else aligned.headers["strata"].names,
        "clusters": study.clusters,
        "scores": "probabilities" if examination.has_probabilities else "ranks" if study.scored else None,
        "spline": settings.spline,
        "small_sample": settings.small_sample,
        "base_rates_differ": examination.base_rates_differ,
    }
    # A fresh examination serves posteriors, so that the audit does not hold every moment of every row.
    return Audit(about, tabulate(examination), Examination(study, settings))
