"""The examples run, and the paper's figures come out as docs/paper.md says."""

import importlib
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, shared_path, shared_table

import elconstraint as elc


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


def test_coverage(example):
    coverage = example("paper_coverage")
    ours = coverage.main(["--quick"])
    assert (ours["length"] / coverage.PAPER["length"]).to_numpy() == pytest.approx(1, abs=0.1)
    covered, *_, length = coverage.simulate(np.array([3, 2]), 200, 800)
    assert covered == pytest.approx(0.946, abs=0.025) and length == pytest.approx(1.713, rel=0.03)


def test_synthetic(example):
    means = example("paper_synthetic").main(["--quick"]).loc["el_margin"]
    assert means.loc[[0, 0.1, 0.9], "accuracy"].tolist() == pytest.approx([0.873, 0.852, 0.843], abs=0.03)
    assert means.loc[[0, 0.1, 0.9], "p_rule"].tolist() == pytest.approx([0.71, 0.87, 0.91], abs=0.1)


def test_german(example, tmp_path):
    table = example("paper_german").main(["--quick"])
    assert (table.loc["constraint holds on the training half"] == 2).all()
    assert (tmp_path / "paper_german.png").exists()


def test_versus(example):
    table = example("paper_versus").main(["--quick"])
    assert table.loc["Two Gaussians"].abs().max() < 0.003


def test_acs(example):
    acs = example("paper_acs")
    shared_table("acs_income.csv.gz").query("state in ['NE', 'DE', 'WY']").to_csv("acs.csv")
    tables = acs.main(["acs.csv", "--quick"])
    for alpha, rows in acs.PAPER.items():
        accuracy, gap, _ = tables[alpha].loc["NE", "own state"]
        assert accuracy == pytest.approx(rows[-1][0], abs=0.004) and gap == pytest.approx(rows[-1][1], abs=0.03)


def test_acs_recodes_what_folktables_gives(example, monkeypatch):
    acs = example("paper_acs")
    X = pd.DataFrame({"RAC1P": np.arange(1.0, 10), "MAR": [1.0, 2, 5] * 3})
    folktables = SimpleNamespace(
        ACSDataSource=lambda *_: SimpleNamespace(get_data=lambda states, download: X),
        ACSIncome=SimpleNamespace(df_to_pandas=lambda X: (X, pd.DataFrame({"PINCP": X["MAR"] > 2}), None)),
    )
    monkeypatch.setitem(sys.modules, "folktables", folktables)
    monkeypatch.setitem(sys.modules, "folktables.load_acs", SimpleNamespace(state_list=["NE", "PR"]))
    people = acs.read(None)
    assert people["race_code"].tolist() == [1, 2, 3, 3, 3, 6, 8, 8, 8]
    assert people[["married", acs.LABEL]].sum().tolist() == [3, 3] and set(people["state"]) == {"NE"}


def test_crime(example):
    continuous, binarised = example("crime_regression").main([str(shared_path("data/crime.csv")), "--quick"])
    assert (continuous.table["status"] == "ok").all() and (binarised.table["status"] == "ok").all()
    assert continuous.frontier["mean_gap"].iloc[0] < continuous.table.loc[0, "mean_gap"] / 3


def test_walkthrough(example):
    made = runpy.run_path(str(ROOT / "examples/walkthrough.py"))
    rows = made["put_away"]
    assert elc.load("walkthrough.json").predict(rows).tolist() == made["result"].predict(rows).tolist()


@pytest.fixture(scope="module")
def frontier():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/frontier.py")))


def test_frontier_benchmark(frontier, tmp_path):
    pytest.importorskip("fairlearn")
    tables = frontier.main([str(shared_path("data")), "--quick", "--pictures", str(tmp_path)])
    assert tables["rival"]["gap"].max() < 0.169 / 3  # a third of the unconstrained gap on Adult
    assert (tables["scores"]["share of fits", "failed"] == 0).all()


def test_a_path_is_read_where_it_first_reaches_a_gap(frontier):
    path = np.array([0.3, 0.1, 0.2, 0.1]), np.array([0.9, 0.8, 0.99, 0.7])
    found = [frontier.accuracy_at(gap, *path) for gap in (0.4, 0.2, 0.05)]
    assert found == pytest.approx([0.9, 0.85, np.nan], nan_ok=True)
