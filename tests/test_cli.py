import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import ROOT, biased, shared_path

import elconstraint as elc
from elconstraint.cli import main
from elconstraint.cli.parser import EXAMPLES

X, y, group = biased()
TABLE = pd.DataFrame(X.round(4), columns=list("abcd")).assign(
    zip=np.resize(["01", "02", "A3"], len(y)), sex=np.where(group, "m", "f"), paid=np.where(y, "yes", "no")
)
ROLES = "--label paid --sensitive sex"


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def csv(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds data.csv."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)

    def run(line, status=0):
        ran = Ran(main(shlex.split(line)), *capsys.readouterr())
        assert ran.status == status, ran.err
        return ran

    return run


def solve(table=TABLE, **options):
    return elc.Problem(table, "paid", **{"sensitive_features": "sex"} | options).solve()


def files():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def test_fit_then_predict_is_the_librarys_model(run):
    fitted = run(f"fit data.csv {ROLES} --out model.json")
    assert "EL statistic" in fitted.out
    assert "EL statistic 3.84146" in run(f"fit data.csv {ROLES} --score probability").out
    assert fitted.err == ""
    TABLE.drop(columns=["sex", "paid"]).iloc[:, ::-1].to_csv("new.csv", index=False)
    predicted, result = run("predict model.json new.csv").csv, solve()
    assert list(predicted) == ["prediction", "probability"]
    assert list(predicted["prediction"]) == list(result.predict(TABLE))
    np.testing.assert_allclose(predicted["probability"], result.predict_proba(TABLE)[:, 1], atol=1e-12)
    lines = run("predict model.json new.csv --json").out.splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == list(predicted["prediction"])


EL = elc.EmpiricalLikelihood
OPTIONS = {
    "--alpha 0.5 --score margin --l2 0": {"constraints": EL(0.5, score="margin"), "l2": 0},
    "--threshold 0.01 --no-intercept": {"constraints": elc.CovarianceThreshold(0.01), "fit_intercept": False},
    "--criterion equal_opportunity --positive no": {
        "constraints": EL(criterion="equal_opportunity"),
        "pos_label": "no",
    },
    "--score decision --decision-threshold 0.4": {"constraints": EL(score="decision"), "decision_threshold": 0.4},
    "--sensitive zip --intersect": {"constraints": EL(intersect=True), "sensitive_features": ["sex", "zip"]},
    "--sensitive d --spline": {"constraints": EL(spline=True), "sensitive_features": ["sex", "d"]},
    "--max-gap 0.3 --risk 0.1 --holdout 0.6 --seed 2": {"constraints": elc.CertifiedGap(0.3, 0.1, holdout=0.6, seed=2)},
    "--loss-budget 0.05 --drop a,b": {"constraints": elc.LossBudget(0.05), "drop": ["a", "b"]},
    "--loss hinge --l1 2 --threshold 0.1": {
        "constraints": elc.CovarianceThreshold(0.1),
        "loss": "hinge",
        "penalties": elc.L1(2),
    },
    "--individual-penalty 0.1 --group-penalty 2": {"penalties": [elc.IndividualPenalty(0.1), elc.GroupPenalty(2)]},
}


@pytest.mark.parametrize("options", OPTIONS)
def test_options_reach_the_problem(run, options):
    model = run(f"fit data.csv {ROLES} {options} --json").json["model"]
    assert model["coefficients"] == pytest.approx(solve(**OPTIONS[options]).coef.to_dict(), abs=1e-9)


def test_weighted_regression(run):
    table = TABLE.assign(paid=X.sum(axis=1).round(3) + y, people=1 + y)
    table.to_csv("data.csv", index=False)
    run(f"fit data.csv {ROLES} --loss squared --weight people --weight-type frequency --out model.json")
    expected = solve(table, loss="squared", sample_weight="people", weight_type="frequency").predict(table)
    assert run("predict model.json data.csv").csv.to_dict("list") == {"prediction": pytest.approx(expected)}


def test_a_messy_file_gives_the_clean_files_model(run):
    messy = TABLE.assign(sex=TABLE["sex"].mask(TABLE.index % 9 == 0, TABLE["sex"].str.upper() + " "))
    text = messy.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("messy.csv").write_bytes(f"\ufeffLoans\r\n\r\n{text};;;\r\n".encode())
    clean, other = (run(f"fit {name}.csv {ROLES} --json").json["model"] for name in ("data", "messy"))
    assert other == clean


def test_codes_do_not_drift_between_files(run):
    run(f"fit data.csv {ROLES} --out model.json")
    rows = TABLE[TABLE["zip"] != "A3"]
    rows.assign(zip=rows["zip"].astype(int)).to_csv("new.csv", index=False)
    predicted = run("predict model.json new.csv")
    np.testing.assert_allclose(predicted.csv["probability"], solve().predict_proba(rows)[:, 1], atol=1e-12)
    assert predicted.err == ""
    rows.assign(zip=np.resize(["Z9", "01"], len(rows))).to_csv("new.csv", index=False)
    assert run("predict model.json new.csv").err.count("unseen category in 200 rows ('Z9')") == 1
    rows.assign(zip="Z9").to_csv("new.csv", index=False)
    assert "never saw in 400 of its 400 rows ('Z9')" in run("predict model.json new.csv", 2).err


def test_users_text_stays_text_in_a_spreadsheet(run):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-1.5", "007", "NA"]
    table = TABLE.assign(paid=np.where(y, "=yes", "+no"), **{"=id": np.resize(notes, len(y))})
    table.to_csv("data.csv", index=False)
    run(f"fit data.csv {ROLES} --drop =id --out model.json")
    run("predict model.json data.csv --keep =id --out out.csv")
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(written["'=id"][:6]) == ["'=1+1", "'@SUM(A1)", "'-2+3", "-1.5", "007", "NA"]
    assert set(written["prediction"]) == {"'=yes", "'+no"}


def test_the_raw_adult_files(run):
    train, test = (shlex.quote(str(shared_path(f"data/raw/adult_head.{end}"))) for end in ("data", "test"))
    assert "no header" in run(f"fit {train} {ROLES}", 2).err
    columns = "--columns age,work,weight,school,years,marital,job,kin,race,sex,gain,loss,hours,country,paid"
    run(f"fit {train} {ROLES} {columns} --out model.json")
    assert len(run(f"predict model.json {test} {columns}").csv) == 299


def test_compare(run):
    TABLE[:400].to_csv("train.csv", index=False)
    TABLE[400:].to_csv("test.csv", index=False, sep=";", decimal=",")
    options = "--alphas 0.5 --thresholds '' --score margin --loss-budget 0.1 --group-penalty 1"
    found = run(f"compare train.csv {ROLES} --test test.csv {options} --json --plot a.svg --report a.html").json
    further = [elc.LossBudget(0.1), [elc.GroupPenalty(1, column="sex")]]
    how = {"alphas": [0.5], "thresholds": [], "score": "margin", "constraints": further}
    expected = elc.compare(TABLE[:400], "paid", sensitive_features="sex", test=TABLE[400:], **how)
    assert [row["dp_gap"] for row in found["table"]] == pytest.approx(list(expected.table["dp_gap"]))
    assert "<svg" in Path("a.svg").read_text("utf-8")
    assert "<html" in Path("a.html").read_text("utf-8")


def test_an_audit_of_columns_is_the_librarys(run):
    score = 1 / (1 + np.exp(-X.sum(axis=1)))
    table = TABLE.assign(p=score, decided=np.where(score >= 0.5, "yes", "no"), w=1 + y, who=TABLE.index // 2)
    table.to_csv("data.csv", index=False)
    expected = elc.audit(
        table["paid"],
        table["decided"],
        table["p"],
        sensitive_features=table["sex"],
        sample_weight=table["w"],
        strata=table["zip"],
        clusters=table["who"],
        reference="f",
        favourable="no",
        tolerance=0.1,
        alpha=0.01,
    ).to_dict()
    line = f"audit data.csv {ROLES} --weight w --strata zip --clusters who --favourable no --json "
    line += "--tolerance 0.1 --alpha 0.01"
    assert run(f"{line} --prediction decided --probability p --reference f").json == expected
    assert run(f"{line} --prediction p --cutoff 0.5 --reference sex=f").json == expected


@pytest.mark.parametrize(("label", "decision"), [(int, bool), (bool, int)])
def test_in_an_audit_true_is_one(run, label, decision):
    table = TABLE.assign(paid=y.astype(label), decided=(X[:, 0] > 0).astype(decision))
    table.to_csv("data.csv", index=False)
    expected = elc.audit(y, X[:, 0] > 0, sensitive_features=table["sex"]).to_dict()
    assert run(f"audit data.csv {ROLES} --prediction decided --json").json["groups"] == expected["groups"]


def test_an_audit_of_a_model_can_fail_a_job(run):
    run(f"fit data.csv {ROLES} --alpha 0 --out model.json")
    line = f"audit data.csv {ROLES} --model model.json"
    assert run(f"{line} --json").json["has_disparity"]
    assert "demographic_parity" in run(f"{line} --fail-on-disparity --report audit.html", 4).err
    assert Path("audit.html").exists()
    run(f"{line} --fail-on calibration")
    run(f"{line} --fail-on calibration --positive no")  # the probabilities turn round with the class
    assert "Did you mean 'calibration'" in run(f"{line} --fail-on callibration", 2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv --label paid --sensitive sexx", "Did you mean 'sex'"),
        ("fit data.csv --label paid --sensitive paid", "different columns"),
        ("fit data.csv --label zip --sensitive sex", "more than two values"),
        (f"fit data.csv {ROLES} --drop e", "no column 'e'"),
        (f"fit data.csv {ROLES} --positive maybe", "'maybe' is not one of"),
        (f"fit data.csv {ROLES} --solver ipop", "Did you mean 'ipopt'"),
        (f"fit data.csv {ROLES} --risk 0.1", "belong to --max-gap"),
        (f"fit data.csv {ROLES} --out ''", "Cannot write"),
        (f"fit missing.csv {ROLES}", "no file missing.csv"),
        (f"fit faulty.csv {ROLES} --drop copy --out model.json", "'id' looks like a row identifier.*--drop 'id'"),
        (f"fit faulty.csv {ROLES} --drop id", "'copy' repeats the label"),
        ("fit faulty.csv --label paid --sensitive a", r"'a' has a missing value \(NaN\) in line 9\."),
        (f"fit data.csv {ROLES} --out ./data.csv", "overwrite"),
        (f"fit data.csv {ROLES} --report link.csv", "overwrite"),
        (f"fit data.csv {ROLES} --out x --report ./x", "the same file"),
        (f"fit data.csv {ROLES} --out model.json --report nowhere/a.html", "folder does not exist"),
        (f"compare data.csv {ROLES} --plot a.docx", r"must end in \.png"),
        ("predict model.json data.csv --out model.json", "overwrite"),
        ("predict model.json data.csv --out a.xlsx", "written as CSV"),
        ("predict data.csv model.json", "not an elconstraint model"),
        ("predict missing.json data.csv", "missing.json: No such file"),
        (f"audit data.csv {ROLES} --prediction a", "a label other than.*with --cutoff"),
        (f"audit data.csv {ROLES} --model model.json --cutoff 1", "belong to --prediction"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(run, line, message):
    solve().save("model.json")
    os.link("data.csv", "link.csv")
    TABLE.assign(id=TABLE.index, copy=y, a=TABLE["a"].mask(TABLE.index == 7)).to_csv("faulty.csv", index=False)
    before, ran = files(), run(line, 2)
    assert re.search(message, ran.err)
    assert ran.out == ""
    assert files() == before


@pytest.mark.parametrize(("file", "write"), [("data.csv", "to_csv"), ("data.parquet", "to_parquet")])
def test_a_column_of_dates_is_named(run, file, write):
    days = np.resize(pd.date_range("2024-01-01", periods=40).date, len(TABLE))
    getattr(TABLE.assign(opened=days), write)(file, index=False)
    assert "'opened' holds dates" in run(f"fit {file} {ROLES}", 2).err
    run(f"fit {file} {ROLES} --drop opened")
    run(f"fit {file} {ROLES} --categorical opened")


def test_too_wide_an_encoding_names_its_column(run):
    pd.concat([TABLE] * 20).assign(zip=np.arange(12_000) // 2).to_csv("data.csv", index=False)
    refused = run(f"fit data.csv {ROLES} --categorical zip --min-rows 1 --shapes", 2).err
    assert "limit is 5,000 with curves or ordered categories. Column 'zip' has 6,000" in refused


def test_a_failed_solve_has_its_own_exit_code_and_writes_nothing(run):
    Path("model.json").write_text("old")
    before, ran = (files(), run(f"fit data.csv {ROLES} --max-gap 0.001 --out model.json --report a.html --json", 3))
    assert ran.json["solve"]["termination"] == "not_certified"
    assert files() == before
    Path("printed.json").write_text(ran.out, "utf-8")
    assert "records a failed solve" in run("predict printed.json data.csv", 2).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_run_interrupted_between_its_outputs_writes_none(run, monkeypatch, number):
    Path("model.json").write_text("old")
    monkeypatch.setattr(elc.Result, "to_html", lambda *_: signal.raise_signal(number))
    before, usual = files(), signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
    try:
        run(f"fit data.csv {ROLES} --out model.json --report a.html", 130)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert files() == before


def test_standard_input_is_read_and_not_overwritten(run, monkeypatch):
    with open("data.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "overwrite" in run(f"fit - {ROLES} --out data.csv", 2).err
        assert run(f"fit - {ROLES} --json").json["setting"]["rows"] == len(TABLE)


def test_progress_shows_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ran = run(f"fit data.csv {ROLES} --json")
    assert "Solving" in ran.err
    assert ran.json["solve"]["ok"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "elconstraint", "fit", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "examples:" in ran.stdout
    assert not re.search(r"\| +(numpy|pandas|pyarrow|scipy)\b", ran.stderr)


def test_the_demo(run):
    shown = run("demo")
    assert shown.err == ""
    assert "folds, paper's (8) holds only because a few rows have extreme margins" in shown.out
    found = run("demo --json").json
    assert [each["solver"] for each in found.values()] == ["ipopt", "clarabel", "ipopt", "ipopt"]
    free, *fair = found.values()
    assert [each["statistic"] for each in fair[:2]] == pytest.approx([each["bound"] for each in fair[:2]], abs=1e-6)
    for each in fair:
        assert each["statistic"] <= each["bound"] + 1e-6  # hard decisions move in steps, and stop short of it
        assert each["loss"] > free["loss"]
        assert each["accuracy"] > 0.72


def test_the_examples_in_the_help_and_the_manual_run(run):
    elc.german_credit().to_csv("loans.csv", index=False)
    manual = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    lines = [f"{name} {line}" for name, examples in EXAMPLES.items() for line in examples]
    for line in dict.fromkeys(map(str.strip, lines + re.findall(r"^elconstraint (.*)", manual, re.MULTILINE))):
        assert run(line).out or "--out" in line
