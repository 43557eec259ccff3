import os
import threading
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import Client, LocalCluster
from support import biased

import elconstraint as elc
from elconstraint.program.derivatives import TermSums


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Sorted by group, so that each group is missing from some partitions."""
    X, y, group = biased(rows=3000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=rng.choice(list("xyz"), 3000), y=y, group=group)
    table.loc[::17, "b"], table.loc[:20, "kind"] = np.nan, "rare"
    return table.assign(age=rng.normal(size=3000), w=rng.uniform(1, 3, 3000)).sort_values("group", ignore_index=True)


def uneven(table):
    cuts = [0, 0, 7, 900, 900, 2950, 3000]
    return dd.from_delayed([delayed(table.iloc[a:b]) for a, b in pairwise(cuts)], meta=table.iloc[:0])


def test_a_frame_gives_the_answer_in_memory(client, table):
    arguments = {"sensitive_features": ["group", "age"], "sample_weight": "w"}
    local, spread = (elc.Problem(data, "y", **arguments).solve() for data in (table, uneven(table)))
    assert spread.ok and spread.loss == pytest.approx(local.loss, abs=1e-9)
    pd.testing.assert_frame_equal(spread.evidence.rates, local.evidence.rates, atol=1e-6)
    lazy = spread.predict_proba(uneven(table))
    assert isinstance(lazy, da.Array) and lazy.compute() == pytest.approx(local.predict_proba(table), abs=1e-6)


def test_arrays_chunked_differently(client):
    X, y, group = biased(rows=110_000)
    constraint = elc.CovarianceThreshold(0.01, "equalized_odds")
    spread = elc.Problem(
        da.from_array(X, (40_000, 2)), da.from_array(y, 25_000), sensitive_features=group, constraints=constraint
    )
    local = elc.Problem(X, y, sensitive_features=group, constraints=constraint).solve()
    assert spread.solve().loss == pytest.approx(local.loss, abs=1e-9)
    assert np.array_equal(local.predict(da.from_array(X, 30_000)).compute(), local.predict(X))
    with pytest.raises(elc.InputError, match="rows in memory"):
        spread.solve("clarabel")


@pytest.mark.parametrize("fits", [True, False])
def test_features_that_fit_in_memory_are_read_twice(client, table, tmp_path, monkeypatch, fits):
    def read(start, part):
        with open(tmp_path / str(start), "a") as log:
            log.write("x")
        return part

    if not fits:
        monkeypatch.setattr("elconstraint.data.partitioned.KEPT_SHARE", 1e-9)
    spread = dd.from_delayed([delayed(read)(at, table.iloc[at : at + 1500]) for at in (0, 1500)], meta=table.iloc[:0])
    result = elc.Problem(spread, "y", sensitive_features="group").solve()
    assert result.ok and (len((tmp_path / "0").read_text()) <= 2) == fits


@pytest.fixture
def streamed(monkeypatch):
    """Turns a table into one that is read anew on each pass, and gives the list that counts those passes."""
    monkeypatch.setattr("elconstraint.data.partitioned.KEPT_SHARE", 0)

    def stream(table):
        passes, size = [], len(table) // 4 + 1

        def read(start):
            passes.extend([start] * (start == 0))
            return table.iloc[start : start + size]

        return dd.from_map(read, range(0, len(table), size), meta=table[:0]), passes

    with dask.config.set(scheduler="sync"):
        yield stream


def many_rows(rows):
    X, y, group = biased(rows=rows, width=6)
    return pd.DataFrame(X).add_prefix("x").assign(y=y, group=group)


@pytest.mark.parametrize(("score", "most"), [(None, 13), ("probability", 8)])
def test_features_beyond_memory_are_read_a_few_times(streamed, score, most):
    table, constraint = many_rows(500_000), elc.EmpiricalLikelihood(score=score)
    spread, passes = streamed(table)
    ours, local = (
        elc.Problem(each, "y", sensitive_features="group", constraints=constraint).solve() for each in (spread, table)
    )
    assert ours.ok and len(passes) <= most and ours.loss == pytest.approx(local.loss, abs=1e-7 if score else 1e-4)
    scores = ours.predict_proba(table)[:, 1] if score else ours.predict(table).astype(float)
    assert 0.05 <= elc.covariance_test(scores, table["group"]).p_value < 0.2


@pytest.mark.parametrize("score", ["probability", "margin"])
def test_a_stale_mean_does_not_move_the_optimum_for_a_rare_group(streamed, score):
    """Its λ is large, so there the mean matters to the gradient."""
    table = many_rows(100_000).sort_values("y", ignore_index=True)
    table["group"] = table["group"].astype(int).mask(table["x0"].rank().between(97_000, 97_040), 2)
    constraint = elc.EmpiricalLikelihood(criterion="equalized_odds", score=score)
    ours, local = (
        elc.Problem(each, "y", sensitive_features="group", constraints=constraint).solve(solver)
        for each, solver in ((streamed(table)[0], "newton"), (table, "ipopt"))
    )
    assert ours.ok and ours.objective == pytest.approx(local.objective, abs=1e-7)


def test_repeats_are_found_in_features_beyond_memory(streamed):
    table = many_rows(5000)
    result = elc.Problem(streamed(table.assign(copy=1 - table["group"]))[0], "y", sensitive_features="group").solve()
    assert result.ok and "copy" not in result.coef
    with pytest.raises(elc.InputError, match="'leak'.*repeats the label"):
        elc.Problem(streamed(table.assign(leak=2 * table["y"]))[0], "y", sensitive_features="group")
    nearly = table.assign(hint=table["y"].mask(table.index == 7, 1 - table["y"]))  # a copy in every row sampled
    assert "hint" in elc.Problem(streamed(nearly)[0], "y", sensitive_features="group").solve().coef
    rare = table.assign(group=table["group"].astype(int).mask(table.index % 100 == 7, 2))  # and this one is in none
    problem = elc.Problem(streamed(rare.assign(flag=rare["group"] == 2))[0], "y", sensitive_features="group")
    assert problem.data.repeats == {"flag": "group"}


def test_what_the_kept_sample_misses_does_not_mislead(streamed):
    table = many_rows(5000)
    patchy = streamed(table.assign(copy=table["group"].mask(table.index % 1251 % 10 == 0)))[0]
    assert elc.Problem(patchy, "y", sensitive_features="group").data.repeats == {"copy": "group"}
    income = (60_000 + 9_000 * table["x0"]).astype(int).mask(table.index % 1251 == 7, 1_234_567)  # it shows the mark
    as_text = streamed(table.drop(columns="group").assign(income=income.map("{:,}".format)))[0]
    problem = elc.Problem(as_text, "y", sensitive_features="income", continuous="income", bands={"income": [60_000]})
    assert problem.solve().ok


def test_a_proxy_in_memory_beside_streamed_features(streamed):
    table = many_rows(5000)
    chance = 0.2 + 0.6 * table.pop("group").to_numpy()
    ours, local = (
        elc.Problem(each, "y", sensitive_features=elc.Proxy({"a": chance, "b": 1 - chance})).solve()
        for each in (streamed(table)[0], table)
    )
    assert ours.ok and ours.loss == pytest.approx(local.loss, abs=1e-5)


def test_bad_rows_on_a_worker_are_named(client, table):
    with pytest.raises(elc.InputError, match="'c'.*infinite value in row 2000"):
        elc.Problem(uneven(table.assign(c=table.c.mask(table.index == 2000, np.inf))), "y", sensitive_features="group")


def test_a_worker_killed_mid_fit(client, table, tmp_path, monkeypatch):
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    expected = elc.Problem(table, "y", sensitive_features="group").solve()
    victim, evaluate, calls = next(iter(client.run(os.getpid).values())), TermSums.evaluate, []

    def kill_on_the_third(*args):
        calls.append(None)
        if len(calls) == 3:
            threading.Timer(0.01, os.kill, (victim, 9)).start()
        return evaluate(*args)

    monkeypatch.setattr(TermSums, "evaluate", kill_on_the_third)
    result = elc.Problem(dd.read_parquet(tmp_path), "y", sensitive_features="group").solve()
    assert victim not in client.run(os.getpid).values()
    assert result.ok and result.loss == pytest.approx(expected.loss, abs=1e-9)
