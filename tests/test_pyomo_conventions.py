"""What a Pyomo user expects of any solver."""

import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

import pyomo.environ as pyo
import pytest
from general_models import MODELS, banana, control, diet, largest_box
from pyomo import kernel, network
from pyomo.scripting import pyomo_main
from support import biased

import elconstraint as elc
import elconstraint.pyomo
from elconstraint.nlp.ipopt import BINDINGS, binding_module

X, Y, GROUP = biased(rows=100)
PROBLEM = elc.Problem(X, Y, sensitive_features=GROUP, constraints=elc.EmpiricalLikelihood(score="margin"))
needs_executable = pytest.mark.skipif(not shutil.which("ipopt"), reason="needs the ipopt executable")


def solve(model, **more):
    return pyo.SolverFactory("elconstraint").solve(model, **more)


def values(model):
    return {each.name: each.value for each in model.component_data_objects(pyo.Var)}


@pytest.mark.parametrize("build", MODELS, ids=lambda build: build.__name__)
def test_general_models_are_solved(build):
    pyo.assert_optimal_termination(solve(model := build()))
    assert all(each.slack() > -1e-6 for each in model.component_data_objects(pyo.Constraint, active=True))


@needs_executable
@pytest.mark.parametrize("build", MODELS, ids=lambda build: build.__name__)
def test_general_models_agree_with_the_executable(build):
    def solved(name, **options):
        model = build()
        model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        pyo.assert_optimal_termination(pyo.SolverFactory(name).solve(model, options=options))
        return values(model), {row.name: price for row, price in model.dual.items()}

    point, duals = solved("ipopt", tol=1e-11, bound_relax_factor=0)
    for binding in filter(binding_module, BINDINGS):
        our_point, our_duals = solved("elconstraint", binding=binding)
        assert our_point == pytest.approx(point, abs=1e-5)
        assert {name: our_duals[name] for name in duals} == pytest.approx(duals, abs=1e-4)


def test_a_model_without_a_free_variable_is_checked():
    model = diet()
    model.x.fix(2.5), model.y.fix(0), model.z.fix(0)
    pyo.assert_optimal_termination(solve(model))
    model.x.fix(2)
    results = solve(model)
    assert results.solver.termination_condition == "infeasible" and "protein" in results.solver.message


def test_equalities_of_fixed_variables_take_no_freedom():
    model = banana()
    model.y.fix(1), model.z.fix(2)
    model.same = pyo.Constraint(range(1, 4), rule=lambda m, k: m.z == 2 * m.y**k)
    pyo.assert_optimal_termination(solve(model))
    assert model.x.value == pytest.approx(1)


def test_what_still_needs_a_transformation_is_refused_by_name():
    model = pyo.ConcreteModel()
    control(model)
    with pytest.raises(elc.InputError, match="rate.* is a DerivativeVar"):
        solve(model)
    model = banana()
    model.a, model.b = network.Port(initialize={"v": model.x}), network.Port(initialize={"v": model.y})
    model.pipe = network.Arc(source=model.a, destination=model.b)
    with pytest.raises(elc.InputError, match="pipe is a"):
        solve(model)
    with pytest.raises(elc.InputError, match="pyomo.kernel"):
        solve(kernel.block())


def test_the_usual_keywords(capsys):
    solver, model = pyo.SolverFactory("elconstraint", solver_io="nl"), banana()
    solver.set_options("max_iter=2")
    assert solver.solve(model, keepfiles=True).solver.termination_condition == "maxIterations"
    pyo.assert_optimal_termination(solver.solve(model, options_string="max_iter=99 tol=1e-7", report_timing=True))
    assert "seconds required" in capsys.readouterr().out and dict(solver.options) == {"max_iter": 2}
    with pytest.raises(elc.InputError, match="Did you mean 'timelimit'"):
        solver.solve(model, time_limit=3)


def test_solutions_are_stored_with_the_suffixes_asked_for():
    results = solve(model := diet(), suffixes=["dual", "rc"])
    model.solutions.store_to(results)
    (stored,) = results.solution
    assert stored.variable["y"]["Value"] == model.y.value and stored.variable["z"]["Rc"] > 0
    assert stored.constraint["protein"]["Dual"] == pytest.approx(6.5 / 12)  # x and y are basic: solve by hand
    assert not model.y.stale


def test_a_block_is_solved_alone():
    model = banana()
    model.part = pyo.Block()
    model.part.cost = pyo.Objective(expr=(model.z - 7) ** 2)
    solve(model.part)
    assert (model.x.value, model.z.value) == (0.5, pytest.approx(7))


@pytest.mark.parametrize("options", [{}, {"nlp_scaling_method": "user-scaling"}])
def test_scaling_factors_are_obeyed(options):
    model = banana()
    model.cost.expr = 1e-14 * (model.x - 2) ** 2 + 1e-32 * (model.y - 3e9) ** 2
    model.scaling_factor = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    model.scaling_factor.update([(model.cost, 1e14), (model.y, 1e-9)])
    solve(model, options=options)
    assert (model.x.value, model.y.value) == pytest.approx((2, 3e9))
    model.scaling_factor[model.x] = 0
    with pytest.raises(elc.InputError, match="scaling_factor of x"):
        solve(model)


