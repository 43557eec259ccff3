"""Workers of any kind give the answer that one process gives."""

import joblib
import pandas as pd
import pytest
from support import biased

import elconstraint as elc


def compare(**arguments):
    X, y, group = biased()
    return elc.compare(X, y, sensitive_features=group, alphas=[0.05, 0.5], thresholds=[0, 0.1], **arguments)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.runs.drop(columns="seconds"), expected.runs.drop(columns="seconds"))
    pd.testing.assert_frame_equal(found.result(3).evidence.rates, expected.result(3).evidence.rates)


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_joblib(backend, repeats):
    with joblib.parallel_config(backend=backend):
        found = compare(n_jobs=2, repeats=repeats)
    assert_same(found, compare(repeats=repeats))


def test_joblibs_dask_backend():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            found = compare(repeats=2)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert_same(found, compare(repeats=2))


def test_dask_collections_are_refused_with_the_way_forward():
    array = pytest.importorskip("dask.array")
    X, y, group = map(array.from_array, biased())
    with pytest.raises(elc.InputError, match="compute"):
        elc.compare(X, y, sensitive_features=group)
