import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from support import biased, reference_problems

import elconstraint as elc
import elconstraint.pyomo as elp

needs_executable = pytest.mark.skipif(not shutil.which("ipopt"), reason="needs the ipopt executable")
X, Y, GROUP = biased(rows=200)
PROBLEM = elc.Problem(X, Y, sensitive_features=GROUP, constraints=elc.EmpiricalLikelihood(score="probability"))


def solve(model, **more):
    return pyo.SolverFactory("elconstraint").solve(model, **more)


def logistic(X, y, **more):
    model = pyo.ConcreteModel()
    model.theta, model.intercept = pyo.Var(elp.feature_names(X)), pyo.Var()
    z = elp.margins(X, model.theta, model.intercept, **more)
    model.loss = pyo.Objective(expr=elp.log_loss(z, y) / len(z))
    return model, z


def test_a_hand_written_model_reaches_the_known_optima():
    for name, arguments, known in reference_problems():
        model, z = logistic(arguments["X"], arguments["y"])
        for constraint in arguments["constraints"]:
            model.fair = elp.constrain(z, arguments["sensitive_features"], constraint)
        assert pyo.check_optimal_termination(solve(model)), name
        assert pyo.value(model.loss) == pytest.approx(known["loss"], abs=1e-6), name


@pytest.mark.parametrize("score", ["margin", "probability"])
def test_the_users_own_expressions_from_a_start_at_zero(score):
    constraint = elc.EmpiricalLikelihood(0.05, score=score)
    model = pyo.ConcreteModel()
    model.w = pyo.Var(range(5), initialize=0)
    z = [sum(x * model.w[j] for j, x in enumerate(row)) + model.w[4] for row in X]
    model.loss = pyo.Objective(expr=sum(pyo.log(1 + pyo.exp(m)) - y * m for m, y in zip(z, Y, strict=True)) / len(Y))
    model.fair = elp.constrain(z, GROUP, constraint)
    assert pyo.check_optimal_termination(solve(model))
    expected = elc.Problem(X, Y, sensitive_features=GROUP, constraints=constraint, l2=0).solve()
    assert pyo.value(model.loss) == pytest.approx(expected.loss, abs=1e-8)


def test_pprint_reads_like_the_paper():
    tiny = elc.Problem([[1.0], [2], [3], [5]], [0, 1, 0, 1], sensitive_features=list("abab"))
    for vectorized in (False, True):
        text = io.StringIO()
        tiny.to_pyomo(vectorized).pprint(text)
        assert all(name in text.getvalue() for name in ("theta", "intercept", "lam", "chi2", "lambda_equation"))


def bounded(model):
    model.theta["x0"].setlb(0.1)
    model.theta["x3"].setub(0.5)


def with_new_variable(model):
    model.t = pyo.Var(bounds=(0, None), initialize=1)
    model.ball = pyo.Constraint(expr=sum(t**2 for t in model.theta.values()) <= model.t)
    model.curve = pyo.Constraint(expr=pyo.exp(model.theta["x1"]) + model.intercept >= 1.5)
    model.objective.expr += 5 * model.t


def maximised(model):
    model.objective.deactivate()
    model.gain = pyo.Objective(expr=-model.objective.expr - 3 * model.theta["x2"] ** 4, sense=pyo.maximize)
    model.link = pyo.Constraint(expr=model.theta["x1"] == 2 * model.theta["x2"])
    model.theta["x3"].setub(0.5)


def with_fixed_variables(model):
    model.theta["x2"].fix(0.3)
    model.intercept.fix(-0.2)


def without_fairness(model):
    model.fair.deactivate()


def with_a_looser_bound(model):
    model.fair.bound = 9.0


EDITS = [bounded, with_new_variable, maximised, with_fixed_variables, without_fairness, with_a_looser_bound]


@needs_executable
@pytest.mark.parametrize("binding", ["cyipopt", "casadi"])
@pytest.mark.parametrize("edit", EDITS)
def test_edited_models_agree_with_the_executable(edit, binding):
    ours, theirs = PROBLEM.to_pyomo(vectorized=True), PROBLEM.to_pyomo()
    for model in (ours, theirs):
        edit(model)
        for name in ("dual", "ipopt_zL_out", "ipopt_zU_out"):
            model.add_component(name, pyo.Suffix(direction=pyo.Suffix.IMPORT))
    assert pyo.check_optimal_termination(solve(ours, options={"binding": binding}))
    assert pyo.check_optimal_termination(pyo.SolverFactory("ipopt").solve(theirs, options={"tol": 1e-10}))
    assert ours.theta.extract_values() == pytest.approx(theirs.theta.extract_values(), abs=1e-5)
    for name in ("dual", "ipopt_zL_out", "ipopt_zU_out"):
        for component, value in theirs.component(name).items():
            if "mean_" not in component.name:
                found = ours.component(name)[ours.find_component(component.name)]
                assert found == pytest.approx(value, rel=1e-4, abs=1e-4)
    assert PROBLEM.result_from(theirs).ok == PROBLEM.result_from(ours).ok


@pytest.mark.parametrize("edit", EDITS)
def test_both_forms_solve_alike(edit):
    results = []
    for model in (PROBLEM.to_pyomo(vectorized=True), PROBLEM.to_pyomo()):
        edit(model)
        assert pyo.check_optimal_termination(solve(model))
        results.append(PROBLEM.result_from(model))
    assert results[0].loss == pytest.approx(results[1].loss, abs=1e-7)
    assert results[0].ok == (edit not in (without_fairness, with_a_looser_bound))


