"""`audit`: read the inputs, measure, and judge."""

from collections.abc import Hashable, Mapping, Sequence
from math import inf
from typing import Any, Literal

from numpy.typing import ArrayLike

from ..base.errors import Argument, InputError, check_number
from ..data.align import Aligned, align
from ..data.missing import Missing, check_missing_columns
from ..data.proxy import Proxy
from ..fairness.rates import FEWEST_SHOWN
from .examination import Examination, Settings
from .inputs import read_audit_data
from .predictions import favourable_class, read_predictions
from .records import row_count
from .result import Audit
from .tables import Judgement


def audit(
    y: ArrayLike | None,
    y_pred: ArrayLike | None = None,
    y_score: ArrayLike | None = None,
    *,
    sensitive_features: ArrayLike | Proxy,
    reference: Hashable | Mapping[str, Hashable] = None,
    pos_label: Hashable = None,
    favourable: Hashable = None,
    cutoff: float | None = None,
    tolerance: float = 0.05,
    alpha: float = 0.05,
    sample_weight: ArrayLike | None = None,
    weight_type: Literal["sampling", "frequency"] = "sampling",
    strata: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    categorical: str | Sequence[str] | None = None,
    continuous: str | Sequence[str] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    missing: Missing = None,
    spline: bool = True,
    small_sample: bool = True,
) -> Audit:
    """Test any model's decisions, scores or predictions against each fairness criterion that they allow.

    Parameters
    ----------
    y : array-like or None
        The true outcomes. They may have gaps, or be None: each criterion uses the rows that it can.
    y_pred : array-like, optional
        The decisions, in the values of `y`, or a regression's predictions.
    y_score : array-like, optional
        The probability of the positive class. Scores outside 0 to 1 give means and AUCs, but no calibration.
    sensitive_features : array-like, DataFrame or Proxy
        One or more columns of groups or quantities, or the probabilities of some groups.
    reference : group or dict, optional
        A control group, or ``{column: group}``. By default gaps are taken from the largest group, and ratios to the
        most selected one.
    pos_label : label, optional
        The class that rates count as positive. Text labels need it, unless the one that sorts last is plainly
        positive, as "yes" is.
    favourable : label, optional
        The decision that people want, for the four-fifths rule. Without it the ratio is given for both decisions,
        unless one is plainly favourable, as "hired" is.
    cutoff : float, optional
        A score of this or more is the positive decision. It cuts `y_pred`, or else `y_score`. If both decisions and
        scores are given, it is only named in the report.
    tolerance : float, default 0.05
        The gap between two rates that is small enough: five percentage points. Two means may differ by twice as many
        standard deviations.
    alpha : float, default 0.05
        The chance of any false alarm, and of a false pass. Intervals have the level 1 - `alpha`.
    sample_weight : array-like, optional
        Each row's weight.
    weight_type : {"sampling", "frequency"}, default "sampling"
        Whether the weights are a survey's, whose scale does not matter, or counts of rows.
    strata : array-like or DataFrame, optional
        Columns to control for. Only rows that agree in all of them are compared.
    clusters : array-like, optional
        An id that the rows of one person share.
    categorical : str or list of str, optional
        Sensitive columns whose numbers are codes for groups.
    continuous : str or list of str, optional
        Sensitive columns that are quantities.
    bands : dict, optional
        Where a quantity's groups begin. ``{"age": [25, 62]}`` gives under 25, 25 to 61, and 62 and over.
    missing : list or dict, optional
        More words or codes that mean "not known", in every column, or ``{column: list}``.
    spline : bool, default True
        Whether to look for curved dependence on a continuous column, or only for a trend.
    small_sample : bool, default True
        False compares every empirical-likelihood statistic with the paper's plain chi-squared.

    Returns
    -------
    Audit
        The findings.

    Examples
    --------
    >>> import elconstraint as elc
    >>> hired = [1] * 300 + [0] * 200 + [1] * 150 + [0] * 350
    >>> found = elc.audit(None, hired, sensitive_features=["men"] * 500 + ["women"] * 500, favourable=1)
    >>> found.ratios[["group", "reference", "ratio", "four_fifths"]]
       group reference  ratio four_fifths
    0  women       men    0.5       fails
    """
    check_number("alpha", alpha, 0, 1, strict=True)
    check_number("tolerance", tolerance, 0, 1)
    decisions_given = y_pred is not None and y_score is not None
    if cutoff is not None:
        check_number("cutoff", cutoff, -inf, inf)
    if sensitive_features is None:
        raise InputError("An audit needs sensitive_features, and it is None.")
    if y_pred is None and y_score is None:
        raise InputError("An audit needs decisions in y_pred or scores in y_score, and both are None.")
    aligned = align(
        missing=missing,
        y=y,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        y_score=y_score,
        sample_weight=sample_weight,
        strata=strata,
        clusters=clusters,
    )
    check_missing_columns(missing, [name for header in aligned.headers.values() for name in header.names])
    predictions = read_predictions(aligned, pos_label, favourable, cutoff)
    data = read_audit_data(aligned, predictions, weight_type, categorical, continuous, bands)
    if favourable is not None and not data.classes:
        raise InputError("Scores have no favourable decision until they are cut. Give ", Argument("cutoff"), " too.")
    wanted = favourable_class(data.classes, favourable) if data.classes else None
    settings = Settings(
        float(alpha), float(tolerance), data.controls(reference), wanted, bool(spline), bool(small_sample)
    )
    judgement = Judgement(Examination(data, settings))
    about = _about(judgement, aligned, None if sample_weight is None else weight_type)
    return Audit(about, judgement.tables(), judgement.groups(FEWEST_SHOWN), judgement.exam, cutoff, decisions_given)


def _about(judgement: Judgement, aligned: Aligned, weights: str | None) -> dict[str, Any]:
    exam, rule = judgement.exam, judgement.rule
    data, settings = exam.data, exam.settings
    return {
        "rows": row_count(exam.rows),
        "audited": "decisions" if data.has_decisions else "scores",
        "outcomes": row_count(exam.rows_tested[:, :2].sum()) if data.has_outcomes else None,
        "rows_tested": row_count(exam.rows_tested.sum()),
        "outcomes_known": exam.shares_known
        if data.has_decisions and data.has_outcomes and exam.outcomes_follow_decisions
        else None,
        "share_positive": exam.share_positive if data.has_decisions else None,
        "sensitive": [column.describe() for column in data.columns],
        "proxy": data.is_proxy,
        "classes": list(data.classes or ()),
        "positive": data.classes.positive if data.classes else None,
        "favourable": None if settings.favourable is None or not data.classes else data.classes[settings.favourable],
        "four_fifths": rule.verdict if rule else None,
        "four_fifths_by_decision": rule.by_decision if rule else [],
        "reference": {each.name: each.groups[exam.reference(each)] for each in data.by_column},
        "controls": list(settings.controls),
        "criteria": {criterion: list(measures) for criterion, measures in exam.criteria.items()},
        "alpha": settings.alpha,
        "tolerance": settings.tolerance,
        "weights": weights,
        "strata": aligned.headers["strata"].names if "strata" in aligned.headers else [],
        "cells_left_out": judgement.cells_left_out,
        "clusters": data.clusters,
        "scores": "probabilities" if exam.has_probabilities else "ranks" if data.has_scores else None,
        "spline": settings.spline,
        "small_sample": settings.small_sample,
        "base_rates_differ": exam.tests.base_rates_differ,
    }
