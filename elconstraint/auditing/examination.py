"""Every measurement of one study, each made once and only when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..data.sensitive import SensitiveColumn
from .calibration import calibration_test, score_bias, scores_are_probabilities
from .contrasts import Contrast, compare
from .groups import ALL_RATES, row_count
from .joint import JointTest
from .parity import Parity, measure_parities, parity_test
from .rates import BIAS, PARITIES, RATES
from .study import AuditData
from .subgroups import Subgroup, subgroups


class Settings(NamedTuple):
    alpha: float
    tolerance: float
    references: dict[str, int]
    favourable: int
    spline: bool
    small_sample: bool


class GroupGap(NamedTuple):
    rate: str
    column: SensitiveColumn
    group: int
    contrast: Contrast
    limits: tuple[float, float]


@dataclass(frozen=True)
class Examination:
    study: AuditData
    settings: Settings

    @cached_property
    def rows(self) -> float:
        return row_count(next(iter(self.study.sizes.values())).sum())

    @cached_property
    def has_probabilities(self) -> bool:
        return scores_are_probabilities(self.study)

    @cached_property
    def parities(self) -> dict[str, Parity]:
        return measure_parities(self.study, ALL_RATES, self.settings.spline)

    @cached_property
    def tests(self) -> dict[str, JointTest]:
        small_sample = self.settings.small_sample
        tests = {
            criterion: parity_test([self.parities[r] for r in rates if r in self.parities], small_sample)
            for criterion, rates in PARITIES.items()
        }
        if self.has_probabilities:
            tests["calibration"] = calibration_test(self.study, self.settings.spline, small_sample)
        return tests

    @property
    def base_rates_differ(self) -> bool:
        return parity_test([self.parities["base_rate"]], small_sample=True).p_value < self.settings.alpha

    @cached_property
    def gaps(self) -> list[GroupGap]:
        return [gap for rate in [*RATES, *[BIAS] * self.has_probabilities] for gap in self._comparisons(rate)]

    @cached_property
    def ratios(self) -> list[GroupGap]:
        return self._comparisons("selection_rate", as_ratio=True)

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        return list(subgroups(self.study, self.settings.tolerance)) if self.has_probabilities else []

    def contrast(self, rate: str, column: str, group: int, as_ratio: bool = False) -> Contrast:
        settings = self.settings
        if rate == BIAS:
            return score_bias(self.study, column, group, settings.small_sample)
        counted = RATES[rate]._replace(value=settings.favourable) if as_ratio else RATES[rate]
        return compare(self.study, counted, column, group, settings.references[column], settings.small_sample, as_ratio)

    def _comparisons(self, rate: str, as_ratio: bool = False) -> list[GroupGap]:
        found = []
        for column in self.study.columns:
            for group in self.study.bands(column):
                if rate == BIAS or group != self.settings.references[column.name]:
                    contrast = self.contrast(rate, column.name, group, as_ratio)
                    found.append(GroupGap(rate, column, group, contrast, contrast.limits(self.settings.alpha)))
        return found
