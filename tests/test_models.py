"""The declarations in models/ and the code in the docs run, and give what they say."""

import re
import runpy
from itertools import pairwise

import numpy as np
import pyomo.environ as pyo
import pytest
from support import ROOT

import elconstraint as elc

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run(name):
    return runpy.run_path(str(ROOT / "models" / f"{name}.py"))


@pytest.mark.parametrize("name", ["paper", "zafar", "default"])
def test_declarations(name):
    result = run(name)["result"]
    assert result.ok and result.constraints[0].active


def test_scorecard():
    made = run("scorecard")
    model, credit = made["model"], made["credit"]
    probabilities = 1 / (1 + np.exp([-pyo.value(margin) for margin in made["margins"]]))
    assert probabilities.mean() == pytest.approx(0.6)
    assert elc.covariance_test(probabilities, credit[["sex", "age"]]).p_value == pytest.approx(0.05)
    assert all(a <= b + 1e-7 for a, b in pairwise(model.points[f"savings={each}"].value for each in made["savings"]))


@pytest.mark.parametrize(("name", "alpha"), [("svm", 0.2), ("lipschitz", 0.2)])
def test_own_models_end_on_the_bound(name, alpha):
    assert alpha - 1e-6 <= run(name)["test"].p_value < alpha + 0.01


def test_points():
    made = run("points")
    points = np.array([each.value for each in made["model"].points.values()])
    assert (points == points.round()).all() and np.count_nonzero(points) == 4
    probabilities = 1 / (1 + np.exp([-pyo.value(margin) for margin in made["margins"]]))
    assert elc.covariance_test(probabilities, made["credit"]["age"]).p_value >= 0.05


def test_shortlist():
    made = run("shortlist")
    assert sorted(made["chosen"]) == [0] * 30 + [1] * 10 and made["test"].p_value >= 0.5
    assert elc.covariance_test(made["merit"].rank() > 30, made["people"]).p_value < 0.5


def test_network():
    """It has many local optima, and not all are on the bound."""
    made = run("network")
    assert made["test"].p_value >= 0.5
    assert pyo.value(made["model"].loss) < 400 * elc.Problem(made["X"], made["credit"]["credit"]).solve().loss + 5


def test_every_solver():
    objectives = [result.objective for result in run("every_solver")["results"].values() if result.ok]
    assert len(objectives) == len(elc.available_solvers()) and np.ptp(objectives) < 1e-5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_docs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("elconstraint.solvers._registered", {})
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "docs"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), namespace)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
