"""A first anchor for a probability score in a user's own problem, which saves half the convex solves."""

from typing import Any

from scipy import sparse

from ..base.blocks import Array
from ..constraints.conditions import Condition
from ..data.align import align
from ..data.features import read_design
from ..fairness.moments import MomentRows
from ..fairness.scores import PROBABILITY
from ..program import Program, Target
from ..program.losses import LOGISTIC
from ..program.start import boundary_start
from ..program.workspace import Workspace

MAX_VARIABLES = 500
SOFT_LABELS = LOGISTIC._replace(formula=lambda z, y, algebra: algebra.softplus(z) - y * z)


def first_anchor(margins: Any, condition: Condition) -> Array:
    """`margins` hold the unconstrained optimum.

    The user's objective is not known, so the shared start is run on a stand-in with the same optimum: the
    logistic loss against that optimum's probabilities. An anchor decides only where the sequence begins.
    """
    free = margins.value
    if condition.score != PROBABILITY or sum(variable.size for variable in margins.variables()) > MAX_VARIABLES:
        return free
    X = sparse.hstack([sparse.csr_array(gradient).T for gradient in margins.grad.values()], format="csr")
    aligned = align(X=X)
    tables = aligned.tables["X"]
    design = read_design(tables, aligned.headers["X"], tables.map(lambda _: None), aligned.rows)
    labels = condition.scores_of(free).map(lambda p: MomentRows(p.clip(1e-6, 1 - 1e-6)[None], None, None))
    program = Program(design, Workspace(design.matrix), Target.on(SOFT_LABELS, labels), design.encoding.scales**2)
    # Only the constraint's effect is taken from the stand-in, which cancels most of its ridge's.
    effect = boundary_start(program.under(condition)).beta - boundary_start(program).beta
    return free + X @ effect[:-1] + effect[-1]
