import json
import subprocess
import sys
from functools import cache, reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, biased

import elconstraint as elc
from elconstraint.result.file import VERSION


def applicants(rows=300, seed=0):
    X, y, group = biased(seed, rows, width=2)
    table = pd.DataFrame({"income": X[:, 0] * 1e4, "debt": X[:, 1], "town": np.resize(["Århus", "01", "=x"], rows)})
    table.loc[::17, "debt"] = np.nan
    return table, np.where(y, "repaid", "défaut"), pd.Series(np.where(group, "m", "f"), name="sex")


@cache
def fitted():
    table, y, sex = applicants()
    return elc.Problem(table, y, sensitive_features=sex).solve()


@pytest.fixture
def saved(tmp_path):
    fitted().save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_loaded_model_predicts_bit_for_bit_and_keeps_its_evidence(saved):
    result, loaded, rows = fitted(), elc.load(saved), applicants(seed=1)[0]
    for method in ("predict", "predict_proba", "decision_function"):
        np.testing.assert_array_equal(getattr(loaded, method)(rows), getattr(result, method)(rows))
    assert loaded.summary() == result.summary()
    assert loaded.to_dict() == result.to_dict()


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": elc.EmpiricalLikelihood(0)},  # its bound is infinite
        {"constraints": elc.CertifiedGap(0.3)},
        {"constraints": elc.CovarianceThreshold(0.01), "loss": "hinge"},
        {"loss": "squared"},
        {"decision_threshold": 0.3, "pos_label": 0},
    ],
    ids=str,
)
def test_every_kind_of_model_survives_as_strict_json(tmp_path, options):
    X, y, group = biased(rows=1000)
    result = elc.Problem(X, y, sensitive_features=group, **options).solve()
    result.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    loaded = elc.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), result.predict(X))
    assert loaded.summary() == result.summary()


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (1.5, 2.5), ("1", "2")])
def test_labels_keep_their_type(tmp_path, labels):
    X, y, _ = biased()
    elc.Problem(X, np.array(labels)[y]).solve().save(tmp_path / "model.json")
    assert elc.load(tmp_path / "model.json").predict(X).dtype == np.array(labels).dtype


def test_predicting_imports_no_solver(saved):
    code = (
        "import sys, pandas, elconstraint\n"
        "elconstraint.load(sys.argv[1]).predict(pandas.DataFrame({'income': [1], 'debt': [2], 'town': ['01']}))\n"
        "print(*{'pyomo', 'cvxpy', 'casadi', 'cyipopt', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, saved], text=True).strip() == ""


def test_the_file_holds_no_training_rows(saved):
    text = saved.read_text(encoding="utf-8")
    assert sum(repr(income) in text for income in applicants()[0]["income"].tolist()) <= 1  # the median


def test_a_failed_solve_is_not_saved(saved):
    before, (table, y, sex) = saved.read_bytes(), applicants()
    failed = elc.Problem(table, y, sensitive_features=sex, constraints=elc.CertifiedGap(0.001)).solve()
    with pytest.raises(elc.SolveError):
        failed.save(saved)
    assert saved.read_bytes() == before


def test_a_write_that_fails_leaves_the_old_file(saved, monkeypatch):
    def fill_the_disk(path, text, encoding):
        path.write_bytes(b"{")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(type(saved), "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fitted().save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: b"", "cut off"),
        (lambda text: b"\x80\x04pickle", "not an elconstraint model"),
        (lambda text: b'{"weights": []}', "JSON, but not an elconstraint model"),
        (lambda text: text.replace(b'"format_version": 1', b'"format_version": 99'), "99, which is newer"),
        (lambda text: text.replace(b'"town=01"', b'"town=02"'), "damaged"),
    ],
)
def test_a_bad_file_is_named(saved, change, message):
    saved.write_bytes(change(saved.read_bytes()))
    with pytest.raises(elc.InputError, match=message):
        elc.load(saved)


def paths(node, path=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield (*path, key)
        yield from paths(node[key], (*path, key))


@pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")
@given(st.data(), st.sampled_from([None, "word", [], {}, float("nan")]))
def test_an_edited_model_is_refused_or_still_predicts(tmp_path_factory, data, junk):
    document, file = fitted().to_dict(), tmp_path_factory.getbasetemp() / "edited.json"
    *parents, key = data.draw(st.sampled_from(list(paths(document["model"]))))
    reduce(getitem, parents, document["model"])[key] = junk
    file.write_text(json.dumps(document))
    try:
        loaded = elc.load(file)
    except elc.InputError:
        return
    assert np.isfinite(loaded.predict_proba(applicants()[0])).all()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_format_version_predicts_as_it_did(version):
    loaded = elc.load(ROOT / "tests" / "data" / f"model_v{version}.json")
    rows = pd.read_csv(ROOT / "tests" / "data" / f"model_v{version}_predictions.csv", dtype={"town": str})
    assert list(loaded.predict(rows)) == list(rows["prediction"])
    np.testing.assert_allclose(loaded.predict_proba(rows)[:, 1], rows["probability"], rtol=1e-12)
    assert "EL statistic" in loaded.summary()
