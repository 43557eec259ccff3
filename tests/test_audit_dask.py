import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from test_audit_numbers import assert_same

import elconstraint as elc
from elconstraint.data.partitioned import PartitionedBlocks

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
ROWS = 6000
CUTS = [0, 700, 700, 2500, ROWS]  # uneven, one empty, and the first lacks a group


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    sex = np.where((rng.random(ROWS) < 0.3) & (np.arange(ROWS) >= 700), "f", "m")
    score = expit(rng.normal(size=ROWS) - 0.3 * (sex == "f")).round(3)
    return pd.DataFrame(
        {
            "y": rng.random(ROWS) < score,
            "decision": score > 0.5,
            "score": score,
            "sex": sex,
            "age": rng.uniform(18, 80, ROWS),
            "weight": rng.lognormal(0, 0.3, ROWS) * (rng.random(ROWS) < 0.95),
            "office": rng.choice(["north", "south"], ROWS),
            "person": rng.integers(0, 3000, ROWS),
        }
    )


def partitioned(table):
    import dask.dataframe

    return dask.dataframe.from_map(lambda start, stop: table[start:stop], CUTS[:-1], CUTS[1:], meta=table[:0])


def run(frame, sensitive, **columns):
    extras = {role: frame[name] for role, name in columns.items()}
    return elc.audit(frame["y"], frame["decision"], sensitive_features=frame[sensitive], **extras)


def test_a_cluster_of_workers_gives_the_same_answers(table):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    columns = {"y_score": "score", "strata": "office"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        assert_same(run(partitioned(table), ["sex"], **columns), run(table, ["sex"], **columns))


@pytest.mark.parametrize(
    ("sensitive", "columns"),
    [("age", {}), ("sex", {"y_score": "score", "sample_weight": "weight", "clusters": "person"})],
)
def test_only_sums_come_back(table, monkeypatch, sensitive, columns):
    from dask.sizeof import sizeof

    sizes = []

    def watched(method):
        def call(blocks, function, *args):
            answer = method(blocks, function, *args)
            if function.__name__ != "sample_columns":  # a bounded sample of a quantity or score gives its quantiles
                sizes.append(sizeof(answer))
            return answer

        return call

    for name in ("collect", "sum"):
        monkeypatch.setattr(PartitionedBlocks, name, watched(getattr(PartitionedBlocks, name)))
    with dask.config.set(scheduler="synchronous"):
        assert_same(run(partitioned(table), sensitive, **columns), run(table, sensitive, **columns))
    assert max(sizes) < ROWS


def test_proxies_and_outcomes_with_gaps(table):
    def by_proxy(frame):
        race = elc.Proxy(frame["age"] / 100)
        return elc.audit(
            frame["y"].astype(float).where(frame["decision"]), frame["score"], cutoff=0.5, sensitive_features=race
        )

    with dask.config.set(scheduler="synchronous"):
        assert_same(by_proxy(partitioned(table)), by_proxy(table))


def test_many_groups_in_strata_and_intersections(table):
    table = table.assign(team=(table.person % 20).astype(str))
    columns = {"strata": "office", "sample_weight": "weight"}
    with dask.config.set(scheduler="synchronous"):
        assert_same(run(partitioned(table), ["sex", "team"], **columns), run(table, ["sex", "team"], **columns))


def test_dask_arrays(table):
    import dask.array

    columns = {name: table[name].to_numpy() for name in ("y", "decision")} | {"f": (table.sex == "f").to_numpy()}
    chunked = {name: dask.array.from_array(values, 1000 + len(name)) for name, values in columns.items()}
    assert_same(run(chunked, "f"), run(columns, "f"))
