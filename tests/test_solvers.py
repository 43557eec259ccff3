"""One conformance suite, which every solver passes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit
from support import biased, reference_problems
from threadpoolctl import threadpool_info, threadpool_limits

import elconstraint as elc
from elconstraint import checks, solvers
from elconstraint.nlp import ipopt
from elconstraint.nlp.scaled import Scaled
from elconstraint.program.derivatives import TermSums
from elconstraint.solvers import Outcome


class Route(NamedTuple):
    solver: str
    iteration_option: str
    options: dict
    tolerance: float = 1e-6

    def solve(self, problem, options=None, **more):
        return problem.solve(self.solver, options=self.options | (options or {}), **more)


ROUTES = {
    "cyipopt": Route("ipopt", "max_iter", {"binding": "cyipopt"}),
    "casadi": Route("ipopt", "max_iter", {"binding": "casadi"}),
    "newton": Route("newton", "max_iter", {}),
    "slsqp": Route("slsqp", "maxiter", {}),
    "clarabel": Route("clarabel", "max_iter", {}),
    "scs": Route("scs", "max_iters", {}, 1e-4),
    "executable": Route("pyomo:ipopt", "max_iter", {}),
}


@pytest.fixture(params=ROUTES)
def route(request):
    route = ROUTES[request.param]
    if route.solver not in elc.available_solvers() or not ipopt.binding_module(route.options.get("binding")):
        pytest.skip(f"{request.param} is not installed")
    return route


def small(seed=0, constraint=None, rows=300, **more):
    X, y, group = biased(seed, rows)
    constraint = elc.EmpiricalLikelihood(score="probability") if constraint is None else constraint
    return elc.Problem(X, y, sensitive_features=group, constraints=constraint, **more)


def test_known_optima(route):
    for name, arguments, known in reference_problems():
        result = route.solve(elc.Problem(**arguments))
        assert result.ok, name
        assert result.loss == pytest.approx(known["loss"], abs=route.tolerance), name
        if "statistic" in known:
            (test,) = result.constraints
            assert test.active and test.bound == pytest.approx(known["statistic"], abs=1e-6), name
            assert test.statistic <= test.bound + 1e-6, name
            assert route.solver != "ipopt" or test.statistic >= test.bound - 1e-6, name


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_kkt_conditions(route, score):
    X, y, group = biased()
    result = route.solve(
        elc.Problem(X, y, sensitive_features=group, constraints=elc.EmpiricalLikelihood(0.1, score=score), l2=0)
    )
    ones, beta = np.column_stack([X, np.ones(len(X))]), np.append(result.coef, result.intercept)

    def statistic(beta):
        return elc.covariance_test(ones @ beta if score == "margin" else expit(ones @ beta), group).statistic

    loss_gradient = (expit(ones @ beta) - y) @ ones
    normal = np.array([statistic(beta + step) - statistic(beta - step) for step in 1e-6 * np.eye(5)]) / 2e-6
    price = -loss_gradient @ normal / (normal @ normal)
    assert price > 0
    assert np.linalg.norm(loss_gradient + price * normal) < 1e-3 * np.linalg.norm(loss_gradient)
    assert statistic(beta) == pytest.approx(result.constraints[0].bound, abs=1e-3)


def test_infeasible(route):
    """Every declared constraint admits the constant model, so the contradiction is put in by hand."""
    program = small(constraint=elc.CovarianceThreshold(0.1))._plan.one_program()[0]
    (box,) = program.conditions
    program = program.under(box, replace(box, lower=box.lower + 1, upper=box.upper + 1))
    outcome = solvers.find_solver(route.solver).solve(program, solvers.Request(route.options))
    assert outcome.termination in ("infeasible", "failed")


def test_iteration_limit(route):
    result = route.solve(small(), {route.iteration_option: 1})
    assert (result.ok, result.termination) == (False, "iteration_limit")
    with pytest.raises(elc.SolveError, match="iteration_limit"):
        result.predict(np.zeros((1, 4)))
    assert "NOT ok" in result.summary()


@pytest.mark.parametrize("seconds", [0, 1e-3])
def test_time_limit(route, seconds):
    result = route.solve(small(rows=20_000), time_limit=seconds)
    assert (result.ok, result.termination) == (False, "time_limit")


def test_misspelt_option(route):
    with pytest.raises(elc.InputError, match="max_itr"):
        route.solve(small(), {"max_itr": 5})


@pytest.mark.parametrize("solver", ["ipopt", "slsqp"])
@pytest.mark.parametrize("method", ["evaluate", "hessian"])
def test_an_interrupt_inside_a_derivative_reaches_the_caller(monkeypatch, solver, method):
    scaled = Scaled.__init__

    def interrupt(*_):
        raise KeyboardInterrupt

    def from_now_on(*arguments):
        scaled(*arguments)
        monkeypatch.setattr(TermSums, method, interrupt)

    monkeypatch.setattr(Scaled, "__init__", from_now_on)
    with pytest.raises(KeyboardInterrupt):
        small().solve(solver)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c(route):
    problem = small(rows=3000)
    route.solve(small())
    stopped = threading.Event()

    def press():  # again and again: SCS discards a signal while it factorises, and so does Python in a finaliser
        pause = 0.3
        while not stopped.wait(pause):
            os.kill(os.getpid(), signal.SIGINT)
            pause = 0.7 if route.solver == "scs" else 3

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=press).start()
            for _ in range(2000):
                assert route.solve(problem).ok
    finally:
        stopped.set()
        signal.signal(signal.SIGINT, handler)
    assert route.solve(small()).ok


def test_eight_at_once(route):
    problems = [small(seed % 4) for seed in range(4)] * 2
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(route.solve, problems))
    for problem, result in zip(problems, together, strict=True):
        assert result.ok and result.loss == pytest.approx(route.solve(problem).loss, abs=1e-9)


def test_silent(route, capfd, recwarn):
    assert route.solve(small()).ok
    assert capfd.readouterr() == ("", "")
    assert not [w for w in recwarn if not issubclass(w.category, DeprecationWarning)]


@pytest.mark.parametrize(
    "constraints",
    [
        [elc.EmpiricalLikelihood(0.2, "equalized_odds", "probability")],
        [elc.EmpiricalLikelihood(1.0, score="probability")],
        [elc.EmpiricalLikelihood(1e-300, score="probability")],
        [
            elc.CovarianceThreshold(0.01, score="probability"),
            elc.EmpiricalLikelihood(0.5, "equal_opportunity", "margin"),
        ],
    ],
    ids=repr,
)
def test_agrees_with_the_default(route, constraints):
    problem = small(constraint=constraints, sample_weight=np.arange(300) % 3 + 1)
    result = route.solve(problem)
    assert result.ok and result.objective == pytest.approx(problem.solve().objective, abs=10 * route.tolerance)


def test_decisions_end_on_their_bound(route):
    result = route.solve(small(constraint=elc.EmpiricalLikelihood(score="decision")))
    X, _, group = biased(rows=300)
    assert result.ok and 0.05 <= elc.covariance_test(result.predict(X), group).p_value < 0.2


@pytest.mark.parametrize("more", [{"penalties": elc.L1(20)}, {"monotone": {"x1": -1, "x2": 1}}], ids=["L1", "monotone"])
def test_zeros_are_exact(route, more):
    problem = small(**more)
    result, expected = route.solve(problem), problem.solve("clarabel")
    assert result.ok and result.objective == pytest.approx(expected.objective, abs=10 * route.tolerance)
    zeros = expected.coef.abs() < 1e-5
    assert zeros.any() and (route.solver in ("clarabel", "scs") or list(result.coef == 0) == list(zeros))


def test_auto_falls_back_when_ipopt_is_missing(monkeypatch):
    problem = small(constraint=elc.CovarianceThreshold(0.02))
    expected = problem.solve("ipopt").loss
    for name in ipopt.BINDINGS.values():
        monkeypatch.setitem(sys.modules, f"elconstraint.nlp.{name}", None)
    result = problem.solve()
    assert (result.ok, result.solver) == (True, "clarabel") and "IPOPT is not installed" in result.summary()
    assert result.loss == pytest.approx(expected, abs=1e-6)
    assert "pip install casadi" in repr(elc.available_solvers())
    with pytest.raises(elc.InputError, match="not installed"):
        problem.solve("ipopt")


def test_auto_falls_back_when_ipopt_fails(monkeypatch):
    def fail(problem, attempt, options):
        return attempt.x, np.zeros(attempt.row_bounds.shape[1]), attempt.x, -2, 3

    monkeypatch.setattr(ipopt.binding_module(), "solve", fail)
    result = small(constraint=elc.CovarianceThreshold(0.02)).solve()
    assert (result.ok, result.solver) == (True, "clarabel") and "Restoration_Failed" in result.notes[0]
    assert not small().solve().ok


def test_a_registered_solver_is_not_taken_at_its_word(monkeypatch):
    monkeypatch.setattr(solvers, "_registered", {})
    free = small(constraint=[]).solve()
    elc.register_solver("careless", lambda program, request: Outcome(np.append(free.coef, free.intercept), "optimal"))
    assert "careless" in elc.available_solvers()
    assert small(constraint=[]).solve("careless").ok
    result = small().solve("careless")
    assert (result.ok, result.feasible) == (False, False) and "does not hold" in result.message


def test_more_equalities_than_variables_do_not_abort_the_interpreter():
    code = (
        "import numpy as np, elconstraint as elc; rng = np.random.default_rng(0); X = rng.normal(size=(900, 2));"
        "rule = elc.CovarianceThreshold(0); y = X[:, 0] + rng.normal(size=900) > 0;"
        "problem = elc.Problem(X, y, sensitive_features=[f'g{k % 30}' for k in range(900)], constraints=rule);"
        "result = problem.solve('slsqp'); assert result.ok and not result.coef.any()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("owner", "name"), [(Scaled, "hessian"), (checks, "solve_multiplier")], ids=["in CasADi", "in a property"]
)
def test_a_child_forked_while_another_thread_solves_can_solve(monkeypatch, owner, name):
    casadi, inside, original = ROUTES["casadi"], threading.Event(), getattr(owner, name)

    def slow(*arguments, **keywords):
        if not inside.is_set():
            inside.set()
            time.sleep(0.3)
        return original(*arguments, **keywords)

    def blas_threads():
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    def in_child():
        assert blas_threads() == allowed
        assert casadi.solve(small()).ok

    casadi.solve(small())
    monkeypatch.setattr(owner, name, slow)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        allowed = blas_threads()
        pool.submit(casadi.solve, small())
        assert inside.wait(30)
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize(("name", "advice"), [("couenne", "idaes get-extensions"), ("nothing", "on the PATH")])
def test_a_missing_solver_says_how_to_get_it(name, advice):
    assert advice in solvers.find_solver(f"pyomo:{name}").how_to_get


def test_unknown_solvers():
    with pytest.raises(elc.InputError, match="Did you mean 'ipopt'"):
        small().solve("ipop")
    with pytest.raises(elc.InputError, match="not installed"):
        small().solve("pyomo:nothing")


def test_importing_the_package_imports_no_heavy_library():
    code = "import sys, elconstraint; elconstraint.Problem; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "elconstraint" in loaded and not {"pyomo", "cvxpy", "sklearn", "matplotlib"} & set(loaded)


def test_a_solver_that_cannot_solve_it_is_not_covered_by_the_constant_model():
    X, y, group = biased(width=1)
    problem = elc.Problem(X, y, sensitive_features=group, constraints=elc.CovarianceThreshold(10))
    assert problem.solve("cvxpy:OSQP").termination == "failed"
