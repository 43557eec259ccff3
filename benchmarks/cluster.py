"""A fit on Parquet files that are more than twice the memory of all the workers."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import inputs
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, get_task_stream
from measure import Timed, row, timed

import elconstraint as elc
from elconstraint.data import partitioned

WORKERS, WORKER_MB, FILES, FILE_ROWS, WIDTH = 2, 800, 160, 50_000, 50


def passes():
    """How often each partition of the features is read, counted at its source."""
    X, y, group = inputs.dense(1_000_000, 20)
    numbers = pd.DataFrame(X).add_prefix("x").assign(y=y, group=group)
    count_passes("10⁶ × 20, which fits in memory", numbers)
    partitioned.KEPT_SHARE = 0  # as if nothing did
    count_passes("10⁶ × 20, never kept", numbers)
    count_passes("600,000 loans in three groups, never kept", inputs.loans(600_000).rename(columns={"repaid": "y"}))
    X, y, group = inputs.acs()
    count_passes("ACS, never kept", X.astype(dict.fromkeys(inputs.ACS_CODES, str)).assign(y=y, group=group))


def count_passes(job, local):
    reads = []

    def read(start):
        reads.append(start)
        return local.iloc[start : start + 100_000]

    table = dd.from_map(read, range(0, len(local), 100_000), meta=local[:0])
    for name, score in (("Default", None), ("Probabilities", "probability")):
        reads.clear()
        ours, expected = fit(table, score), fit(local, score)
        assert ours.ok and np.mean(ours.predict(local) != expected.predict(local)) < 0.002
        count = Timed(len(reads) / table.npartitions)
        row(f"{name}, Dask, {job}: passes over the source", count, "one pass", 1, 10, 6)


def fit(table, score=None):
    constraint = elc.EmpiricalLikelihood(score=score)
    return elc.Problem(table, "y", sensitive_features="group", constraints=constraint).solve()


def parquet():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, memory_limit=f"{WORKER_MB}MB", **settings) as cluster,
        Client(cluster),
    ):
        files = [Path(folder, f"{k}.parquet") for k in range(FILES)]
        for seed, file in enumerate(files):
            X, y, group = inputs.dense(FILE_ROWS, WIDTH, seed=seed)
            pd.DataFrame(X).add_prefix("x").assign(y=y, group=group).to_parquet(file, use_dictionary=False)
        size = sum(file.stat().st_size for file in files) / 1e6
        assert size >= 2 * WORKERS * WORKER_MB

        tenth = timed(lambda: fit(dd.read_parquet(files[: FILES // 10])), 0)
        assert abs(tenth.value.loss - fit(pd.read_parquet(files[: FILES // 10])).loss) < 1e-4
        with get_task_stream() as stream:
            whole = timed(lambda: fit(dd.read_parquet(files)))
        passes = sum("read_parquet" in str(task["key"]) for task in stream.data) / FILES
        assert whole.value.ok and whole.value.constraints[0].active
        job = f"Default, Dask: {size / 1000:.1f} GB of Parquet, {passes:.0f} passes"
        row(job, whole, "a tenth of the rows", tenth.seconds, 12)