def test_no_suffix_is_passed_over_in_silence():
    model = diet()
    model.priority = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    model.priority[model.x] = 1
    with pytest.warns(UserWarning, match="priority"):
        solve(model)
    model.del_component("priority")
    model.sosno = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    model.sosno[model.x] = 1
    with pytest.raises(elc.InputError, match="sosno"):
        solve(model)


def test_multipliers_in_suffixes_make_a_warm_start():
    model = largest_box()
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT_EXPORT)
    for side in "LU":
        model.add_component(f"ipopt_z{side}_out", pyo.Suffix(direction=pyo.Suffix.IMPORT))
        model.add_component(f"ipopt_z{side}_in", pyo.Suffix(direction=pyo.Suffix.EXPORT))
    cold = solve(model).solver.iterations
    model.ipopt_zL_in.update(model.ipopt_zL_out)
    model.ipopt_zU_in.update(model.ipopt_zU_out)
    assert solve(model).solver.iterations <= 2 < cold


def test_the_newer_interface():
    factory = pytest.importorskip("pyomo.contrib.solver.common.factory").SolverFactory
    assert isinstance(pyo.SolverFactory("elconstraint"), elconstraint.pyomo.ELConstraintSolver)
    solver, model = factory("elconstraint"), PROBLEM.to_pyomo(vectorized=True)
    model.cap = pyo.Constraint(expr=model.theta["x3"] <= 0.1)
    results = solver.solve(model, load_solutions=False, solver_options={"max_iter": 99})
    assert PROBLEM.result_from(model, results).termination == "unsolved"
    results.solution_loader.load_vars()
    assert results.incumbent_objective == pytest.approx(pyo.value(model.objective))
    assert results.solution_loader.get_duals([model.cap])[model.cap] < 0 and PROBLEM.result_from(model, results).ok
    with pytest.raises(Exception, match="optimal"):
        solver.solve(banana(), solver_options={"max_iter": 1})


@needs_executable
@pytest.mark.parametrize("interface", ["contrib", "appsi"])
def test_result_from_reads_other_interfaces(interface):
    if interface == "appsi":
        solver = pytest.importorskip("pyomo.contrib.appsi.solvers").Ipopt()
        if not solver.available():
            pytest.skip("APPSI's extension is not built")
    else:
        solver = pytest.importorskip("pyomo.contrib.solver.common.factory").SolverFactory("ipopt")
    results = solver.solve(model := PROBLEM.to_pyomo())
    assert PROBLEM.result_from(model, results).loss == pytest.approx(PROBLEM.solve().loss, abs=1e-6)
    model.intercept = 0
    assert PROBLEM.result_from(model, results).termination == "unsolved"


def test_the_pyomo_command(tmp_path):
    if "elconstraint" not in importlib.metadata.entry_points(group="pyomo.command").names:
        pytest.skip("needs the package installed")
    if not hasattr(pyomo_main, "load_entry_points"):
        pytest.importorskip("pkg_resources")  # through which older releases of Pyomo find plugins
    source = "import pyomo.environ as pyo\nmodel = pyo.ConcreteModel()\nmodel.x = pyo.Var(bounds=(4, 9))\n"
    (tmp_path / "m.py").write_text(source + "model.cost = pyo.Objective(expr=model.x)\n")
    command = [Path(sys.executable).with_name("pyomo"), "solve", "--solver=elconstraint", "--results-format=json"]
    subprocess.run([*command, "--solver-options=max_iter=50", "m.py"], cwd=tmp_path, check=True, capture_output=True)
    assert '"Value": 4.0' in (tmp_path / "results.json").read_text()


def test_added_constraints_reach_the_summary_and_the_file(tmp_path):
    model = PROBLEM.to_pyomo(vectorized=True)
    model.ordered = pyo.Constraint(expr=model.theta["x0"] <= model.theta["x1"])
    model.theta["x3"].setub(0.5)
    solve(model)
    PROBLEM.result_from(model).save(tmp_path / "model.json")
    summary = " ".join(elc.load(tmp_path / "model.json").summary().split())
    assert "ordered: theta[x0] <= theta[x1]" in summary and "theta[x3] <= 0.5" in summary


def test_an_added_sum_does_not_quote_the_rows():
    model = PROBLEM.to_pyomo()
    model.budget = pyo.Constraint(expr=elconstraint.pyomo.mean_score(model.margins) <= 0.4)
    solve(model)
    assert PROBLEM.result_from(model).setting["added_constraints"] == ["budget: (a long expression) <= 0.4"]


def test_no_private_name_of_pyomo_is_needed():
    code = (
        "import pyomo.environ, pyomo.repn.ampl as writer; del writer._operator_handles; import elconstraint as elc;"
        "assert elc.Problem(elc.german_credit(), 'credit', sensitive_features='age').solve('ipopt').ok"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
