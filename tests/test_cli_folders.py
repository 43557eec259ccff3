"""A folder of Parquet files, read through Dask."""

from pathlib import Path

import pandas as pd
import pytest
from test_cli import ROLES, TABLE, run  # noqa: F401

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def folder(run):
    """Uneven files, of which one is empty, one has another ending and one spells a group its own way."""
    Path("parts [1]").mkdir()
    shouted = TABLE[500:].assign(sex=TABLE["sex"].str.upper())
    for name, rows in {"a.parquet": TABLE[:0], "b.parquet": TABLE[:500], "c": shouted}.items():
        rows.to_parquet(Path("parts [1]", name), index=False)


@pytest.fixture(scope="module")
def scheduler():
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster


def test_fit_on_a_cluster_gives_the_files_model(run, scheduler):
    tasks = scheduler.scheduler.n_tasks
    spread = run(f"fit 'parts [1]' {ROLES} --scheduler {scheduler.scheduler_address} --json").json
    local = run(f"fit data.csv {ROLES} --json").json
    assert spread["model"]["coefficients"] == pytest.approx(local["model"]["coefficients"], abs=1e-6)
    assert scheduler.scheduler.n_tasks > tasks


def test_a_scheduler_is_refused_for_one_file(run, scheduler):
    assert "is no folder" in run(f"fit data.csv {ROLES} --scheduler {scheduler.scheduler_address}", 2).err


def test_a_bad_address_is_named_and_leaves_no_client_behind(run, scheduler):
    address = scheduler.scheduler_address.replace("tcp", "tpc")
    assert "unknown address scheme" in run(f"fit 'parts [1]' {ROLES} --scheduler {address}", 2).err
    assert dask.config.get("scheduler", None) is None


def test_compare_spreads_its_fits(run, scheduler):
    tasks, line = scheduler.scheduler.n_tasks, f"{ROLES} --alphas 0.5 --thresholds 0.1 --json"
    spread = run(f"compare 'parts [1]' {line} --scheduler {scheduler.scheduler_address}").json["table"]
    local = run(f"compare data.csv {line}").json["table"]
    assert [row["accuracy"] for row in spread] == [row["accuracy"] for row in local]
    assert scheduler.scheduler.n_tasks > tasks


def test_predict_and_audit_give_the_files_answers(run):
    run(f"fit data.csv {ROLES} --out model.json")
    pd.testing.assert_frame_equal(*(run(f"predict model.json {data}").csv for data in ("'parts [1]'", "data.csv")))
    folder, file = (run(f"audit {data} {ROLES} --model model.json").out for data in ("'parts [1]'", "data.csv"))
    assert folder == file


def test_a_folder_that_will_not_do_is_named(run):
    run(f"fit data.csv {ROLES} --out model.json")
    assert "change an input" in run("predict model.json 'parts [1]' --out 'parts [1]/out.csv'", 2).err
    TABLE.assign(a="word").to_parquet("parts [1]/d.parquet", index=False)
    assert "'a' has text" in run("predict model.json 'parts [1]' --out out.csv", 2).err
    assert not Path("out.csv").exists()
    whole = TABLE.to_parquet(index=False)
    Path("parts [1]/d.parquet").write_bytes(bytes(200) + whole[200:])  # only reading its rows shows the damage
    run(f"fit 'parts [1]' {ROLES}", 2)
    TABLE.drop(columns="a").to_parquet("parts [1]/d.parquet", index=False)
    assert "d.parquet has 'a'" in run(f"fit 'parts [1]' {ROLES}", 2).err
    Path("empty").mkdir()
    assert "no Parquet files" in run(f"fit empty {ROLES}", 2).err
