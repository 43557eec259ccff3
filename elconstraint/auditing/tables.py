"""An examination's measurements, judged together and laid out as the rows of an audit's tables."""

from collections import defaultdict
from math import isnan, nan

from .examination import Examination, GroupGap
from .groups import Record, calibration_curves, group_rates, row_count
from .rates import BIAS, PARITIES, RATES
from .verdicts import (
    DISPARITY,
    INCONCLUSIVE,
    GapFinding,
    criterion_verdict,
    four_fifths,
    growth_to_reject,
    holm,
    rows_needed,
    weigh_gap,
    weigh_subgroup,
)

RATES_OF = PARITIES | {"calibration": (BIAS,)}
# Taken in reverse, so that each rate ends with the first and narrowest criterion that names it.
CRITERION_OF = {rate: criterion for criterion, rates in reversed(RATES_OF.items()) for rate in rates}


def tabulate(exam: Examination) -> dict[str, list[Record]]:
    alpha, tolerance = exam.settings.alpha, exam.settings.tolerance
    subgroup_p = holm([subgroup.test.p_value for subgroup in exam.subgroups])
    adjusted = _adjusted_p_values(exam, subgroup_p)
    weighed = [weigh_gap(gap.contrast, gap.limits, alpha, len(exam.gaps), tolerance) for gap in exam.gaps]
    errors = [
        weigh_subgroup(subgroup, p, alpha, len(subgroup_p), tolerance)
        for subgroup, p in zip(exam.subgroups, subgroup_p, strict=True)
    ]
    gaps = list(zip(exam.gaps, weighed, strict=True))
    evidence = {name: [each for gap, each in gaps if gap.rate in rates] for name, rates in PARITIES.items()}
    evidence["calibration"] = errors
    return {
        "table": [_criterion(exam, name, adjusted[name], evidence[name]) for name in exam.tests],
        "groups": group_rates(exam.study),
        "gaps": [
            {"rate": gap.rate}
            | _comparison(exam, gap, "gap")
            | {"verdict": each.verdict(adjusted[CRITERION_OF[gap.rate]] < alpha)}
            for gap, each in gaps
        ],
        "ratios": [_comparison(exam, r, "ratio") | {"four_fifths": four_fifths(*r.limits)} for r in exam.ratios],
        "dependence": [
            {"rate": rate, "column": column, "max_correlation": dependence.correlation}
            for rate, parity in exam.parities.items()
            for column, dependence in parity.dependence.items()
        ],
        "subgroups": _subgroups(exam, subgroup_p, errors, adjusted.get("calibration", 1) < alpha),
        "curves": calibration_curves(exam.study) if exam.has_probabilities else [],
    }


def _adjusted_p_values(exam: Examination, subgroup_p: list[float]) -> dict[str, float]:
    """The search through the subgroups is one more test in the family, and speaks for calibration."""
    search = [min(subgroup_p)] if subgroup_p else []
    family = holm([test.p_value for test in exam.tests.values()] + search)
    adjusted = dict(zip(exam.tests, family, strict=False))
    if search:
        adjusted["calibration"] = min(adjusted["calibration"], family[-1])
    return adjusted


def _criterion(exam: Examination, name: str, adjusted_p: float, evidence: list[GapFinding]) -> Record:
    tolerance, test = exam.settings.tolerance, exam.tests[name]
    parities = [exam.parities[rate] for rate in RATES_OF[name] if rate in exam.parities]
    # Rates that all lie within the tolerance of one another have a standard deviation of at most half of it.
    curved = any(
        parity.dependence[column.name].spread > tolerance / 2
        for parity in parities
        for column in exam.study.columns
        if not column.groups
    )
    verdict = criterion_verdict(adjusted_p < exam.settings.alpha, evidence, curved)
    growth = growth_to_reject(test, exam.settings.alpha, len(exam.tests))
    return {
        "criterion": name,
        "statistic": test.statistic,
        "df": test.df,
        "p_value": test.p_value,
        "adjusted_p_value": adjusted_p,
        "verdict": verdict,
        "max_gap": _max_gap([gap for gap in exam.gaps if gap.rate in RATES_OF[name]]),
        "rows_needed": rows_needed(evidence, growth, exam.rows, tolerance) if verdict == INCONCLUSIVE else None,
        "method": test.method,
    }


def _max_gap(gaps: list[GroupGap]) -> float:
    """The widest range of a rate over one column's groups. Calibration's gaps are from the scores instead."""
    ranges: dict[tuple[str, str, int], list[float]] = defaultdict(lambda: [0.0])
    for gap in gaps:
        if not isnan(gap.contrast.estimate):
            ranges[gap.rate, gap.column.name, gap.group if gap.rate == BIAS else 0].append(gap.contrast.estimate)
    return max((max(each) - min(each) for each in ranges.values()), default=nan)


def _comparison(exam: Examination, comparison: GroupGap, kind: str) -> Record:
    rate, column, group, contrast, (low, high) = comparison
    return {
        "column": column.name,
        "group": column.bands[group],
        "reference": column.bands[exam.settings.references[column.name]] if rate in RATES else "its scores",
        "group_rate": contrast.rates[0],
        "reference_rate": contrast.rates[1],
        kind: contrast.estimate,
        "low": low,
        "high": high,
        "method": contrast.method,
    }


def _subgroups(exam: Examination, adjusted: list[float], errors: list[GapFinding], rejected: bool) -> list[Record]:
    """Worst first: those shown to be off, and then by the error that is left once chance is allowed for."""
    ranked = sorted(
        zip(exam.subgroups, adjusted, errors, strict=True),
        key=lambda each: (each[2].verdict(rejected) != DISPARITY, each[0].margin(exam.settings.alpha) - each[0].error),
    )
    return [
        {
            "subgroup": subgroup.name,
            "rows": row_count(subgroup.rows),
            "mean_score": subgroup.mean_score,
            "base_rate": subgroup.base_rate,
            "error": subgroup.error,
            "p_value": subgroup.test.p_value,
            "adjusted_p_value": p_value,
            "verdict": evidence.verdict(rejected),
        }
        for subgroup, p_value, evidence in ranked
    ]
