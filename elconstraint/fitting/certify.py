"""CertifiedGap: candidates are fitted on some rows and tested, strictest first, on the others.

The order is fixed and testing stops at the first failure, so the chance that any certified candidate has a
larger true gap is at most α, however many are tried.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import ndtri, stdtrit

from ..base.blocks import Array, Blocks, total, weighted
from ..base.errors import InputError
from ..base.termination import Termination
from ..checks import Check, ConstraintResult
from ..constraints import CertifiedGap
from ..constraints.conditions import Box
from ..data.people import People, Population
from ..fairness.criteria import CRITERIA
from ..fairness.moments import Indicators, Moment, make_moment, row_weights
from ..fairness.scores import Decision
from ..solvers import Outcome
from .applied import AppliedConstraint
from .decisions import SHARPNESS, corrected_box, fit_constrained, stand_in
from .fitter import Fitter

# Each candidate's gap on the fitted rows, as a share of max_gap.
LEVELS = (0, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)
FEWEST = 20  # rows of a group on each side of the split
MAX_GROUPS = 12


def split(population: Population, constraint: CertifiedGap) -> tuple[Population, Population]:
    """The rows to fit on and the rows set aside. Each keeps every row, the other's with a count of 0."""

    def side(people: People, held: bool) -> People:
        mixed = people.position.astype(np.uint64) + np.uint64((int(constraint.seed) + 1) << 40 & 2**64 - 1)
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # a hash of the position
            mixed *= np.uint64(factor)
            mixed ^= mixed >> np.uint64(31)
        draw = mixed / 2.0**64
        if people.counts is not None:  # each of the people behind a row is drawn alone
            from scipy.stats import binom

            aside = binom.ppf(1 - draw, np.floor(people.counts), constraint.holdout).clip(min=0)
            return people._replace(counts=aside if held else people.counts - aside)
        chosen = ((draw < constraint.holdout) == held).astype(float)
        if people.weights is not None:
            return people._replace(weights=people.weights * chosen)
        return people._replace(counts=chosen)

    sides = [population.people.map(side, held).keep() for held in (False, True)]
    fitted, held = (replace(population, people=s, size=s.sum(lambda p: total(p.mass, 0))) for s in sides)
    return fitted, held


def _group_sums(people: People, scores: Array | float, basis: Indicators, label: int | None) -> Array:
    """Σ w, Σ wh, then Σ w², Σ w²h and Σ w²h², then the rows, for each group."""
    codes = basis.codes(people)
    w, h = weighted(np.ones(len(codes)), row_weights(people, label)), scores
    parts = [w, w * h, w * w, w * w * h, w * w * h * h, w > 0]
    return np.array([np.bincount(codes, weighted(part, people.counts), len(basis.groups)) for part in parts])


@dataclass(frozen=True)
class _Gaps(Indicators):
    """A column for each pair of groups, whose covariance with a score is the gap in their means."""

    pairs: tuple[tuple[int, int], ...]
    shares: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        return [f"{self.groups[a]} minus {self.groups[b]}" for a, b in self.pairs]

    def __call__(self, people: People) -> Array:
        codes = self.codes(people)
        return np.array([(codes == a) / self.shares[a] - (codes == b) / self.shares[b] for a, b in self.pairs])


