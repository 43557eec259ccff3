"""Certificates: a path of candidates is fitted on some rows, and the others show which of them are fair.

The path scales the unconstrained model's differences between groups, from as large as is allowed to beyond zero. It
goes beyond because zero on the fitted rows is not zero on new ones: noise and overfitting both move it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..base.blocks import Array, total
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..constraints.certified import Certified
from ..constraints.conditions import Box
from ..data.people import People, Population
from ..fairness.moments import Moment, MomentRows, column_spreads, covariances
from ..fairness.scores import Decision, Sigmoid
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from .certificate import Certificate, Measurement
from .constrained import fit_constrained
from .fitter import Fitter

# Where the candidates lie between the path's loose end and its far one. The answer is usually near the loose end.
# That end comes twice, since the first step from the unconstrained model is long and lands only roughly.
STEPS = np.append(0, np.linspace(0, 1, 18) ** 1.5)
REACH = 6  # standard errors by which the path runs on beyond zero, and beyond the unconstrained model
FARTHEST = 1.5  # but no farther than this many times the disparity allowed
SLACK = 0.05  # the share of the disparity allowed by which a group may miss its place on the path


def split(population: Population, constraint: Certified) -> tuple[Population, Population]:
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


def certify(
    fitter: Fitter, certificates: Sequence[tuple[Certificate, AppliedConstraint]], others: Sequence[AppliedConstraint]
) -> tuple[Outcome, list[ConstraintResult]]:
    """The candidate of least loss that every certificate clears. Each also meets the constraints `others`."""
    program = fitter.program
    outcomes: list[Outcome] = []
    measured: list[list[Measurement]] = []
    losses = []
    for outcome in _path(fitter, certificates, others):
        if outcome.beta is None or not outcome.termination.is_solved:
            return outcome, []
        outcomes.append(outcome)
        losses.append(program.objective(outcome.beta))
        measured.append([each.measure(program.scores(outcome.beta, applied.score)) for each, applied in certificates])

    bounds = np.array([each.bounds([found[k] for found in measured]) for k, (each, _) in enumerate(certificates)])
    shares = (bounds.T / [each.constraint.disparity.allowed for each, _ in certificates]).max(axis=1)
    chosen = int(np.argmin(np.where(shares < 1, losses, np.inf) if shares.min() < 1 else shares))
    outcome, checks = outcomes[chosen], []
    beta = outcome.beta
    assert beta is not None
    for (certificate, applied), found, bound in zip(certificates, measured[chosen], bounds[:, chosen], strict=True):
        constraint, seen = certificate.constraint, float(certificate.disparities(found.held).max())
        check = constraint.disparity.check(bound, active=losses[chosen] > losses[0] * (1 + 1e-7))
        details = {
            constraint.disparity.name: constraint.disparity.shown(seen),
            "rows_set_aside": round(certificate.held.size),
        }
        checks.append(applied.observe(program, beta).report(repr(constraint), check, **details))
        if not check.feasible:
            message = _why_not(certificate, found, bound)
            outcome = outcome._replace(termination=Termination.NOT_CERTIFIED, message=message)
    return outcome, checks


def _path(
    fitter: Fitter, certificates: Sequence[tuple[Certificate, AppliedConstraint]], others: Sequence[AppliedConstraint]
) -> Iterator[Outcome]:
    """The model without certificates, then the candidates that could be fitted. The rows set aside play no part."""
    program = fitter.program
    free = fit_constrained(fitter, others, None)
    yield free
    assert free.beta is not None
    beta, directions, allowed, noise = free.beta, [], np.inf, 0.0
    for certificate, applied in certificates:  # disparities are counted in shares of the unconstrained model's
        scores = program.scores(beta, applied.score)
        found = certificate.measure(scores)
        directions.append(covariances(applied.moments, scores))
        if (largest := certificate.disparities(found.fitted).max()) > 1e-6 and directions[-1].any():
            allowed = min(allowed, certificate.constraint.disparity.allowed / largest)
            noise = max(noise, certificate.noise(found) / largest)
    if allowed == np.inf:  # everyone is treated alike, so there is nothing to scale
        return
    reach = min(REACH * noise, FARTHEST * allowed)
    loosest = min(allowed, 1 + reach)
    for share in loosest - (loosest + reach) * STEPS:
        boxes = [
            _box(program, applied, beta, share * direction, SLACK * allowed * direction)
            for (_, applied), direction in zip(certificates, directions, strict=True)
        ]
        outcome = fit_constrained(fitter, others, beta, boxes)
        if outcome.termination.is_limit:
            yield outcome
        elif outcome.beta is not None and outcome.termination.is_solved:
            beta = outcome.beta
            yield outcome
        elif share < 0:  # the features allow no more
            return


def _box(program: Program, applied: AppliedConstraint, beta: Array, wanted: Array, slack: Array) -> Box:
    """A smooth condition near `beta` that brings the covariances with the constraint's own score to about `wanted`."""
    _, moments, score = applied
    variances = column_spreads(moments) ** 2  # a covariance over this is a group's gap to the rest
    slack = variances * np.max(np.abs(slack)[variances > 0] / variances[variances > 0])
    if not isinstance(score, Decision):
        return Box(moments, score, wanted - slack, wanted + slack).reduced()
    cut = program.cut(beta)
    smooth = Sigmoid(cut=score.cut if cut is None else cut)
    gain = np.concatenate([np.full(len(each.names), _gain(program, each, beta, smooth)) for each in moments])
    miss = wanted - covariances(moments, program.scores(beta, score))
    centre = covariances(moments, program.scores(beta, smooth)) + gain * miss
    return Box(moments, smooth, centre - gain * slack, centre + gain * slack).reduced()


def _gain(program: Program, moment: Moment, beta: Array, smooth: Sigmoid) -> float:
    """How far the mean of `smooth` moves when the share selected moves by 1. Little, if margins crowd the cut."""

    def mean_slope(sigmoid: Sigmoid) -> float:
        sums, size = moment.rows.sum(MomentRows.score_sums, program.scores(beta, sigmoid).map(sigmoid.slope))
        return float(sums / size)

    sums, size = moment.rows.sum(MomentRows.score_sums, program.scores(beta).map(lambda z: np.abs(z - smooth.cut)))
    # The slope of a sigmoid that is narrow beside the margins' spread is a kernel, whose mean is their density.
    density = mean_slope(Sigmoid(max(4.0, 6 * size / max(sums, 1e-6 * size)), smooth.cut))
    return mean_slope(smooth) / max(density, mean_slope(smooth), 1e-300)


def _why_not(certificate: Certificate, best: Measurement, bound: float) -> str:
    disparity, seen = certificate.constraint.disparity, certificate.disparities(best.held).max()
    allowed, shown = disparity.allowed, disparity.shown
    goal = f"a {disparity.name} of {shown(allowed):g}"
    if not any(means.mean.any() for means in best.fitted) and seen > 0:
        return f"The model selects nobody, so it has no {disparity.name} to certify."
    if certificate.disparities(best.fitted).max() > allowed + REACH * certificate.noise(best):
        return f"No model was found that has {goal}, even on the rows fitted."
    # The margin of error falls as the root of the rows, and must fit into what is allowed with room to spare.
    factor = max((1.5 * (bound - seen) / allowed) ** 2, 2)
    return (
        f"Too few rows to certify {goal}: on the {certificate.held.size:,.0f} rows set aside, the best candidate's is "
        f"{shown(seen):.3g} and could be {shown(bound):.3g}. About {factor:.0f} times the rows should do."
    )
