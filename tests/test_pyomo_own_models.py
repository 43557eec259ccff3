"""Users' own models: other objectives, integers, decisions, and levels that are parameters."""

import os
import signal
from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from integer_models import scorecard, shortlist
from scipy.special import expit
from support import biased

import elconstraint as elc
import elconstraint.pyomo as fair
from elconstraint.nlp import bonmin

X, Y, GROUP = biased(rows=300)
both_forms = pytest.mark.parametrize("vectorized", [True, False])


def solve(model, **more):
    return pyo.SolverFactory("elconstraint").solve(model, **more)


def linear(X=X, y=Y, **more):
    model = pyo.ConcreteModel()
    model.theta, model.intercept = pyo.Var(fair.feature_names(X)), pyo.Var()
    z = fair.margins(X, model.theta, model.intercept, **more)
    model.cost = pyo.Objective(expr=fair.log_loss(z, y) if y is not None else 0)
    return model, z


def margins_of(model, X=X):
    return X @ [each.value for each in model.theta.values()] + model.intercept.value


@pytest.mark.parametrize(("centre", "spread"), [(20, 4), (-300, 10), (0, 1000)])
def test_a_blind_constraint_names_the_score_to_use(centre, spread):
    target = centre + spread * X.sum(axis=1)
    model, z = linear(y=None, vectorized=False)
    model.cost.expr = sum((each - value) ** 2 for each, value in zip(z, target, strict=True)) / spread**2
    model.fair = fair.constrain(z, GROUP, elc.EmpiricalLikelihood())
    with pytest.raises(elc.InputError, match="score='margin'"):
        solve(model)
    assert model.intercept.value is None


def test_a_rare_outcome_is_not_taken_for_a_blind_constraint():
    X, _, group = biased(rows=20_000)
    model, z = linear(X, X.sum(axis=1) + np.random.default_rng(1).logistic(size=len(X)) > 8)
    model.fair = fair.constrain(z, group, elc.EmpiricalLikelihood())
    pyo.assert_optimal_termination(solve(model))
    assert np.median(margins_of(model, X)) < -6


def test_plain_algebra_survives_huge_margins():
    model, z = linear(np.array([[-5000.0], [5000], [1], [-2]]), [1, 0, 1, 0], vectorized=False)
    model.theta["x0"], model.intercept = 1, 0
    assert pyo.value(model.cost) == pytest.approx(10_000 + np.logaddexp(0, [-1, -2]).sum(), abs=1e-9)
    assert pyo.value(fair.mean_score(z)) == pytest.approx(expit([-5000, 5000, 1, -2]).mean(), abs=1e-12)


def test_a_model_file_grows_as_the_rows_do(tmp_path):
    def size(rows):
        model, z = linear(X[:rows], Y[:rows], vectorized=False)
        model.fair = fair.constrain(z, GROUP[:rows], elc.EmpiricalLikelihood(score="margin"))
        model.write(str(tmp_path / "model.gms"))
        return (tmp_path / "model.gms").stat().st_size

    assert size(300) < 11 * size(30)


@both_forms
def test_a_profit_is_a_signed_sum(vectorized):
    gain = np.where(Y, 1.0, -2.0)
    model, z = linear(y=None, vectorized=vectorized)
    model.cost.expr = sum(each**2 for each in model.theta.values()) - fair.sum_score(z, gain)
    model.fair = fair.constrain(z, GROUP, elc.EmpiricalLikelihood(score="probability"))
    pyo.assert_optimal_termination(solve(model))
    assert pyo.value(fair.sum_score(z, gain)) == pytest.approx(gain @ expit(margins_of(model)))
    assert elc.covariance_test(expit(margins_of(model)), GROUP).p_value == pytest.approx(0.05, abs=1e-5)
    assert pyo.value(model.cost) < -5
    for bad in (gain[1:], gain * np.nan, ["a"] * len(gain)):
        with pytest.raises(elc.InputError, match="weight"):
            fair.sum_score(z, bad)