class Certificate:
    """One CertifiedGap, applied to both sides of the split."""

    def __init__(self, constraint: CertifiedGap, fitted: Population, held: Population) -> None:
        self.constraint, self.fitted, self.held = constraint, fitted, held
        self.cells: list[tuple[Indicators, int | None, Array]] = []  # with the groups that occur
        self.shortage = ""
        for basis in constraint.bases(fitted):
            if not isinstance(basis, Indicators) or not 2 <= len(basis.groups) <= MAX_GROUPS:
                raise InputError(
                    f"CertifiedGap compares 2 to {MAX_GROUPS} groups, which {basis.columns[0].name!r} does not "
                    "have. Cut or merge it into groups, or pick other columns with columns=."
                )
            for label in CRITERIA[constraint.criterion].labels:
                rows = np.array([side.people.sum(_group_sums, 0.0, basis, label)[-1] for side in (fitted, held)])
                everyone = sum(side.people.sum(_group_sums, 0.0, basis, None)[-1] for side in (fitted, held))
                present = np.flatnonzero(everyone)
                self.cells.append((basis, label, present))
                if rows[:, present].min() < FEWEST:
                    group = present[rows[:, present].min(axis=0).argmin()]
                    self.shortage = (
                        f"Too few rows to certify anything: {basis.groups[group]} has {rows[:, group].sum():,.0f} "
                        f"that count, and needs {FEWEST} both to fit on and to set aside."
                    )

    def gap_moments(self) -> list[Moment]:
        moments = []
        for label in CRITERIA[self.constraint.criterion].labels:
            bases = []
            for basis, _, present in (cell for cell in self.cells if cell[1] == label):
                mass = self.fitted.people.sum(_group_sums, 0.0, basis, label)[0]
                bases.append(_Gaps(basis.columns, tuple(combinations(present, 2)), tuple(mass / mass.sum())))
            moments.append(make_moment(self.fitted, bases, label))
        return moments

    def measure(self, scores: Blocks[Array], binary: bool) -> tuple[float, float]:
        """The largest gap on the rows set aside, and its upper confidence bound.

        Every gap must be shown small, so each is tested at α with no correction.
        """
        gap = bound = 0.0
        for basis, label, present in self.cells:
            w, wh, ww, wwh, wwhh, _ = self.held.people.sum(_group_sums, scores, basis, label)[:, present]
            mean, size = wh / w, w * w / ww
            variance = (wwhh - 2 * mean * wwh + mean**2 * ww).clip(min=0) / w**2
            if binary:  # Newcombe's bound from Wilson's intervals, which holds its level at rates near 0 and 1
                size = np.minimum(size, np.divide(mean * (1 - mean), variance, size.copy(), where=variance > 1e-15))
                z = ndtri(1 - self.constraint.alpha)
                shift = z * z * (0.5 - mean) / (size + z * z)
                reach = z * np.sqrt(size * (mean * (1 - mean)).clip(min=0) + z * z / 4) / (size + z * z)
            else:
                freedom = (size - 1).clip(min=1)
                shift, reach = (0, stdtrit(freedom, 1 - self.constraint.alpha) * np.sqrt(variance * size / freedom))
            gaps = mean[:, None] - mean
            bounds = gaps + np.hypot((reach + shift)[:, None], reach - shift)
            gap, bound = max(gap, gaps.max()), max(bound, bounds[~np.eye(len(mean), dtype=bool)].max())
        return float(gap), float(bound)


def certify(
    fitter: Fitter, certificates: Sequence[tuple[Certificate, AppliedConstraint]], others: Sequence[AppliedConstraint]
) -> tuple[Outcome, list[ConstraintResult]]:
    program = fitter.program
    gaps = [(certificate.gap_moments(), applied.score, certificate.constraint) for certificate, applied in certificates]
    zeros = [np.zeros(sum(len(moment.names) for moment in moments)) for moments, *_ in gaps]
    gentle = [
        Box(m, stand_in(s, SHARPNESS[0]), zero, zero).reduced() for (m, s, _), zero in zip(gaps, zeros, strict=True)
    ]
    outcome = fit_constrained(fitter, others, None, gentle)
    certified, checks, beta, tried = None, [], outcome.beta, 0
    for level in LEVELS:
        if beta is None or outcome.termination.is_limit:
            return outcome, []
        boxes = [
            corrected_box(program, moments, score, zero + level * constraint.max_gap, beta)
            for (moments, score, constraint), zero in zip(gaps, zeros, strict=True)
        ]
        outcome = fit_constrained(fitter, others, beta, boxes)
        if outcome.beta is None or not outcome.termination.is_solved:
            continue
        beta, tried = outcome.beta, tried + 1
        found = [_tested(fitter, *each, beta, tried) for each in certificates]
        if not all(check.feasible for check in found):
            if certified is None:
                return outcome._replace(termination=Termination.NOT_CERTIFIED, message=_why_not(found)), found
            break
        certified, checks = outcome, found
        if level and all(box.excess(program.scores(beta, box.score)) < -1e-3 for box in boxes):
            # Nothing binds, so the remaining candidates would all be this one.
            checks = [replace(check, active=False) for check in found]
            break
    return (outcome, []) if certified is None or outcome.termination.is_limit else (certified, checks)


def _tested(
    fitter: Fitter, certificate: Certificate, applied: AppliedConstraint, beta: Array, tried: int
) -> ConstraintResult:
    scores = fitter.program.scores(beta, applied.score)
    gap, bound = certificate.measure(scores, isinstance(applied.score, Decision))
    allowed = certificate.constraint.max_gap
    check = Check("upper bound of the gap on rows set aside", bound, allowed, bound < allowed, True)
    details = {"gap": gap, "rows_set_aside": round(certificate.held.size), "candidate": tried}
    return applied.observe(fitter.program, beta).report(repr(applied.constraint), check, **details)


def _why_not(checks: list[ConstraintResult]) -> str:
    check = next(check for check in checks if not check.feasible)
    gap, rows = check.details["gap"], check.details["rows_set_aside"]
    # The margin of error falls as the root of the rows, and must fit about twice into the gap allowed.
    factor = max((2.5 * (check.statistic - gap) / check.bound) ** 2, 2)
    return (
        f"Too few rows to certify a gap under {check.bound:g}: on the {rows:,} rows set aside, the strictest "
        f"model's gap is {gap:.3g} and could be {check.statistic:.3g}. About {factor:.0f} times the rows should do."
    )
