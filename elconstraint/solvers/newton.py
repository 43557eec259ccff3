"""The start's own Newton steps, carried on to the optimum. They need no Pyomo model and no dense Hessian."""

from numbers import Real

from ..base.blocks import Array
from ..base.errors import InputError, unknown
from ..base.termination import Termination
from ..program import Program
from ..program.outcome import Step
from ..program.start import guesses, prepared
from . import Outcome, Request, Solver

DEFAULTS = {"max_iter": 1000, "tol": 1e-8}  # `tol` is about twice the error that is left in the mean objective
MESSAGES = {
    Termination.LOCALLY_OPTIMAL: "The Newton steps converged.",
    Termination.FAILED: "The Newton steps did not converge.",
    Termination.ITERATION_LIMIT: "The Newton steps reached max_iter.",
    Termination.TIME_LIMIT: "The time limit was reached.",
}


def describe(name: str) -> Solver:
    return Solver(name, solve, "Newton and L-BFGS steps on the sums themselves; large or wide smooth problems")


def solve(program: Program, request: Request) -> Outcome:
    for name, value in request.options.items():
        if name not in DEFAULTS:
            raise unknown("option of the newton solver", name, DEFAULTS)
        if not (isinstance(value, Real) and 0 < float(value) < float("inf")):
            raise InputError(f"The newton solver's {name} must be a positive number, not {value!r}.")
    options = DEFAULTS | request.options
    descent, trace = prepared(program, request.start, request.deadline)
    ended = descent.run(options["tol"] * program.target.size, int(options["max_iter"]), exact=True)
    prices: tuple[Array, ...] = ()
    if ended.is_solved:
        program.work.descended = descent.state
        prices = tuple(guess.prices for guess in guesses(descent, descent.state, True))
    trace.append(Step("newton", descent.steps, ended))
    beta = None if ended == Termination.FAILED else program.design.shifted(descent.state.beta, -1)
    return Outcome(beta, ended, descent.steps, MESSAGES[ended], tuple(trace), prices)
