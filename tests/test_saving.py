import copy
import io
import json
import pickle
import pickletools
import re
import subprocess
import sys
import zipfile
from functools import cache, reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from support import ROOT, biased

import elconstraint as elc
from elconstraint.report import result_page
from elconstraint.result.schema import VERSION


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
        (lambda text: text.replace(b'"format_version": 2', b'"format_version": 99'), "99, which is newer"),
        (lambda text: text.replace(b'"town=01"', b'"town=02"'), "damaged"),
        (lambda text: text.replace(b'"rows": 300,', b""), r"damaged.*`rows`.*setting"),
        (lambda text: text.replace(b'"fallback"', b'"fallbach"'), "damaged.*`fallback` is missing"),
        (lambda text: text.replace(b'"ok": true', b'"ok": false'), "failed solve"),
        (lambda text: text.replace(b'"repaid"', rb'"\ud800"'), "not valid JSON"),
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


def every_feature(rows=300):
    """A table with every kind of column that a model file describes, and the options that ask for them."""
    table, y, sex = applicants(rows)
    rng = np.random.default_rng(1)
    table["grade"] = pd.Categorical(rng.choice(["C", "B", "A", None], rows), ["C", "B", "A"], ordered=True)
    table["incumbent"] = np.where(y == "repaid", 0.6, 0.4) + rng.uniform(-0.3, 0.3, rows)
    table["rate"] = [f"{each:.1f}%" if each > 2 else "Exempt" for each in rng.uniform(0, 20, rows)]
    table.loc[:5, "town"] = list("uvwxyz")
    options = {"shapes": ["income"], "monotone": {"grade": 1, "debt": 1}, "base_score": "incumbent"}
    return table, y, {"sensitive_features": sex, "missing": "Exempt", **options}


@cache
def rich_document():
    table, y, options = every_feature()
    return json.dumps(elc.Problem(table, y, **options).solve().to_dict())


DELETE, RENAME, REPEAT = "(delete it)", "(rename it)", "(repeat it)"
JUNK = [
    DELETE,
    RENAME,
    REPEAT,
    None,
    "word",
    "",
    "inf",
    "income",
    [],
    {},
    [1],
    True,
    0,
    -1,
    2,
    0.5,
    1e308,
    10**30,
    np.nan,
]


def edited(path, junk):
    document = json.loads(rich_document())
    *parents, key = path
    parent = reduce(getitem, parents, document)
    if junk == DELETE:
        del parent[key]
    elif junk in (RENAME, REPEAT) and isinstance(parent, list):
        parent.append(parent.pop(key) if junk == RENAME else parent[key])
    elif junk == RENAME:
        parent[f"{key}?"] = parent.pop(key)
    else:
        parent[key] = junk
    return document


def works_or_is_refused(document, file, report):
    file.write_text(json.dumps(document))
    try:
        loaded = elc.load(file)
    except elc.InputError:
        return
    assert loaded.summary() and loaded.drivers is not None and (not report or result_page(loaded))
    assert pickle.loads(pickle.dumps(loaded)).summary() == loaded.summary()
    rows = every_feature(40)[0]
    try:
        margins = loaded.decision_function(rows)
    except elc.InputError:  # it is now a model of other columns or units
        return
    assert np.isfinite(margins).all() and len(loaded.predict(rows)) == len(rows)
    assert np.isfinite(loaded.explain(rows).to_numpy()).all()


@pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")
@settings(max_examples=120)
@given(st.data(), st.sampled_from(JUNK), st.sampled_from([False] * 5 + [True]))
def test_any_one_change_gives_a_working_model_or_an_input_error(tmp_path_factory, data, junk, report):
    path = data.draw(st.sampled_from(list(paths(json.loads(rich_document())))))
    works_or_is_refused(edited(path, junk), tmp_path_factory.getbasetemp() / "edited.json", report)


def test_a_file_that_powershell_wrote(saved):
    saved.write_text(saved.read_text(encoding="utf-8"), encoding="utf-16")
    assert elc.load(saved).summary() == fitted().summary()


def test_a_pickle_holds_the_versioned_document_and_no_inner_class():
    pickled, rows = pickle.dumps(fitted()), applicants(seed=1)[0]
    words = {argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str)}
    assert {word for word in words if word.startswith(("elconstraint.", "numpy", "pandas"))} == {"elconstraint.result"}
    for again in (pickle.loads(pickled), copy.deepcopy(fitted())):
        np.testing.assert_array_equal(again.decision_function(rows), fitted().decision_function(rows))
        assert (again.summary(), again.trace) == (fitted().summary(), fitted().trace) and again.trace


