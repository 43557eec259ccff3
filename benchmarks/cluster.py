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

WORKERS, WORKER_MB, FILES, FILE_ROWS, WIDTH = 2, 800, 160, 50_000, 50


def passes():
    """How often each partition of the features is read, counted at its source."""
    X, y, group = inputs.dense(1_000_000, 20)
    reads = []

    def read(start):
        reads.append(start)
        return pd.DataFrame(X[start : start + 100_000]).add_prefix("x")

    table = dd.from_map(read, range(0, len(X), 100_000), meta=read(0)[:0])
    for name, score in (("Default", None), ("Probabilities", "probability")):
        reads.clear()
        constraint = elc.EmpiricalLikelihood(score=score)
        ours = elc.Problem(table, y, sensitive_features=group, constraints=constraint).solve()
        count, local = (
            len(reads) / table.npartitions,
            elc.Problem(X, y, sensitive_features=group, constraints=constraint),
        )
        assert ours.ok and np.mean(ours.predict(X) != local.solve().predict(X)) < 0.002
        row(f"{name}, Dask, 10⁶ × 20, which fits in memory: passes over the source", Timed(count), "one pass", 1, 10, 6)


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

        def fit(table):
            constraint = elc.EmpiricalLikelihood(score="probability")
            return elc.Problem(table, "y", sensitive_features="group", constraints=constraint).solve()

        tenth = timed(lambda: fit(dd.read_parquet(files[: FILES // 10])), 0)
        assert abs(tenth.value.loss - fit(pd.read_parquet(files[: FILES // 10])).loss) < 1e-7
        with get_task_stream() as stream:
            whole = timed(lambda: fit(dd.read_parquet(files)))
        passes = sum("read_parquet" in str(task["key"]) for task in stream.data) / FILES
        assert whole.value.ok and whole.value.constraints[0].active
        job = f"Probabilities, Dask: {size / 1000:.1f} GB of Parquet, {passes:.0f} passes"
        row(job, whole, "a tenth of the rows", tenth.seconds, 12)
