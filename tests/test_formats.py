"""One table in every format, and files laid out like the public ones that people bring."""

import datetime
import gzip
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT
from test_cli import run  # noqa: F401
from test_tables import LOANS, RATE, SOME

import elconstraint as elc

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")

TABLE = LOANS.assign(y=LOANS["y"].astype(int))
ROLES = "--label y --sensitive sex --score probability"


def model(run, arguments):
    return run(f"fit {arguments} {ROLES} --json").json["model"]


def fit(table, **options):
    constraint = elc.EmpiricalLikelihood(score="probability")
    return elc.Problem(table, "y", sensitive_features="sex", constraints=[constraint], **options).solve()


def cycled(*values):
    return np.resize(np.array(values, dtype=object), len(TABLE))


COLUMNS = {
    "real": lambda rng, n: rng.normal(size=n).round(6),
    "count": lambda rng, n: rng.poisson(4, n),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.gamma(2, size=n).round(2)),
    "percent": lambda rng, n: [f"{each:.1f}%" for each in rng.uniform(2, 30, n)],
    "dollars": lambda rng, n: [f"${each:,}" for each in rng.integers(500, 90_000, n)],
    "term": lambda rng, n: rng.choice([" 36 months", " 60 months"], n),
    "tenure": lambda rng, n: rng.choice(["6 months", "1 year", "2 years"], n),
    "code": lambda rng, n: rng.choice(["A11", "A12", "A13", "?"], n),
    "home": lambda rng, n: rng.choice(["own", "own", "own", "rent", "Own ", None], n),
    "exempt": lambda rng, n: rng.choice(["1", "2", "5", "Exempt"], n),
    "coded": lambda rng, n: rng.choice([*range(20, 40), 9999], n),
}


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.sampled_from(sorted(COLUMNS)), max_size=6), st.integers(0, 1000))
def test_a_table_gives_one_model_whatever_holds_it(run, left_out, seed):
    polars = pytest.importorskip("polars")
    for module in ("dask", "openpyxl"):
        pytest.importorskip(module)
    rng, rows = np.random.default_rng(seed), 150
    table = TABLE[:rows].assign(**{name: make(rng, rows) for name, make in COLUMNS.items() if name not in left_out})
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table.to_excel("t.xlsx", index=False)
    shutil.rmtree("parts", ignore_errors=True)
    pq.write_to_dataset(pa.table(table), "parts", partition_cols=["sex"])
    expected, *others = (
        fit(each, missing=["Exempt", 9999]).coef.to_dict()
        for each in (table, pa.table(table), polars.from_pandas(table), polars.from_pandas(table).lazy())
    )
    for name in ("t.csv", "t.parquet", "t.xlsx", "parts"):
        others.append(model(run, f"{name} --missing Exempt,9999")["coefficients"])
    for found in others:
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_stata_sas_and_arff(run):
    table = TABLE.assign(kids=cycled(0, 1, 3).astype(float), home=pd.Categorical(cycled("own", "rent")))
    table.loc[SOME, "rate"] = np.nan
    table.to_stata("t.dta", write_index=False)
    kinds = {"rate": "real", "sex": "{f,m}", "y": "{0,1}", "kids": "numeric", "home": "{own,rent}"}
    head = "% loans\n@relation t\n" + "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    Path("t.arff").write_text(f"{head}@data\n{table.to_csv(index=False, header=False, na_rep='?')}")
    expected = pytest.approx(fit(table).coef.to_dict())
    assert model(run, "t.dta")["coefficients"] == expected
    assert model(run, "t.arff")["coefficients"] == expected
    pytest.importorskip("pyreadstat").write_xport(table.astype({"home": str}), "t.xpt", file_format_version=5)
    assert model(run, "t.xpt --out m.json")["coefficients"] == expected
    assert list(run("predict m.json t.xpt --keep kids").csv["kids"][:3]) == [0, 1, 3]


@pytest.mark.parametrize(
    ("name", "kind"), [("t.dta", "Stata"), ("t.sas7bdat", "SAS"), ("t.xpt", "SAS"), ("t.arff", "ARFF")]
)
@pytest.mark.parametrize("content", ["", "y,sex\n1,f\n" * 99], ids=["empty", "text"])
def test_a_file_that_is_not_what_its_name_says(run, name, kind, content):
    Path(name).write_text(content)
    assert f"{name}: It cannot be read as {kind}" in run(f"fit {name} {ROLES}", 2).err


