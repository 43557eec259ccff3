"""The starting point that every route shares: near the optimum, and on the constraint's boundary.

T does not change when the margins are scaled, so the feasible set is a cone whose tip, the constant model, is
singular. A solver started deep inside can slide into the tip and report success there. So a solver is started by
`Descent`, in these stages, each of which is named in the trace:

- sample: where rows are many, the long first steps are taken on a few of them, which also lend their Hessian;
- descent: steps on all rows, to near the optimum of (8). They go on from the last ones in the same workspace;
- Wald: where those do not settle, as with heavy tails at a tiny α, steps that take Wald's statistic for T;
- reweighting: from there to where T itself is at its bound.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..constraints.conditions import Likelihood
from ..constraints.terms import are_like
from .curvature import Dense
from .descent import STEPS, Descent, State, by_condition
from .description import Program
from .outcome import Step
from .reweighting import reweighted
from .sample import SampleSteps

NEAR = 0.3  # how far T may be from its bound, as a share of it, for Wald's statistic to have stood for it
NEIGHBOUR = 10  # by how much a start's T may exceed the bound for its λ to be used
RESCALINGS = 5


class Guess(NamedTuple):
    """For one condition: λ, and the price of its bound or of each of its rows in units of summed loss."""

    lam: Array
    prices: Array


class Start(NamedTuple):
    beta: Array
    guesses: list[Guess]
    trace: tuple[Step, ...] = ()


@np.errstate(all="ignore")
def boundary_start(program: Program, beta: Array | None = None, deadline: float = np.inf) -> Start:
    """Begin at `beta` if one is known, as along a path."""
    descent, trace = prepared(program, beta, deadline)
    first, ended = State(descent.state.beta), advance(descent, trace, "descent")
    state = descent.state
    if program.conditions and not ended.is_solved and ended != Termination.TIME_LIMIT:
        descent, is_settled = _wald(program, first, deadline, trace)
        state = descent.state
        if is_settled and len(state.nu) < len(program.ridge):
            state, steps = reweighted(program, state, deadline)
            trace.append(Step("reweighting", steps))
    return Start(program.design.shifted(state.beta, -1), guesses(descent, state, ended.is_solved), tuple(trace))


def rough_tolerance(program: Program) -> float:
    """A last step with this decrement ends so near the optimum that too few decisions differ to move a test.

    Each row moves it further where there are few.
    """
    size = program.target.size
    return float(np.clip(2e-5 * size * min(size / 10_000, 1), 1e-4, 2))


def prepared(program: Program, beta: Array | None, deadline: float) -> tuple[Descent, list[Step]]:
    """Steps that are ready to run on all rows: from `beta`, or else from a sample's answer or the constant model."""
    if beta is not None:
        return Descent(program, deadline, _resumed(program, program.design.shifted(beta))), []
    sample = SampleSteps(program, deadline)
    if sample.thinning == 1:
        return Descent(program, deadline), []
    state, step = sample.solve()
    return Descent(program, deadline, state), [step]


@np.errstate(all="ignore")
def _resumed(program: Program, beta: Array) -> State:
    """With what earlier steps know. A neighbour on a path is near the boundary, so its own λ is nearly right."""
    known, lent = program.work.descended, program.work.lent
    if not (lent and np.array_equal(lent.beta, beta)):
        lent = None
    if known and not lent:
        return known._replace(beta=beta)
    tests = [each for each in program.conditions if isinstance(each, Likelihood)] if beta[:-1].any() else []
    is_alike = lent and lent.sums and are_like(lent.sums.terms, program.terms())
    if is_alike and lent.sums.statistic < sum(each.bound for each in tests) + NEIGHBOUR:
        return lent
    solved = [each.solve(program.work.scores(beta, each.score)) for each in tests]
    if not all(found.statistic < each.bound + NEIGHBOUR for found, each in zip(solved, tests, strict=True)):
        solved = []
    return State(beta, np.concatenate([[], *(found.lam for found in solved)]), curvature=lent and lent.curvature)


def advance(descent: Descent, trace: list[Step], stage: str, is_trial: bool = False) -> Termination:
    """Run to near the optimum, and if it gets there, leave its state for the next steps in that workspace.

    For a trial on many rows, one step with a whole Hessian comes near enough from as far as a sample's answer. Not so
    with several sums: the calibration would then land where the sample, and so the order of the rows, sent it.
    """
    tolerance, curvature = rough_tolerance(descent.program), descent.state.curvature
    if is_trial and len(descent.state.nu) <= 1 and curvature and isinstance(curvature.base, Dense):
        tolerance = max(tolerance, 2 * SampleSteps(descent.program, descent.deadline).error)
    ended = descent.run(tolerance, STEPS)
    trace.append(descent.step(stage, ended))
    if ended.is_solved:
        descent.program.work.descended = descent.state
    return ended


def _wald(program: Program, state: State, deadline: float, trace: list[Step]) -> tuple[Descent, bool]:
    """Wald's statistic is a poor stand-in for T here, so its bounds are rescaled until T is near the real ones."""
    conditions, steps = list(program.conditions), 0
    for _ in range(RESCALINGS):
        descent = Descent(program.under(*conditions), deadline, state)
        ended, state, is_near = descent.run(rough_tolerance(program), STEPS, wald=True), descent.state, True
        steps += descent.steps
        for k, (real, nu) in enumerate(zip(program.conditions, by_condition(program, state.nu), strict=True)):
            if isinstance(real, Likelihood) and isinstance(scaled := conditions[k], Likelihood):
                fullness = real.solve(program.work.scores(state.beta, real.score)).statistic / real.bound
                if fullness > 1 + NEAR or (fullness < 1 - NEAR and nu.any()):
                    conditions[k], is_near = replace(real, bound=scaled.bound / np.clip(fullness, 0.5, 4)), False
        if is_near or not ended.is_solved:
            break
    trace.append(Step("Wald", steps, "settled" if ended.is_solved else ended))
    return descent, ended.is_solved


def guesses(descent: Descent, state: State, is_settled: bool) -> list[Guess]:
    """From the multipliers ν. Unless the steps have settled on (8), λ is solved for."""
    program, lams, found = descent.program, state.lam, []
    for k, (condition, nu) in enumerate(zip(program.conditions, by_condition(program, state.nu), strict=True)):
        if not isinstance(condition, Likelihood):
            found.append(Guess(np.empty(0), nu * condition.sizes))
            continue
        # At the optimum ν = 2·price·λ, and λ'Vλ is about the bound.
        (lam, lams), radius = np.split(lams, [len(nu)]), np.sqrt(condition.bound)
        pull = descent.here.regions.each[k].length(nu) if nu.any() else 0.0
        if not is_settled:
            scores = program.work.scores(state.beta, condition.score)
            lam, statistic = condition.solve(scores, nu * radius / pull if pull else None)
            lam = lam if np.isfinite(statistic) else 0 * lam
        price = pull / (2 * max(descent.here.regions.each[k].length(lam), radius / 10)) if pull else 0.0
        found.append(Guess(lam, np.array([price])))
    return found