def test_a_second_solve_sees_a_changed_parameter_and_the_dual_is_its_price():
    model = PROBLEM.to_pyomo(vectorized=True)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.budget = pyo.Param(initialize=0.4, mutable=True)
    model.limit = pyo.Constraint(expr=elp.mean_score(model.margins) <= model.budget)
    solve(model)
    before, price = pyo.value(model.objective), model.dual[model.limit]
    model.budget = 0.4001
    solve(model)
    assert PROBLEM.result_from(model).predict_proba(X)[:, 1].mean() == pytest.approx(0.4001)
    assert (pyo.value(model.objective) - before) / 1e-4 == pytest.approx(price, rel=1e-2)


def test_load_solutions_false():
    model, _ = logistic(X, Y)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.cap = pyo.Constraint(expr=model.theta["x0"] <= 0.1)
    results = solve(model, load_solutions=False)
    assert model.intercept.value is None
    model.solutions.load_from(results)
    assert model.theta["x0"].value == pytest.approx(0.1) and model.dual[model.cap] < 0


def test_a_clone_shares_the_rows_and_not_the_variables():
    model = PROBLEM.to_pyomo(vectorized=True)
    start, copy = model.theta.extract_values(), model.clone()
    bounded(copy)
    solve(copy)
    assert copy.margins.features is model.margins.features
    assert PROBLEM.result_from(copy).ok and model.theta.extract_values() == start
    assert PROBLEM.result_from(model).termination == "unsolved"


def test_result_from_does_not_trust_values_changed_after_the_solve():
    model = PROBLEM.to_pyomo(vectorized=True)
    solve(model)
    assert PROBLEM.result_from(model).loss == pytest.approx(PROBLEM.solve().loss)
    model.theta["x0"] = 3
    assert not PROBLEM.result_from(model).feasible


def test_infeasible_and_limited_models_say_so():
    model = PROBLEM.to_pyomo(vectorized=True)
    assert solve(model, options={"max_iter": 0}).solver.termination_condition == "maxIterations"
    assert not PROBLEM.result_from(model).ok
    model.low = pyo.Constraint(expr=model.theta["x0"] + model.theta["x1"] <= -1)
    model.high = pyo.Constraint(expr=model.theta["x0"] + model.theta["x1"] >= 1)
    assert solve(model).solver.termination_condition == "infeasible"


@pytest.mark.parametrize("binding", [None, "casadi"])
def test_an_overflow_in_a_users_expression_only_shortens_the_step(binding):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(initialize=-8)
    model.cost = pyo.Objective(expr=pyo.exp(model.x) - 2 * model.x)
    model.y = pyo.Var(initialize=0)
    model.link = pyo.Constraint(expr=model.y == pyo.exp(model.x))
    assert pyo.check_optimal_termination(solve(model, options={"binding": binding}))
    assert model.x.value == pytest.approx(np.log(2))


def test_tee(capfd):
    solve(PROBLEM.to_pyomo(vectorized=True), tee=True)
    assert "Optimal Solution Found" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("name", "component"),
    [
        ("pick", lambda m: pyo.Constraint(expr=m.theta["x0"] <= m.count)),
        ("rounded", lambda m: pyo.Constraint(expr=pyo.floor(m.theta["x0"]) <= 1)),
        ("either", lambda m: pyo.SOSConstraint(var=m.theta, sos=1)),
        ("second", lambda m: pyo.Objective(expr=m.intercept)),
    ],
)
def test_what_cannot_be_handled_is_refused_by_name(name, component):
    model = PROBLEM.to_pyomo(vectorized=True)
    model.count = pyo.Var(domain=pyo.RangeSet(1, 9, 2))
    model.add_component(name, component(model))
    with pytest.raises(elc.InputError, match="count" if name == "pick" else name):
        solve(model)


def test_other_solvers_are_told_to_use_plain_algebra(tmp_path):
    with pytest.raises(elc.InputError, match="vectorized=False"):
        PROBLEM.to_pyomo(vectorized=True).write(str(tmp_path / "model.nl"))


def test_theta_is_matched_by_name_and_rows_by_index():
    table = pd.DataFrame(X, columns=list("abcd"))
    theta = dict(zip("dcba", [4.0, 3.0, 2.0, 1.0], strict=True))
    z = elp.margins(table, theta, 0.5)
    assert pyo.value(z[7]) == pytest.approx(X[7] @ [1, 2, 3, 4] + 0.5)
    with pytest.raises(elc.InputError, match="indexes"):
        elp.log_loss(z, pd.Series(Y).sample(frac=1, random_state=0))
    with pytest.raises(elc.InputError, match="feature_names"):
        elp.margins(table, {"a": 1, "b": 1, "c": 1, "e": 1})
    with pytest.raises(elc.InputError, match="needs a two-class y"):
        elp.constrain(z, GROUP, elc.EmpiricalLikelihood(criterion="equal_opportunity"))
    with pytest.raises(elc.InputError, match="series of fits"):
        elp.constrain(z, GROUP, elc.CertifiedGap(0.1))


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_rewritten_chi2_row_is_solved_as_it_stands(vectorized):
    model = pickle.loads(pickle.dumps(PROBLEM.to_pyomo(vectorized)))
    model.fair.chi2.set_value(model.fair.chi2.body == 2.0)
    assert pyo.check_optimal_termination(solve(model, keepfiles=False, options={"max_iter": np.int64(200)}))
    assert PROBLEM.result_from(model).constraints[0].statistic == pytest.approx(2.0)


def test_result_from_needs_loaded_values_within_their_bounds():
    model = PROBLEM.to_pyomo(vectorized=True)
    assert PROBLEM.result_from(model, solve(model, load_solutions=False)).termination == "unsolved"
    solve(model)
    model.theta["x3"].setub(-1)
    assert "bound on theta[x3]" in PROBLEM.result_from(model).message
