"""An examination's measurements, judged together and laid out as the rows of an audit's tables."""

from math import nan

import numpy as np

from ..base.blocks import Array, take
from ..base.forks import cached_property
from ..fairness.intervals import RateInterval, exact_interval
from ..fairness.rates import FEWEST_SHOWN
from .cells import compare_cells
from .estimates import EXACT, STUDENT, Estimates, Pairs
from .examination import Examination
from .four_fifths import FAILS, FOUR_FIFTHS, PASSES, Rule, apply_rule
from .groupings import Grouping
from .measures import BIAS, MEANS, MIX_DECISIONS, SELECTION, SHARES
from .records import Record, as_records, comparison_records, row_count, row_counts
from .scores import areas_under_curves, calibration_curves, cutoff_curves
from .verdicts import (
    COIN,
    DISPARITY,
    INCONCLUSIVE,
    WITHIN,
    Shown,
    criterion_verdict,
    growth_to_reject,
    holm,
    rows_needed,
    together,
    weigh_gaps,
    weigh_limits,
    weigh_subgroups,
)


class Judgement:
    """Holds the levels at which gaps are weighed, since each depends on how many questions the whole audit asks."""

    def __init__(self, exam: Examination) -> None:
        self.exam, self.alpha, self.tolerance = exam, exam.settings.alpha, exam.settings.tolerance
        self.columns = exam.data.by_column
        known = np.array([grouping.known.sum() for grouping in self.columns])
        self.alarm_level = self.alpha / (len(exam.compared) * (known @ (known - 1)) / 2)
        self.pass_level = self.alpha / len(exam.compared)
        self.cells, self.cells_left_out = compare_cells(exam, self.pass_level)
        self._vetoes = {(cell["rate"], cell["column"]) for cell in self.cells if cell["verdict"] == DISPARITY}
        self.rule: Rule | None = apply_rule(exam) if exam.data.has_decisions else None
        if self.rule and PASSES in self.rule.by_decision:
            self.rule = self.rule.in_doubt(self._doubts_rule)

    def _doubts_rule(self, decision: int) -> bool:
        """Whether a stratum, or the curve along a quantity, shows what the ratios of whole groups average away."""
        for cell in self.cells:
            if cell["rate"] == SELECTION and cell["verdict"] == DISPARITY:
                low, high = sorted(abs(1 - decision - cell[side]) for side in ("group_rate", "reference_rate"))
                if low < FOUR_FIFTHS * high:
                    return True
        parity = self.criteria["demographic_parity"]
        return parity["verdict"] == DISPARITY and parity["max_gap"] < self.tolerance and not self._vetoes

    def tables(self) -> dict[str, list[Record]]:
        exam, data = self.exam, self.exam.data
        rates = [name for name in exam.compared if name in SHARES]
        means = [name for name in MEANS if name in exam.estimates(self.columns[0])]
        favourable = exam.settings.favourable
        return {
            "table": list(self.criteria.values()),
            "groups": self.groups(),
            "gaps": [row for name in rates for each in self.columns for row in self._gaps(name, each)] + self._biases(),
            "means": [row for name in means for each in self.columns for row in self._gaps(name, each)],
            "pairs": [self._worst_pair(name, each) for name in exam.compared for each in self.columns],
            "ratios": self.rule.ratios if self.rule else [],
            "cells": self.cells,
            "dependence": [
                {"rate": name, "column": column, "max_correlation": dependence.correlation}
                for name, by_column in exam.tests.dependence.items()
                for column, dependence in by_column.items()
            ],
            "subgroups": self._subgroups(),
            "curves": calibration_curves(data) if exam.tests_calibration else [],
            "cutoffs": cutoff_curves(data, 1 if favourable is None else favourable) if data.has_scores else [],
        }

    def groups(self, fewest: int = 0) -> list[Record]:
        """With a figure of under `fewest` rows withheld."""
        records, start = [], 0
        for grouping in self.columns:
            count, estimates = len(grouping.keys), self.exam.estimates(grouping)
            columns = {
                "column": grouping.name,
                "group": np.array(grouping.groups, object),
                "rows": row_counts(grouping.rows),
            }
            for name in (name for name in (*SHARES, *MEANS) if name in estimates):
                shown, other = estimates[name].rows >= fewest, estimates[name].weighted
                columns[name] = np.where(shown, estimates[name].crude, nan)
                columns |= {} if other is None else {f"weighted_{name}": np.where(shown, other, nan)}
            if self._areas is not None:
                outcomes = estimates["base_rate"]
                rarer = np.round(outcomes.rows * np.minimum(outcomes.crude, 1 - outcomes.crude))
                columns["auc"] = np.where(rarer >= fewest, self._areas[start : start + count], nan)
            records += as_records(columns | {"known": grouping.known}, count)
            start += count
        return records

    @cached_property
    def criteria(self) -> dict[str, Record]:
        return {name: self._criterion(name) for name in self.exam.tests.of_criteria}

    @cached_property
    def _areas(self) -> Array | None:
        data = self.exam.data
        return (
            areas_under_curves(data)
            if data.has_scores and data.has_outcomes and data.classes and not data.is_proxy
            else None
        )

    @cached_property
    def _every_pair(self) -> dict[tuple[str, str], tuple[Pairs, Shown]]:
        found = {}
        for grouping in self.columns:
            known = np.flatnonzero(grouping.known)
            pairs = Pairs(*known[np.array(np.triu_indices(len(known), 1))])
            for name in self.exam.compared:
                found[name, grouping.name] = pairs, self._weigh(self.exam.estimates(grouping)[name], pairs)
        return found

    @cached_property
    def _subgroup_p(self) -> list[float]:
        return holm([subgroup.test.p_value for subgroup in self.exam.subgroups])

    @cached_property
    def _errors(self) -> Shown:
        return weigh_subgroups(self.exam.subgroups, self._subgroup_p, self.alpha, self.tolerance)

    @cached_property
    def _adjusted_p(self) -> dict[str, float]:
        """The search through the subgroups is one more test in the family, and speaks for calibration."""
        tests, search = self.exam.tests.of_criteria, [min(self._subgroup_p)] if self._subgroup_p else []
        family = holm([test.p_value for test in tests.values()] + search)
        adjusted = dict(zip(tests, family, strict=False))
        return adjusted | ({"calibration": min(adjusted["calibration"], family[-1])} if search else {})

    def _weigh(self, estimates: Estimates, pairs: Pairs) -> Shown:
        return weigh_gaps(estimates, pairs, self.alarm_level, self.pass_level, self.tolerance)

    def _rejected(self, measure: str) -> bool:
        """By the first and narrowest criterion that names the measure."""
        criterion = next(criterion for criterion, names in self.exam.criteria.items() if measure in names)
        return self._adjusted_p[criterion] < self.alpha

    def _is_curved(self, measure: str, column: str) -> bool:
        """Whether a rate moves further along a continuous column than its thirds let on."""
        dependence = self.exam.tests.dependence.get(measure, {}).get(column)
        if dependence is None or next(each for each in self.exam.data.columns if each.name == column).groups:
            return False
        # Rates that all lie within the tolerance of one another have a standard deviation of at most half of it.
        return (dependence.spread if measure in SHARES else COIN * dependence.correlation) > self.tolerance / 2

    def _may_pass(self, measure: str) -> bool:
        return not (measure in MIX_DECISIONS and self.exam.outcomes_follow_decisions)

    def _criterion(self, criterion: str) -> Record:
        exam, test = self.exam, self.exam.tests.of_criteria[criterion]
        names = [name for name in exam.criteria.get(criterion, ()) if name in exam.compared]
        rejected, verdict, widest, needed = self._adjusted_p[criterion] < self.alpha, INCONCLUSIVE, nan, None
        if criterion == "calibration":
            shown, vetoed = self._errors, False
            rows = exam.rows_tested[:, :2].sum()
            widest = max((abs(row["gap"]) for row in self._biases() if row["fewest_rows"] >= FEWEST_SHOWN), default=nan)
        elif names:
            shown = together([self._every_pair[name, each.name][1] for name in names for each in self.columns])
            vetoed = (
                bool((shown.least > self.tolerance).any())
                or any(measure in names for measure, _ in self._vetoes)
                or (rejected and any(self._is_curved(name, each.name) for name in names for each in self.columns))
                or (criterion == "demographic_parity" and self.rule is not None and self.rule.verdict == FAILS)
            )
            rows = sum(exam.rows_of(name) for name in names)
            widest = np.fmax.reduce([self._widest_gap(name, each) for name in names for each in self.columns])
        if names or criterion == "calibration":
            verdict = criterion_verdict(rejected, shown, vetoed, all(map(self._may_pass, names)))
            if verdict == INCONCLUSIVE:
                growth = growth_to_reject(test, self.alpha, len(self._adjusted_p))
                needed = (
                    rows_needed(shown, growth, exam.rows, self.tolerance) if all(map(self._may_pass, names)) else None
                )
        return {
            "criterion": criterion,
            "statistic": test.statistic,
            "df": test.df,
            "p_value": test.p_value,
            "adjusted_p_value": self._adjusted_p[criterion],
            "verdict": verdict,
            "max_gap": float(widest),
            "rows_needed": needed,
            "method": test.method,
            "rows": row_count(rows) if names or criterion == "calibration" else 0,
        }

    def _widest_gap(self, measure: str, grouping: Grouping) -> float:
        estimates, (pairs, _) = self.exam.estimates(grouping)[measure], self._every_pair[measure, grouping.name]
        gaps = np.abs(np.subtract(*estimates.values(pairs)))[estimates.fewest_rows(pairs) >= FEWEST_SHOWN]
        return float(np.fmax.reduce(gaps, initial=nan))

    def _gaps(self, measure: str, grouping: Grouping) -> list[Record]:
        reference = self.exam.reference(grouping)
        groups = np.setdiff1d(np.flatnonzero(grouping.known), reference)
        return self._compare(measure, grouping, Pairs(groups, np.full(len(groups), reference)))

    def _worst_pair(self, measure: str, grouping: Grouping) -> Record:
        """The two groups that are shown to be furthest apart, or else seen to be. The lower stands first."""
        estimates, (pairs, shown) = self.exam.estimates(grouping)[measure], self._every_pair[measure, grouping.name]
        merit = np.where(
            shown.nonzero & ~shown.small, 1e6 + shown.least, np.nan_to_num(shown.size, nan=-1).clip(max=1e5)
        )
        pair = take(pairs, np.where(estimates.fewest_rows(pairs) >= FEWEST_SHOWN, merit, -2).argmax(0, keepdims=True))
        (record,) = self._compare(
            measure, grouping, Pairs(*pair[::-1]) if np.greater(*estimates.values(pair)) else pair
        )
        return record

    def _compare(self, measure: str, grouping: Grouping, pairs: Pairs) -> list[Record]:
        estimates = self.exam.estimates(grouping)[measure]
        columns = dict(zip(("group_rate", "reference_rate"), estimates.values(pairs), strict=True))
        columns |= zip(("gap", "low", "high"), estimates.gaps(pairs, self.alpha), strict=True)
        if not estimates.is_rate:
            columns |= zip(("smd", "smd_low", "smd_high"), estimates.standardised_gaps(pairs, self.alpha), strict=True)
        if estimates.weighted is not None:
            columns["weighted_gap"] = estimates.weighted[pairs.group] - estimates.weighted[pairs.other]
        columns["method"] = estimates.methods(pairs)
        if measure in self.exam.compared:
            verdicts = self._weigh(estimates, pairs).verdicts(self._rejected(measure), self.tolerance)
            curved = self._rejected(measure) and self._is_curved(measure, grouping.name)
            contradicted = curved or (measure, grouping.name) in self._vetoes
            withdrawn = (verdicts == WITHIN) & (contradicted or not self._may_pass(measure))
            columns["verdict"] = np.where(withdrawn, INCONCLUSIVE, verdicts)
        return [{"rate": measure} | row for row in comparison_records(grouping, estimates, pairs, columns)]

    def _biases(self) -> list[Record]:
        return self._bias_records if self.exam.tests_calibration else []

    @cached_property
    def _bias_records(self) -> list[Record]:
        """Calibration's gap: a group's rate of positive outcomes minus its own mean score."""
        level = self.alpha / sum(grouping.known.sum() for grouping in self.columns)
        records = []
        for grouping in self.columns:
            outcomes, bias = (
                self.exam.estimate(grouping, [name], stratified=False)[name] for name in ("base_rate", BIAS)
            )
            gap, low, high = bias_interval(outcomes, bias, self.alpha)
            wide = bias_interval(outcomes, bias, level)
            shown = weigh_limits(wide, wide, level, level, self.tolerance)
            columns = {
                "rate": BIAS,
                "column": grouping.name,
                "group": np.array(grouping.groups, object),
                "reference": "its scores",
                "group_rate": outcomes.crude,
                "reference_rate": outcomes.crude - gap,
                "gap": gap,
                "low": low,
                "high": high,
                "method": np.where(outcomes.is_sparse.ravel(), EXACT, STUDENT),
                "verdict": shown.verdicts(self._adjusted_p["calibration"] < self.alpha, np.inf),
                "fewest_rows": row_counts(outcomes.rows),
            }
            records += [row for row, known in zip(as_records(columns, len(gap)), grouping.known, strict=True) if known]
        return records

    def _subgroups(self) -> list[Record]:
        """Worst first: those shown to be off, and then by the error that is left once chance is allowed for."""
        if not self.exam.subgroups:
            return []
        verdicts = self._errors.verdicts(self._adjusted_p["calibration"] < self.alpha, self.tolerance).tolist()
        ranked = sorted(
            zip(self.exam.subgroups, self._subgroup_p, verdicts, strict=True),
            key=lambda each: (each[2] != DISPARITY, each[0].margin(self.alpha) - each[0].error),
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
                "verdict": verdict,
            }
            for subgroup, p_value, verdict in ranked
        ]


def bias_interval(outcomes: Estimates, bias: Estimates, alpha: float) -> RateInterval:
    """Where outcomes are rare the residuals say too little, and the exact limits of their rate take over."""
    gap, low, high = (each.flatten() for each in bias.interval(alpha))
    sparse = outcomes.is_sparse.ravel()
    rate, *exact = exact_interval(outcomes.crude[sparse], outcomes.units.ravel()[sparse], alpha)
    low[sparse], high[sparse] = np.array(exact) - rate + gap[sparse]
    return RateInterval(gap, np.fmax(low, -1), np.fmin(high, 1))
