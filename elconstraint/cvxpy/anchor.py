"""Where a sequence of convex problems begins. A good anchor saves solves, and the solver still has the last word."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..base.blocks import Array
from ..constraints.conditions import Condition
from ..data.align import align
from ..data.features import read_design
from ..fairness.moments import MomentRows
from ..fairness.scores import PROBABILITY
from ..program import Program, Target
from ..program.losses import LOGISTIC
from ..program.outcome import Step
from ..program.start import boundary_start, prepared
from ..program.workspace import Workspace
from .classes import JointLikelihood

MAX_VARIABLES = 500
CLOSE = 1e-10  # the error left in the objective per row
STEPS = 20  # from the shared start they settle in a few, or not at all
SOFT_LABELS = LOGISTIC._replace(formula=lambda z, y, algebra: algebra.softplus(z) - y * z)


def program_anchor(program: Program, beta: Array | None, deadline: float) -> tuple[Array, tuple[Step, ...]]:
    """The margins of the shared start, in units of the target's, and its stages.

    The start is carried on until its row weights are right, so that the first solve is the last. It takes the
    logistic loss in place of the hinge.
    """
    trace: tuple[Step, ...] = ()
    if program.smooth:
        beta, _, trace = boundary_start(program, beta, deadline)
        descent, _ = prepared(program, beta, deadline)
        if descent.run(CLOSE * program.target.size, STEPS, exact=True).is_solved:
            beta = program.design.shifted(descent.state.beta, -1)
    elif beta is None:
        logistic = replace(
            program, target=replace(program.target, loss=LOGISTIC), work=Workspace(program.design.matrix)
        )
        beta, _, trace = boundary_start(logistic, None, deadline)
    margins = np.concatenate(program.scores(beta).items) / program.target.unit
    if program.conditions and np.ptp(margins) < 1e-3:  # the cone's tip has no weights to offer
        return program_anchor(program.under(), None, deadline)
    return margins, trace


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