@pytest.mark.parametrize("limit", [{"options": {"max_iter": 1}}, {"timelimit": 0}])
def test_a_limit_does_not_lose_a_feasible_start(limit):
    model, z = linear()
    model.fair = fair.constrain(z, GROUP, elc.EmpiricalLikelihood(0.9))
    model.cap = pyo.Constraint(expr=model.theta["x3"] <= 5)
    solve(model)
    start = pyo.value(model.cost)
    model.fair.bound = 0.02
    assert not pyo.check_optimal_termination(solve(model, **limit))
    assert (
        pyo.value(model.cost) <= start + 1e-3 and elc.covariance_test(expit(margins_of(model)), GROUP).statistic <= 0.02
    )


ENDING_AT_THE_TIP = [(scorecard, 116), (scorecard, 124)]  # where the tree alone can settle for the constant model


@pytest.mark.parametrize(("build", "seed"), [*product((scorecard, shortlist), range(10)), *ENDING_AT_THE_TIP])
def test_integer_models_equal_enumeration(build, seed):
    model, best = build(seed)
    results = solve(model)
    assert results.solver.termination_condition == "locallyOptimal" and "only if" in results.solver.message
    assert pyo.value(model.cost) == pytest.approx(best, abs=1e-6)


def test_an_integer_model_that_is_cut_short_or_infeasible_says_so():
    model, best = shortlist(4)
    solve(model)
    results = solve(model, timelimit=0)
    assert results.solver.termination_condition == "maxTimeLimit" and "best feasible" in results.solver.message
    assert pyo.value(model.cost) == pytest.approx(best)
    model.chosen.fix(0), model.chosen[0].unfix()
    model.five.set_value((0.2, model.chosen[0], 0.8))
    assert solve(model).solver.termination_condition == "infeasible"
    with pytest.raises(elc.InputError, match="no_such"):
        solve(model, options={"bonmin.no_such": 1})


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_branch_and_bound_is_silent_and_survives_ctrl_c(monkeypatch, capfd):
    hessian, (model, best) = bonmin._Watched.hessian, shortlist(1)

    def press(watched, *arguments):
        if watched.hessians == 60:
            os.kill(os.getpid(), signal.SIGINT)
        return hessian(watched, *arguments)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(bonmin._Watched, "hessian", press)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                solve(model)
    signal.signal(signal.SIGINT, handler)
    pyo.assert_optimal_termination(solve(model))
    assert pyo.value(model.cost) == pytest.approx(best) and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("bounds", "ending"), [((3, 1), "infeasible"), ((0.2, 0.8), "infeasible"), ((None, 5), "unbounded")]
)
def test_an_integer_without_a_best_value(bounds, ending):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(domain=pyo.Integers, bounds=bounds)
    model.cost = pyo.Objective(expr=model.x)
    assert solve(model).solver.termination_condition == ending


def rates(decisions):
    return sorted(decisions[group == GROUP].mean() for group in (0, 1))


@both_forms
@pytest.mark.parametrize(
    ("constraint", "measure", "low", "high"),
    [
        (elc.EmpiricalLikelihood(score="decision"), lambda d: elc.covariance_test(d, GROUP).p_value, 0.05, 0.2),
        (elc.TargetGap(0.1), lambda d: np.ptp(rates(d)), 0.07, 0.1),
        (elc.TargetRatio(0.8), lambda d: np.divide(*rates(d)), 0.8, 0.85),
    ],
    ids=["test", "gap", "ratio"],
)
def test_decisions_end_on_their_bound(constraint, measure, low, high, vectorized):
    model, z = linear(vectorized=vectorized)
    model.cap = pyo.Constraint(expr=model.theta["x3"] <= 0.5)
    model.fair = fair.constrain(z, GROUP, constraint)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    for _ in range(2):
        pyo.assert_optimal_termination(solve(model))
        assert low <= measure(1.0 * (margins_of(model) > 0)) <= high and model.theta["x3"].value <= 0.5 + 1e-7
        assert all(row.slack() > -1e-6 and row in model.dual for row in model.component_data_objects(pyo.Constraint))


@both_forms
def test_decisions_that_pass_anyway_cost_nothing(vectorized):
    model, z = linear(vectorized=vectorized)
    model.fair = fair.constrain(z, np.arange(300) % 2, elc.EmpiricalLikelihood(1e-6, score="decision"))
    pyo.assert_optimal_termination(solve(model))
    assert pyo.value(model.cost) == pytest.approx(300 * elc.Problem(X, Y, l2=0).solve().loss)
    assert all(row.slack() > -1e-6 for row in model.component_data_objects(pyo.Constraint))


