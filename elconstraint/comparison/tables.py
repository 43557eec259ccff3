"""The fits as tables: a row for each candidate on each split, and a row for each candidate."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array
from ..base.errors import listing
from ..fairness.rates import PROXY_ASSUMPTIONS, SMALL_GROUP
from .candidates import INCUMBENT, UNCONSTRAINED, Candidate
from .evaluation import INFERENCE, MeasuredRows
from .experiment import OK, Experiment, Fit
from .metrics import OUTCOMES
from .paired import Trade, cost_bounds, lead_at_equal_gap

# Each EL path, and the paths that bound the same score directly.
RIVALS = {
    "el_decision": ("target_gap", "zafar_decision", "target_ratio"),
    "el_probability": ("zafar_probability",),
    "el_margin": ("zafar",),
}
VERSUS = ["method", "rival", "lead", "standard_error"]

Fits = dict[Candidate, Fit]


class Tables:
    """A comparison's figures, without its rows and models. `Comparison` describes the attributes."""

    def __init__(
        self,
        experiment: Experiment,
        candidates: list[Candidate],
        splits: Iterable[Fits],
        test: MeasuredRows,
        max_cost: float | None,
    ) -> None:
        yardstick = experiment.yardstick
        leads: list[tuple[str, str, float, float]] = []
        self._fits: list[Fits] = []
        for fits in splits:  # one at a time, since each holds several values for every test row
            leads += _leads(fits)
            self._fits.append(_with_cost_bounds(fits, experiment.reference))
        self.metrics = yardstick.metrics
        self.quality, self.gap, self.reference = self.metrics[0], yardstick.gap, experiment.reference
        columns = [*self.metrics, *yardstick.changes, "cost_bound", *INFERENCE, "seconds"]
        self.runs = _runs(candidates, self._fits, columns)
        self.table = self._means(candidates, columns)
        by_pair = pd.DataFrame(leads, columns=VERSUS).dropna().groupby(VERSUS[:2], sort=False, as_index=False)
        self.versus = by_pair.mean()
        self.choice = None if max_cost is None else self._fairest_within(max_cost)
        free = self._fits[0][candidates[0]].result
        assert free
        self.setting: dict[str, Any] = {
            "criterion": yardstick.scope.criterion,
            "sensitive": [column.describe() for column in yardstick.columns if column.name in test.sources],
            "column": experiment.column,
            "loss": free.model.loss,
            "penalty": free.setting["penalty"],
            "positive": str(yardstick.classes.positive) if yardstick.classes else None,
            "train_rows": free.setting["rows"],
            "test_rows": test.count,
            "repeats": experiment.repeats,
            "selection_rate": yardstick.options.get("selection_rate"),
            "payoff": None if yardstick.payoff is None else dict(zip(OUTCOMES, yardstick.payoff.tolist(), strict=True)),
            "max_cost": max_cost,
        }
        self.notes = [*_row_notes(test), *self._fit_notes(candidates)]

    def _means(self, candidates: Sequence[Candidate], columns: list[str]) -> pd.DataFrame:
        """Over the splits that gave a model. The splits overlap, so limits too are averaged, and do not narrow."""
        by_point = self.runs.groupby("point")
        table = by_point[columns].mean().rename_axis(None)
        table["p_value"] = by_point["p_value"].median()
        table.insert(0, "method", [each.method for each in candidates])
        table.insert(1, "level", [each.level for each in candidates])
        status = [_status(each) for each in self.runs["status"].to_numpy().reshape(-1, len(candidates)).T.tolist()]
        # A mean over only some splits is not comparable with the others, so it neither wins nor beats.
        quality = np.where(np.equal(status, OK), table[self.quality], np.nan)
        table = table.assign(pareto=unbeaten(quality, table[self.gap].to_numpy()), status=status)
        if len(self._fits) > 1:
            table = table.join(by_point[self.metrics].std().add_suffix("_sd"))
        return table.assign(
            score=[each.score for each in candidates],
            level_name=[each.level_name for each in candidates],
            constraint=list(map(str, candidates)),
        )

    def _fairest_within(self, max_cost: float) -> int | None:
        table = self.table
        shown = table[(table["status"] == OK) & (table["cost_bound"] < max_cost) & (table[f"{self.gap}_change"] < 0)]
        ranked = shown.sort_values([self.gap, self.quality], ascending=[True, False])
        return int(ranked.index[0]) if len(ranked) else None

    def _fit_notes(self, candidates: list[Candidate]) -> Iterator[str]:
        """One note for each thing said, whatever its figures."""
        said: dict[str, dict[str, str]] = {}
        for fits, each in product(self._fits, candidates):
            for message in fits[each].message.splitlines():
                said.setdefault(re.sub(r"[\d.,]*\d", "", message), {}).setdefault(each.label, message)
        fitted = sum(each.method != INCUMBENT for each in candidates)
        for by_label in said.values():
            (first, message), *_ = by_label.items()
            who = "Every model" if len(by_label) == fitted > 2 else ", ".join(by_label)
            yield f"{who}{f' (figures of {first})' * (len(set(by_label.values())) > 1)}: {message}"
        if stuck := dict.fromkeys(each.label for fits in self._fits for each in _poor_optima(fits)):
            yield f"{', '.join(stuck)}: A poor local optimum, since a stricter level fits better."