def test_other_binary_files_are_refused_as_what_they_are(run):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("data.csv")
    with sqlite3.connect("t.db") as database:
        TABLE.to_sql("loans", database)
    TABLE.to_pickle("t.pkl")
    for name, kind in {"t.zip": "zip", "t.db": "sqlite", "t.pkl": "binary"}.items():
        message = run(f"fit {name} {ROLES}", 2).err.lower().replace(name, "")
        assert kind in message
        assert "encoding" not in message


def test_decimals_and_keys_in_a_folder_are_numbers(run):
    pytest.importorskip("dask")
    table = TABLE.assign(fee=cycled(0.5, 1.5, 4.0).astype(float), branch=cycled("007", "012"))
    decimals = pa.array([Decimal(str(rate)) for rate in RATE], pa.decimal128(6, 2))
    pq.write_to_dataset(pa.table(table).set_column(0, "rate", decimals), "parts", partition_cols=["fee", "branch"])
    found = model(run, "parts --categorical branch --out m.json")["coefficients"]
    assert found == pytest.approx(fit(table).coef.to_dict(), abs=1e-6)
    assert run("predict m.json parts --keep branch,fee").out.split("\n")[1].startswith("007,0.5,")


def test_durations_in_a_sheet_are_hours(run):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(list(TABLE))
    for hours, *rest in TABLE.itertuples(index=False):
        book.active.append([datetime.timedelta(hours=hours), *rest])
    book.save("t.xlsx")
    found = model(run, "t.xlsx")
    assert found["coefficients"] == pytest.approx(fit(TABLE).coef.to_dict())
    assert found["encoding"]["numeric"][0]["unit"] == "hours"


def test_units_follow_the_files_decimal_mark(run):
    amounts = (RATE * 100).round()
    written = TABLE.assign(rate=[f"{each:,.0f} kg".replace(",", ".") for each in amounts])
    written.to_csv("t.csv", sep=";", index=False)
    assert "--decimal" in run(f"fit t.csv {ROLES}", 2).err
    for mark, values in {",": amounts, ".": np.where(amounts < 1000, amounts, amounts / 1000)}.items():
        expected = fit(TABLE.assign(rate=values)).coef.to_dict()
        assert model(run, f"t.csv --decimal {mark}")["coefficients"] == pytest.approx(expected)


def test_a_long_quoted_cell(run):
    TABLE.assign(note=["a, b\n" * 60_000, *["short"] * 599]).to_csv("t.csv", index=False)
    assert list(model(run, "t.csv --drop note")["coefficients"]) == ["rate"]


def test_propublicas_layout_repeats_a_column(run):
    twice = pd.concat([TABLE.rename_axis("id").reset_index(), TABLE["rate"]], axis=1)
    twice.to_csv("t.csv", index=False)
    assert list(model(run, "t.csv --drop id")["coefficients"]) == ["rate"]


def test_a_mortgage_extract_with_words_and_codes(run):
    ratios = cycled("<20%", "20%-<30%", "30%-<36%", *map(str, range(36, 50)), "50%-60%", ">60%", "Exempt", "NA")
    rates = TABLE["rate"].astype(str).mask(SOME, "Exempt")
    TABLE.assign(rate=rates, ratio=ratios, reverse=cycled(1, 2, 2, 1111)).to_csv("t.csv", index=False)
    assert "--missing 'Exempt'" in run(f"fit t.csv {ROLES}", 2).err
    assert "--missing 'reverse=1111'" in run(f"fit t.csv {ROLES} --missing Exempt", 2).err
    found = model(run, "t.csv --missing Exempt --missing reverse=1111 --out m.json")["coefficients"]
    assert {"rate", "rate=(missing)", "reverse=(missing)", "ratio=<20%", "ratio=(missing)"} <= set(found)
    Path("new.csv").write_text("rate,ratio,reverse\nExempt,Exempt,1111\n,,\t?\nwithheld,NA,-1\n")
    assert run("predict m.json new.csv --missing=withheld,-1").csv["probability"].nunique() == 1


