"""Words and codes for a missing value hold wherever, and however, they are written."""

import json

import numpy as np
import pandas as pd
import pytest
from support import biased

import elconstraint as elc
from elconstraint.cli import main

X, Y, GROUP = biased(rows=400)
AMOUNTS = (50 + 10 * X[:, 0]).round().astype(int)


def fit(column, **more):
    return elc.Problem(pd.DataFrame({"c": column}), Y, **more).solve()


@pytest.mark.parametrize(
    ("form", "code"), [("{} months", -1), ("{}%", 999), ("${:,}", 999_999_999), ("{:,}", 999_999_999)]
)
def test_a_code_that_is_written_with_the_unit(form, code):
    gaps, amounts = np.arange(400) % 10 == 0, AMOUNTS * (1000 if "," in form else 1)
    written = [form.format(each) for each in np.where(gaps, code, amounts)]
    expected = fit(np.where(gaps, np.nan, amounts))
    assert fit(written, missing=[code]).coef.to_numpy() == pytest.approx(expected.coef.to_numpy())


def test_one_number_typed_as_text_does_not_make_categories():
    mixed = AMOUNTS.astype(object)
    mixed[7] = str(mixed[7])
    assert fit(mixed).coef.to_dict() == pytest.approx(fit(AMOUNTS).coef.to_dict())


def test_an_audit_knows_the_models_words_for_an_unknown_group(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sex = np.where(np.arange(400) < 60, "Exempt", np.where(GROUP, "f", "m"))
    pd.DataFrame({"a": X[:, 1], "b": X[:, 2], "sex": sex, "y": Y}).to_csv("t.csv", index=False)
    roles = ["t.csv", "--label", "y", "--sensitive", "sex"]
    assert main(["fit", *roles, "--missing", "Exempt", "--out", "m.json"]) == 0
    capsys.readouterr()
    assert main(["audit", *roles, "--model", "m.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["about"]["sensitive"] == ["sex: 2 groups, 60 missing"]