def test_decisions_that_cannot_pass_are_no_success():
    model, z = linear()
    model.theta.fix(1), model.intercept.setlb(-0.1), model.intercept.setub(0.1)
    model.fair = fair.constrain(z, GROUP, elc.TargetGap(0.01))
    assert "No model was found" in solve(model).solver.message


def test_another_solver_cannot_pass_over_a_constraint_on_decisions(tmp_path):
    model, z = linear(vectorized=False)
    model.fair = fair.constrain(z, GROUP, elc.TargetGap(0.1))
    with pytest.raises(ValueError, match="needs_the_solver_elconstraint"):
        model.write(str(tmp_path / "model.nl"))


@pytest.mark.parametrize(("vectorized", "more"), [(True, {}), (False, {}), (True, {"selection_rate": 0.3})])
def test_an_edited_default_model_is_calibrated_anew(vectorized, more):
    problem = elc.Problem(X, Y, sensitive_features=GROUP, **more)
    solve(model := problem.to_pyomo(vectorized))
    assert problem.result_from(model).loss == pytest.approx(problem.solve().loss, abs=1e-3)
    model.theta["x3"].setub(0.1)
    solve(model)
    result = problem.result_from(model)
    assert result.ok and result.coef["x3"] <= 0.1 and result.constraints[0].p_value < 0.2


@both_forms
def test_the_level_is_a_parameter(vectorized):
    model, z = linear(vectorized=vectorized)
    model.alpha = pyo.Param(mutable=True)
    model.fair = fair.constrain(z, GROUP, elc.EmpiricalLikelihood(model.alpha, score="margin"))
    with pytest.raises(elc.InputError, match="alpha is the level of fair"):
        solve(model)
    rows = set()
    for alpha in (0.05, 0.5, 0, 0.2, 1):
        model.alpha = alpha
        pyo.assert_optimal_termination(solve(model))
        assert elc.covariance_test(margins_of(model), GROUP).p_value == pytest.approx(alpha, abs=1e-4)
        rows |= {id(model.fair.chi2)} if alpha < 1 else set()
    assert len(rows) == 1


def test_other_solvers_and_clones_follow_the_level():
    model, z = linear(vectorized=False)
    model.alpha, model.c = pyo.Param(mutable=True, initialize=0.05), pyo.Param(mutable=True, initialize=0.1)
    model.test = fair.constrain(z, GROUP, elc.EmpiricalLikelihood(model.alpha))
    model.box = fair.constrain(z, GROUP, elc.CovarianceThreshold(model.c))
    with pytest.raises(elc.InputError, match="not the expression alpha/2"):
        fair.constrain(z, GROUP, elc.EmpiricalLikelihood(model.alpha / 2))
    copy = model.clone()
    copy.alpha, copy.c = 0.01, 0.3
    assert (model.test.chi2.ub, copy.test.chi2.ub) == pytest.approx((3.841459, 6.634897))
    assert [(row.lb, row.ub) for m in (model, copy) for row in m.box.covariance.values()] == [(-0.1, 0.1), (-0.3, 0.3)]


def test_sensitive_values_from_a_param_are_matched_by_their_index():
    names, age = [f"person {k}" for k in range(30)], np.arange(30) ** 1.5
    model = pyo.ConcreteModel()
    model.score = pyo.Var(names, initialize=dict(zip(names, X[:30, 0], strict=True)))
    model.group = pyo.Param(names[::-1], initialize=dict(zip(names, GROUP.tolist(), strict=False)), mutable=True)
    table = pd.DataFrame({"group": np.where(GROUP[:30], "a", "b"), "age": age}, index=names)
    model.both = pyo.Param(names[::-1], list(table), initialize=table.stack().to_dict(), within=pyo.Any)

    def bodies(sensitive):
        block = fair.constrain(model.score, sensitive, elc.CovarianceThreshold(0.1))
        return sorted(abs(pyo.value(row.body)) for row in block.covariance.values())

    assert bodies(model.group) == pytest.approx(bodies(GROUP[:30]))
    assert bodies(model.both) == pytest.approx(bodies(table))
