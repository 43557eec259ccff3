"""From tests and intervals to one of three verdicts, allowing for the number of questions asked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..el import chi2_bound
from .contrasts import Contrast
from .joint import JointTest
from .subgroups import Subgroup

DISPARITY, WITHIN, INCONCLUSIVE = "disparity", "within_tolerance", "inconclusive"
FOUR_FIFTHS = 0.8
POWER = 0.84  # standard errors beyond the threshold, for four chances in five of crossing it


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is at most α."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


class GapFinding(NamedTuple):
    """What is shown of one gap or error."""

    size: float  # NaN where a group has no rows to compare, which more of the same would not mend
    margin: float  # that the size, or its distance from the tolerance, must beat in order to be shown
    nonzero: bool
    small: bool

    def verdict(self, criterion_rejected: bool) -> str:
        return WITHIN if self.small else DISPARITY if self.nonzero and criterion_rejected else INCONCLUSIVE


def weigh_gap(gap: Contrast, limits: tuple[float, float], alpha: float, gaps: int, tolerance: float) -> GapFinding:
    """`limits` are at level α. What they seem to show must hold at α shared among all the `gaps`."""
    low, high = limits
    margin = (high - low) / 2 * (chi2_bound(alpha / gaps, 1) ** 0.5 + POWER) / chi2_bound(alpha, 1) ** 0.5
    if not low <= 0 <= high or -tolerance < low <= high < tolerance:
        low, high = gap.limits(alpha / gaps)
    return GapFinding(abs(gap.estimate), margin, not low <= 0 <= high, -tolerance < low <= high < tolerance)


def weigh_subgroup(subgroup: Subgroup, adjusted_p: float, alpha: float, count: int, tolerance: float) -> GapFinding:
    margin = subgroup.margin(alpha / count)
    small = subgroup.error + margin < tolerance
    return GapFinding(subgroup.error, margin + POWER * subgroup.noise, adjusted_p < alpha, small)


def criterion_verdict(rejected: bool, evidence: Sequence[GapFinding], curved: bool) -> str:
    """`curved` says that a rate moves further along a continuous column than its thirds let on."""
    if rejected and curved:
        return DISPARITY
    if all(each.small for each in evidence):
        return WITHIN
    # With enough rows the test rejects for a gap that is shown to be tolerable, which is no disparity.
    shown = [each.small for each in evidence if each.nonzero]
    return DISPARITY if rejected and not (shown and all(shown)) else INCONCLUSIVE


def growth_to_reject(test: JointTest, alpha: float, tests: int) -> float:
    """By what factor the rows must grow for a test that rejects alone to reject among `tests` of them."""
    if not alpha / tests <= test.p_value < alpha:
        return np.inf
    seen, wanted = (max(chi2_bound(p, test.df) - test.df + 1, 1e-9) for p in (test.p_value, alpha / tests))
    return (wanted**0.5 + POWER) ** 2 / seen


def rows_needed(evidence: Sequence[GapFinding], joint_growth: float, rows: float, tolerance: float) -> int | None:
    """About how many rows in all would show a disparity, or bound every gap, if the rates stayed as they are."""
    undecided = [each for each in evidence if not each.small]
    if showing := [(each.margin / each.size) ** 2 for each in undecided if each.size > tolerance / 2]:
        growth = min(*showing, joint_growth)
    elif all(each.size < tolerance for each in undecided):
        growth = max((each.margin / (tolerance - each.size)) ** 2 for each in undecided)
    else:
        return None
    needed = rows * max(growth, 1.25)
    return int(float(f"{needed:.2g}")) if np.isfinite(needed) else None


def four_fifths(low: float, high: float) -> str:
    """The rule cuts both ways: above five fourths, it is the reference group that falls short."""
    if high < FOUR_FIFTHS or low > 1 / FOUR_FIFTHS:
        return "fails"
    return "passes" if low >= FOUR_FIFTHS and high <= 1 / FOUR_FIFTHS else INCONCLUSIVE
