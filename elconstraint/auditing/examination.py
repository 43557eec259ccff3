"""Every measurement of one audit, each made once and only when it is asked for."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, weighted
from ..base.forks import cached_property
from .basis import Basis, make_basis
from .blocks import AuditRows
from .by_group import estimate_by_group
from .by_proxy import estimate_by_proxy
from .calibration import calibration_test, scores_are_probabilities
from .estimates import Estimates
from .groupings import Grouping
from .inputs import AuditData, with_a_group
from .joint import JointTest
from .measures import DECISION_CRITERIA, MEASURES, MIX_DECISIONS, SCORE, SCORE_CRITERIA, SELECTION, SHARES
from .parity import Dependence, Parity, measure_parity, parity_test, prepare
from .subgroups import Subgroup, subgroups

ALIKE = 0.8  # outcomes count as equally well known after both decisions down to this ratio of the shares known


class Settings(NamedTuple):
    alpha: float = 0.05
    tolerance: float = 0.05
    controls: dict[str, int] = {}  # noqa: RUF012  # the reference groups that the user named
    favourable: int | None = None
    spline: bool = True
    small_sample: bool = True


class Tests(NamedTuple):
    of_criteria: dict[str, JointTest]
    dependence: dict[str, dict[str, Dependence]]  # by measure and column
    base_rates_differ: bool


@dataclass(frozen=True)
class Examination:
    data: AuditData
    settings: Settings
    _estimates: dict[int, dict[str, Estimates]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> float:
        return float(self.data.sliced_cells.sum(lambda rows: weighted(np.ones(len(rows.y)), rows.counts).sum()))

    @property
    def share_positive(self) -> float:
        positive, mass = self.data.cells.sum(lambda rows: (rows.mass @ rows.decision, rows.mass.sum()))
        return float(positive / mass)

    @cached_property
    def rows_tested(self) -> Array:
        """Rows with a known group: by decision, and by whether the outcome is negative, positive or not known."""

        def count(block: AuditRows) -> Array:
            rows = with_a_group(block, self.data.columns)
            outcome = np.where(np.isnan(rows.y), 2, rows.y if self.data.classes else 0)
            return np.bincount((3 * rows.decision + outcome).astype(np.intp), rows.counts, 6).reshape(2, 3)

        return self.data.cells.sum(count)

    @cached_property
    def shares_known(self) -> list[float]:
        """Of the outcomes, after the negative and after the positive decision."""
        with np.errstate(invalid="ignore"):
            return (self.rows_tested[:, :2].sum(axis=1) / self.rows_tested.sum(axis=1)).tolist()

    @property
    def outcomes_follow_decisions(self) -> bool:
        """Whether the decision sways which outcomes are known, as when only approved loans can default."""
        known = self.shares_known
        return known[0] < ALIKE * known[1] or known[1] < ALIKE * known[0]

    @cached_property
    def unmeasurable(self) -> list[str]:
        """Where one decision has no outcome at all, these would come out alike for every group whatever the truth."""
        return list(MIX_DECISIONS) if self.data.has_outcomes and 0 in self.shares_known else []

    @cached_property
    def has_probabilities(self) -> bool:
        return scores_are_probabilities(self.data)

    @property
    def tests_calibration(self) -> bool:
        data = self.data
        known = self.rows_tested[:, :2].any()
        return bool(data.classes and known and self.has_probabilities and not data.is_proxy)

    @cached_property
    def criteria(self) -> dict[str, tuple[str, ...]]:
        """The measures that each criterion holds equal, but for calibration, which compares no groups."""
        data = self.data
        if not data.has_decisions:
            return SCORE_CRITERIA if data.has_outcomes and not data.classes else {"demographic_parity": (SCORE,)}
        if not data.has_outcomes:
            return {"demographic_parity": (SELECTION,)}
        # Predictive parity can still be asked of the one decision whose outcomes are known.
        blind = [
            name
            for name, share in SHARES.items()
            if share.rate.given == "decision" and self.shares_known[share.rate.label or 0] == 0
        ]
        return {name: tuple(rate for rate in rates if rate not in blind) for name, rates in DECISION_CRITERIA.items()}

    @cached_property
    def compared(self) -> list[str]:
        """The measures whose gaps decide a verdict."""
        wanted = {name for names in self.criteria.values() for name in names} - set(self.unmeasurable)
        return [name for name in MEASURES if name in wanted]

    @cached_property
    def basis(self) -> Basis:
        return make_basis(self.data.columns, self.settings.spline, self.settings.small_sample)

    @cached_property
    def tests(self) -> Tests:
        small_sample, dependence, tests = self.settings.small_sample, {}, {}
        parities: dict[str, Parity | None] = {}
        prepared = prepare(self.data, self.basis)

        def test(names: tuple[str, ...], small_sample: bool) -> JointTest:
            for name in names:
                if name not in parities and name not in self.unmeasurable:
                    parities[name] = parity = measure_parity(prepared, MEASURES[name])
                    dependence.update({name: parity.dependence} if parity else {})
            return parity_test([parity for name in names if (parity := parities.get(name))], small_sample)

        has_base_rates = bool(self.data.classes) and self.data.has_outcomes and self.data.has_decisions
        differ = has_base_rates and test(("base_rate",), True).p_value < self.settings.alpha
        waiting = list(self.criteria.items())
        while waiting:
            criterion, names = waiting.pop(0)
            tests[criterion] = test(names, small_sample)
            # A parity holds terms for every row, so it is kept only while a later criterion needs it.
            parities = {name: each for name, each in parities.items() if any(name in later for _, later in waiting)}
        if self.tests_calibration:
            tests["calibration"] = calibration_test(self.data, self.basis, small_sample)
        return Tests(tests, dependence, differ and not self.outcomes_follow_decisions)

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        return list(subgroups(self.data, self.settings.tolerance)) if self.tests_calibration else []

    def rows_of(self, measure: str) -> float:
        """How many rows the test of a measure can use."""
        decision, y = np.meshgrid([0, 1], [0, 1, np.nan], indexing="ij")
        kinds = AuditRows(y.ravel(), decision.ravel(), None, {}, None, None, None, None)
        return float(self.rows_tested.ravel() @ MEASURES[measure].among(kinds))

    def reference(self, grouping: Grouping) -> int:
        """The group that the others' gaps are taken from: the one named, or else the largest that is known."""
        return self.settings.controls.get(grouping.name, int((grouping.rows * grouping.known).argmax()))

    def estimates(self, grouping: Grouping) -> dict[str, Estimates]:
        """By measure. A sensitive column also gets those that are only shown."""
        place = next(at for at, each in enumerate(self.data.groupings) if each is grouping)
        if place not in self._estimates:
            data, names = self.data, list(self.compared)
            if grouping.kind == "column":
                names += ["base_rate"] * (bool(data.classes) and data.has_outcomes)
                names += [SCORE] * (data.has_scores and SCORE not in names)
            of_cells = [name for name in names if name in SHARES]
            found = self.estimate(grouping, of_cells) | self.estimate(grouping, [n for n in names if n not in SHARES])
            self._estimates[place] = found
        return self._estimates[place]

    def estimate(self, grouping: Grouping, names: list[str], stratified: bool = True) -> dict[str, Estimates]:
        """Of rates, or else of means."""
        if not names:
            return {}
        data, small_sample, measures = self.data, self.settings.small_sample, [MEASURES[name] for name in names]
        blocks = data.sliced_cells if names[0] in SHARES else data.sliced_rows
        if data.is_proxy:
            found = estimate_by_proxy(blocks, grouping, measures, small_sample)
        else:
            stratified = stratified and data.strata > 1
            found = estimate_by_group(
                blocks, grouping.codes, grouping.known, measures, stratified=stratified, small_sample=small_sample
            )
        return dict(zip(names, found, strict=True))
