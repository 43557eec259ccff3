"""From tests and intervals to one of three verdicts, allowing for the number of questions asked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..el import chi2_bound
from ..fairness.intervals import RateInterval
from .estimates import Estimates, Pairs
from .joint import JointTest
from .subgroups import Subgroup

DISPARITY, WITHIN, INCONCLUSIVE = "disparity", "within_tolerance", "inconclusive"
POWER = 0.84  # standard errors beyond the threshold, for four chances in five of crossing it
COIN = 0.5  # the standard deviation of a decision that goes either way: 5 points of it are 0.1 standard deviations


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is at most α."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


class Shown(NamedTuple):
    """What is shown of some gaps or errors. Each field has an entry for each."""

    size: Array  # NaN where a group has no rows to compare, which more of the same would not mend
    least: Array  # the size that it is shown to have at least
    nonzero: Array
    small: Array
    margin: Array  # that the size must beat in order to be shown
    pass_margin: Array  # and that its distance from the tolerance must

    def verdicts(self, criterion_rejected: bool, tolerance: float) -> Array:
        disparity = (self.least > tolerance) | (self.nonzero & criterion_rejected)
        return np.where(self.small, WITHIN, np.where(disparity, DISPARITY, INCONCLUSIVE))


def together(parts: Sequence[Shown]) -> Shown:
    return Shown(*map(np.concatenate, zip(*parts, strict=True)))


def tolerated_gaps(estimates: Estimates, pairs: Pairs, alpha: float) -> RateInterval:
    """In the tolerance's unit: a gap in means is put on the scale of a rate."""
    if estimates.is_rate:
        return estimates.gaps(pairs, alpha)
    return RateInterval(*(COIN * each for each in estimates.standardised_gaps(pairs, alpha)))


def weigh_gaps(estimates: Estimates, pairs: Pairs, alarm_level: float, pass_level: float, tolerance: float) -> Shown:
    """An alarm needs only one gap, so `alarm_level` is α shared among them. A pass needs all of them."""
    return weigh_limits(
        tolerated_gaps(estimates, pairs, alarm_level),
        tolerated_gaps(estimates, pairs, pass_level),
        alarm_level,
        pass_level,
        tolerance,
    )


def weigh_limits(
    wide: RateInterval, narrow: RateInterval, alarm_level: float, pass_level: float, tolerance: float
) -> Shown:
    def margin(limits: RateInterval, level: float) -> Array:
        with np.errstate(invalid="ignore"):
            return (limits.high - limits.low) / 2 * (1 + POWER / chi2_bound(level, 1) ** 0.5)

    least = np.maximum(np.maximum(wide.low, -wide.high), 0)
    small = np.maximum(-narrow.low, narrow.high) < tolerance
    return Shown(np.abs(wide.rate), least, least > 0, small, margin(wide, alarm_level), margin(narrow, pass_level))


def weigh_subgroups(
    subgroups: Sequence[Subgroup], adjusted_p: Sequence[float], alpha: float, tolerance: float
) -> Shown:
    error, noise, margin = np.transpose(
        [(each.error, each.noise, each.margin(alpha / len(subgroups))) for each in subgroups]
    )
    wanted = margin + POWER * noise
    return Shown(error, np.zeros(len(error)), np.less(adjusted_p, alpha), error + margin < tolerance, wanted, wanted)


def criterion_verdict(rejected: bool, shown: Shown, vetoed: bool, may_pass: bool = True) -> str:
    if vetoed:
        return DISPARITY
    if shown.small.all():
        return WITHIN if may_pass else INCONCLUSIVE
    # With enough rows the test rejects for a gap that is shown to be tolerable, which is no disparity.
    explained = shown.nonzero.any() and shown.small[shown.nonzero].all()
    return DISPARITY if rejected and not explained else INCONCLUSIVE


def growth_to_reject(test: JointTest, alpha: float, tests: int) -> float:
    """By what factor the rows must grow for a test that rejects alone to reject among `tests` of them."""
    if not alpha / tests <= test.p_value < alpha:
        return np.inf
    seen, wanted = (max(chi2_bound(p, test.df) - test.df + 1, 1e-9) for p in (test.p_value, alpha / tests))
    return (wanted**0.5 + POWER) ** 2 / seen


def rows_needed(shown: Shown, joint_growth: float, rows: float, tolerance: float) -> int | None:
    """About how many rows in all would show a disparity, or bound every gap, if the rates stayed as they are."""
    size, margin, pass_margin = (each[~shown.small] for each in (shown.size, shown.margin, shown.pass_margin))
    if (showing := size > tolerance / 2).any():
        growth = min((margin[showing] / size[showing].clip(max=1e6)).min() ** 2, joint_growth)
    elif len(size) and (size < tolerance).all():
        growth = (pass_margin / (tolerance - size)).max() ** 2
    else:
        return None
    needed = rows * max(growth, 1.25)
    return int(float(f"{needed:.2g}")) if np.isfinite(needed) else None