def unbeaten(quality: Array, gap: Array) -> Array:
    """Where no other point is at least as good in both, and better in one."""
    quality, gap = quality.round(12), gap.round(12)  # equal means can differ in their last digit
    as_good = (quality[:, None] >= quality) & (gap[:, None] <= gap)
    return ~(as_good & ~as_good.T).any(axis=0) & ~np.isnan(quality + gap)


def _with_cost_bounds(fits: Fits, reference: str) -> Fits:
    gains = {each: fit.trade.gain for each, fit in fits.items() if fit.trade and each.method != reference}
    gains = {each: gain for each, gain in gains.items() if np.isfinite(gain.value)}
    bounds = dict(zip(gains, cost_bounds(list(gains.values())), strict=True)) if gains else {}
    return {
        each: fit._replace(measures=fit.measures | {"cost_bound": bounds.get(each, np.nan)}, trade=None)
        for each, fit in fits.items()
    }


def _leads(fits: Fits) -> Iterator[tuple[str, str, float, float]]:
    def trades(method: str) -> list[Trade]:
        return [fit.trade for each, fit in fits.items() if each.method == method and fit.trade]

    for method, rivals in RIVALS.items():
        for rival in [rival for rival in rivals if trades(rival) and trades(method) and trades(UNCONSTRAINED)][:1]:
            yield method, rival, *lead_at_equal_gap(trades(method), trades(UNCONSTRAINED) + trades(rival))


def _runs(candidates: Sequence[Candidate], splits: Sequence[Fits], columns: list[str]) -> pd.DataFrame:
    rows = [
        {"point": row, "split": split, "method": each.method, "level": each.level}
        | {name: fits[each].measures.get(name, np.nan) for name in columns}
        | {"status": str(fits[each].status), "message": fits[each].message}
        for split, fits in enumerate(splits)
        for row, each in enumerate(candidates)
    ]
    return pd.DataFrame(rows)


def _status(statuses: list[str]) -> str:
    bad = [status for status in statuses if status != OK]
    if not bad or len(statuses) == 1:
        return statuses[0]
    return f"{bad[0] if len(set(bad)) == 1 else 'failed'} in {len(bad)} of {len(statuses)}"


def _poor_optima(fits: Fits) -> Iterator[Candidate]:
    """The smooth EL fits of one split that are not the best, because a stricter level's model meets them too."""
    solved = [
        (each, fit.result.objective)
        for each, fit in fits.items()
        if each.method in RIVALS and each.score != "decision" and fit.result and fit.result.ok
    ]
    for each, objective in solved:
        stricter = [value for other, value in solved if other.method == each.method and other.level > each.level]
        if objective > min(stricter, default=objective) * (1 + 1e-4):
            yield each


def _row_notes(test: MeasuredRows) -> Iterator[str]:
    yardstick = test.yardstick
    small = {name: counts for groups in test.judged_groups for name, counts in groups.small.items()}
    if left_out := [*test.absent, *(name for name, counts in small.items() if not counts)]:
        yield f"Left out of the gaps and the ratio, with under {SMALL_GROUP} test rows to compare: {listing(left_out)}."
    if noisy := [name for name, counts in small.items() if counts]:
        yield f"The gaps are noisy, since they rest on groups with under {SMALL_GROUP} test rows: {listing(noisy)}."
    if yardstick.columns[0].is_proxy:
        yield f"The groups' rates are estimated from a proxy. {PROXY_ASSUMPTIONS['regression']}"
    chose_cut = any(yardstick.options.get(name) for name in ("decision_threshold", "selection_rate", "class_weight"))
    if yardstick.payoff is not None and not chose_cut and yardstick.options.get("loss", "logistic") == "logistic":
        tn, fp, fn, tp = yardstick.payoff
        if 0.005 < abs((best := (tn - fp) / (tn - fp + tp - fn)) - 0.5) < 0.495:
            yield f"The models select above a probability of 0.5. A decision threshold of {best:.2g} suits this payoff."
