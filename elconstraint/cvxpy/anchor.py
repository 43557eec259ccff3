"""Where a sequence of convex problems begins. A good anchor saves solves, and the solver still has the last word."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..base.linalg import unit_diagonal
from ..constraints.conditions import Box, Condition
from ..data.align import align
from ..data.features import read_design
from ..fairness.moments import MomentRows
from ..fairness.scores import PROBABILITY
from ..program import Program, Target
from ..program.derivatives import TermSums
from ..program.losses import LOGISTIC
from ..program.start import Start, boundary_start
from ..program.workspace import Workspace
from .classes import JointLikelihood

MAX_VARIABLES = 500
NEWTON_STEPS = 8  # from the shared start they converge in three or four, or not at all
SOFT_LABELS = LOGISTIC._replace(formula=lambda z, y, algebra: algebra.softplus(z) - y * z)


def program_anchor(program: Program, beta: Array | None, deadline: float) -> Array:
    """The margins of the shared start, in units of the target's. The logistic loss stands in for the hinge."""
    if program.smooth:
        start = boundary_start(program, beta, deadline)
        with np.errstate(all="ignore"):
            beta = _on_the_edge(program, start, deadline)
    else:
        loss = program.target.loss if program.target.loss.slope else LOGISTIC
        smooth = replace(program, target=replace(program.target, loss=loss), lasso=None)
        beta = boundary_start(smooth, None, deadline).beta if beta is None else beta
    return np.concatenate(program.scores(beta).items) / program.target.unit


def _on_the_edge(program: Program, start: Start, deadline: float) -> Array:
    """The start puts the Wald statistic on its bound. With T itself there, the first solve is the last.

    These are Newton's steps on the KKT equations of the rows that bind, in β, λ and their multipliers.
    """
    binding = [(c, guess) for c, guess in zip(program.conditions, start.guesses, strict=True) if guess.prices.any()]
    sums = TermSums(program.work, [program.target.term, *(term for each, _ in binding for term in each.terms())])
    outputs, slices = np.eye(sums.outputs), iter(sums.output_slices[1:])
    rows, limits, prices = [], [], []  # each row is a combination of the outputs
    for condition, guess in binding:
        own = [next(slices) for _ in condition.moments]
        if isinstance(condition, Box):
            on = guess.prices != 0
            rows += list((outputs[np.r_[*own]] / condition.sizes[:, None])[on])
            limits += list(np.where(guess.prices > 0, condition.upper, condition.lower)[on])
        else:
            rows.append(outputs[[each.start for each in own]].sum(axis=0))
            limits.append(condition.bound)
        prices += list(guess.prices[guess.prices != 0])
    mix, width = np.reshape(rows, (-1, sums.outputs)), len(start.beta)
    point = np.concatenate([program.design.shifted(start.beta), *(guess.lam for _, guess in binding), prices])
    free = np.append(program.free_coefficients(start.beta), np.ones(len(point) - width, bool))
    for _ in range(NEWTON_STEPS):
        beta, lam, multipliers = np.split(point, [width, width + sums.lams])
        at, weights = sums.evaluate(beta, lam), outputs[0] + multipliers @ mix
        normals = mix @ at.jacobian
        matrix = np.block([[sums.hessian(at, weights), normals.T], [normals, np.zeros((len(mix), len(mix)))]])
        matrix[:width, :width] += program.penalty_hessian
        residual = np.append(weights @ at.jacobian, mix @ at.values - limits)
        residual[:width] += program.penalty_gradient(beta)
        scaled, scale = unit_diagonal(matrix[np.ix_(free, free)])
        if time.monotonic() > deadline or not np.isfinite(scaled).all():
            break
        with suppress(np.linalg.LinAlgError):
            step = -np.linalg.solve(scaled + 1e-10 * np.diag(scaled.diagonal()), residual[free] / scale) / scale
            point[free] += step
            if np.abs(step * residual[free]).sum() < 1e-9 * program.target.size * program.target.unit**2:
                same_sides = (point[width + sums.lams :] * prices > 0).all()
                return program.design.shifted(point[:width], -1) if same_sides else start.beta
    return start.beta


def first_anchor(margins: Any, condition: Condition) -> Array:
    """For a user's own problem, whose unconstrained optimum `margins` hold. It saves half the solves of a probability.

    The user's objective is not known, so the shared start is run on a stand-in with the same optimum: the
    logistic loss against that optimum's probabilities.
    """
    free = margins.value
    if condition.score != PROBABILITY or isinstance(condition, JointLikelihood):
        return free
    probabilities = condition.scores_of(free).map(lambda p: MomentRows(p.clip(1e-6, 1 - 1e-6)[None], None, None))
    if not 0 < sum(variable.size for variable in margins.variables()) <= MAX_VARIABLES:
        return free
    X = sparse.hstack([sparse.csr_array(gradient).T for gradient in margins.grad.values()], format="csr")
    aligned = align(X=X)
    tables = aligned.tables["X"]
    design = read_design(tables, aligned.headers["X"], tables.map(lambda _: None), aligned.rows)
    target = Target.on(SOFT_LABELS, probabilities)
    program = Program(design, Workspace(design.matrix), target, design.encoding.scales**2)
    # Only the constraint's effect is taken from the stand-in, which cancels most of its ridge's.
    effect = boundary_start(program.under(condition)).beta - boundary_start(program).beta
    return free + X @ effect[:-1] + effect[-1]