@pytest.mark.parametrize("stop", [{"time_limit": 0}, {"solver": "ipopt", "options": {"max_iter": 0}}], ids=str)
def test_a_failed_result_has_the_same_fields_and_pickles(stop):
    table, y, sex = applicants()
    failed, good = elc.Problem(table, y, sensitive_features=sex).solve(**stop), fitted()
    for result in (failed, pickle.loads(pickle.dumps(failed))):
        assert not result.ok and result.termination == failed.termination and "NOT ok" in result.summary()
        assert result.coef.index.equals(good.coef.index) and result.to_dict().keys() == good.to_dict().keys()
        assert result.constraints[0].columns == good.constraints[0].columns and result.constraints[0].df == 1
        assert result.evidence.rates.columns.equals(good.evidence.rates.columns)
        assert list(result.drivers) == list(good.drivers)
        with pytest.raises(elc.SolveError):
            result.explain(table)


RELEASED = zipfile.ZipFile(ROOT / "tests" / "data" / "released.zip")  # written by make_released.py


def test_the_archive_is_the_first_releases():
    saved = [json.loads(RELEASED.read(name)) for name in RELEASED.namelist() if name.endswith(".json")]
    assert {(each["format_version"], each["written_by"]) for each in saved} == {(1, "elconstraint 0.1.0")}


@pytest.mark.parametrize("name", [name for name in RELEASED.namelist() if name.endswith((".json", ".pickle"))])
def test_what_the_first_release_saved_opens_whole(name, tmp_path):
    kind, form = name.split(".")
    if form == "pickle" and int(pd.__version__.split(".")[0]) < 3:
        pytest.skip("these pickles hold tables of pandas 3")
    opened = elc.load(RELEASED.extract(name, tmp_path)) if form == "json" else pickle.loads(RELEASED.read(name))
    result = getattr(opened, "result_", opened)
    assert result.summary().encode("cp1252") and repr(opened) and result.ok == (kind != "not_certified")
    again = pickle.loads(pickle.dumps(opened))
    assert getattr(again, "result_", again).summary() == result.summary()
    if not result.ok:
        return
    rows = pd.read_csv(io.BytesIO(RELEASED.read("rows.csv")), dtype={"town": str})
    answers, first = np.load(io.BytesIO(RELEASED.read(f"{kind}.npz"))), json.loads(RELEASED.read(f"{kind}.json"))
    # The coefficients are the same bits. Their sum may be rounded otherwise by another processor's BLAS.
    assert result.coef.to_dict() == first["model"]["coefficients"] and result.intercept == first["model"]["intercept"]
    np.testing.assert_allclose(result.decision_function(rows), answers["margin"], rtol=0, atol=1e-14)
    if result.classes:
        np.testing.assert_array_equal(opened.predict(rows), answers["prediction"])
    np.testing.assert_allclose(result.explain(rows).sum(axis=1), answers["margin"], atol=1e-12)
    now = result.to_dict()
    assert all(now[key] == first[key] for key in ("rates", "findings", "notes", "setting"))
    assert all(old.items() <= new.items() for old, new in zip(first["constraints"], now["constraints"], strict=True))
    if hasattr(opened, "result_"):
        assert clone(opened).get_params().keys() == opened.get_params().keys()


def test_a_first_release_file_has_a_report_but_no_reasons():
    loaded = elc.load(ROOT / "tests" / "data" / "model_v1.json")
    assert "meets its constraint" in result_page(loaded)
    with pytest.raises(elc.InputError, match="version 1.*save it again"):
        loaded.reasons(applicants()[0])


@pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_format_version_predicts_as_it_did(version):
    loaded = elc.load(ROOT / "tests" / "data" / f"model_v{version}.json")
    rows = pd.read_csv(ROOT / "tests" / "data" / f"model_v{version}_predictions.csv", dtype={"town": str})
    assert list(loaded.predict(rows)) == list(rows["prediction"])
    np.testing.assert_allclose(loaded.predict_proba(rows)[:, 1], rows["probability"], rtol=1e-12)
    assert "EL statistic" in loaded.summary()


@pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")
def test_the_manuals_recipe_predicts_from_the_file_alone():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "saved-models.md").read_text("utf-8"), re.DOTALL)
    exec(next(block for block in blocks if "def margin" in block), recipe := {})
    file, rows = ROOT / "tests" / "data" / "model_v2.json", every_feature(80)[0].astype(object)
    rows.loc[10:12, ["income", "grade", "incumbent"]] = [[1e9, "new", 0], [None, "A", 1], [-1e9, None, None]]
    model = json.loads(file.read_bytes())["model"]
    clean = rows.assign(rate=pd.to_numeric(rows["rate"].str.rstrip("%"), errors="coerce").astype(object))
    by_recipe = [recipe["margin"](model, row) for row in clean.where(clean.notna(), None).to_dict("records")]
    np.testing.assert_allclose(by_recipe, elc.load(file).decision_function(rows), atol=1e-12)