def test_lending_clubs_layout_with_notes_around_the_table(run):
    table = TABLE.assign(rate=TABLE["rate"].map(" {}%".format), term=cycled(" 36 months", " 60 months"))
    lines = table.to_csv(index=False, quoting=1).splitlines()
    lines[500:500] = ["", "Loans that miss the policy"]
    text = "\n".join(["Offered by prospectus", *lines, "", "", "Total amount funded: 460", "Total of the rest: 0\n"])
    Path("t.csv.gz").write_bytes(gzip.compress(text.encode()))
    ran = run(f"fit t.csv.gz {ROLES} --json")
    assert ran.json["model"]["coefficients"] == pytest.approx(fit(table).coef.to_dict())
    assert "Skipped lines 503, 607, 608, where a note" in ran.err


def test_a_census_in_arff_keeps_numbered_categories(run):
    table = TABLE.assign(rate=(RATE // 2).astype(int) + 1110, y=np.where(TABLE["y"], "5_4_9", "2_1"))
    head = "".join(f"@attribute {name} {{{','.join(map(str, table[name].unique()))}}}\n" for name in table)
    Path("t.arff").write_text(f"@relation census\n{head}@data\n{table.to_csv(index=False, header=False)}")
    assert len(model(run, "t.arff")["coefficients"]) == table["rate"].nunique()


def test_bostons_code_in_single_precision(run):
    TABLE.assign(rate=np.float32(np.where(SOME, 999999.4, RATE))).to_stata("t.dta", write_index=False)
    assert "--missing 'rate=999999.375'" in run(f"fit t.dta {ROLES}", 2).err
    for code in ("999999.4", "rate=999999.375"):
        assert list(model(run, f"t.dta --missing {code}")["coefficients"]) == ["rate", "rate=(missing)"]


def test_kept_cells_come_back_as_they_came(run):
    fit(TABLE).save("m.json")
    Path("new.csv").write_text("id,rate\n 007 ,9.50\nNA,1e1\n")
    assert [line.split(",")[:2] for line in run("predict m.json new.csv --keep id,rate").out.splitlines()[1:]] == [
        [" 007 ", "9.50"],
        ["NA", "1e1"],
    ]
    kept = {"id": [2**63 - 1, None], "small": pa.array([5, None], pa.int8()), "fee": [Decimal("1.10"), None]}
    Path("parts").mkdir()
    pq.write_table(pa.table(kept | {"rate": [0.1 + 0.2, 9]}), "parts/new.parquet")
    for data in ("parts/new.parquet", "parts"):
        line = f"predict m.json {data} --keep id,small,fee,rate"
        assert run(line).out.split("\n")[1].startswith("9223372036854775807,5,1.10,0.30000000000000004,")
        first, second = map(json.loads, run(f"{line} --json").out.splitlines())
        assert (first["id"], first["rate"], second["id"]) == (2**63 - 1, 0.1 + 0.2, None)


def test_reasons_and_a_base_score(run):
    table = TABLE.assign(old=1 / (1 + np.exp((14 - RATE) / 3)), debt=np.cos(RATE))
    table.to_csv("t.csv", index=False)
    run(f"fit t.csv {ROLES} --base-score old --out m.json")
    result = elc.load("m.json")
    for option, accepted in {"": None, "--accepted 0": 0}.items():
        found = run(f"predict m.json t.csv --reasons 2 {option}").csv
        expected = pd.read_csv(io.StringIO(result.reasons(table, 2, accepted=accepted).to_csv()), index_col=0)
        assert found[["reason_1", "reason_2"]].equals(expected)
    np.testing.assert_allclose(found["probability"], result.predict_proba(table)[:, 1])
    assert "belongs to --reasons" in run("predict m.json t.csv --accepted 0", 2).err


def test_a_closed_pipe_keeps_the_model(run):
    TABLE.to_csv("t.csv", index=False)
    command = [sys.executable, "-m", "elconstraint", *f"fit t.csv {ROLES} --out m.json".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(ROOT)}) as process:
        process.stdout.close()
    assert elc.load("m.json").ok


def test_a_read_only_file_is_not_replaced(run):
    TABLE.to_csv("t.csv", index=False)
    run(f"fit t.csv {ROLES} --out m.json")
    assert Path("m.json").stat().st_mode == Path("t.csv").stat().st_mode
    before = Path("m.json").read_bytes()
    Path("m.json").chmod(0o444)
    assert "read-only" in run(f"fit t.csv {ROLES} --l2 9 --out m.json", 2).err
    assert Path("m.json").read_bytes() == before
