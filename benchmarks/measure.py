"""Timing, memory, and scikit-learn at its fastest."""

import gc
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

HEADER = ["Job", "Seconds", "Peak MB", "Beside", "Seconds", "Ratio", "Must", "Aim"]
PEAK_OF = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"


class Timed(NamedTuple):
    seconds: float
    value: object = None
    megabytes: float = np.nan  # the peak resident memory beyond that at the start


def _status(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def timed(call, budget=3.0, most=25):
    """The best of as many runs as fit in the budget, and of at least one."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Linux: restart the record of the peak
    before, times = _status("VmRSS"), []
    while not times or (sum(times) < budget and len(times) < most):
        began = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            megabytes = _status("VmHWM") - before
    return Timed(min(times), value, megabytes)


def process(*words, budget=0.0):
    """A program's time and whole memory. It runs under a small one, whose record leaves out this one's memory."""
    command = [sys.executable, "-c", PEAK_OF, *map(str, words)]
    run = timed(lambda: subprocess.run(command, capture_output=True, check=True), budget)
    return Timed(run.seconds, None, int(run.value.stdout.split()[-1]) / 1000)


def shell(*words, budget=0.0):
    return process(sys.executable, "-m", "elconstraint", *words, budget=budget)


def cells(*values):
    print("|", " | ".join(map(str, values)), "|", flush=True)


def row(job, ours, peer, theirs, must="", aim=""):
    """One line of the table. `theirs` is in seconds, and the targets are ratios of ours to theirs."""
    ratio = ours.seconds / theirs
    missed = " **missed**" if must and ratio > must else ""
    memory = "" if np.isnan(ours.megabytes) else f"{ours.megabytes:,.0f}"
    targets = [f"{target:.3g}" if target else "" for target in (must, aim)]
    cells(job, f"{ours.seconds:.3g}", memory, peer, f"{theirs:.3g}", f"{ratio:.3g}{missed}", *targets)


def fastest_sklearn(encoders, y, solvers=("newton-cholesky", "lbfgs")):
    """The least time, encoding included, in which an unconstrained fit gets within 1e-6 of the best objective.

    `encoders` maps a format's name to a function that makes the matrix. Returns the setting's name and seconds.
    """
    y, best, winner = np.asarray(y), None, ("", np.inf)

    def objective(model, X):
        z = model.decision_function(X)
        return (np.logaddexp(0, np.where(y, -z, z)).sum(dtype=float) + (model.coef_**2).sum() / 2) / len(y)

    for name, encode in encoders.items():
        encoding = timed(encode, 0.5)
        X = encoding.value
        if best is None:
            exact = X.astype(float, copy=False)
            best = objective(LogisticRegression(solver=solvers[0], tol=1e-8, max_iter=1000).fit(exact, y), exact)
        for solver in solvers:
            tol = 1e-2
            while tol > 1e-9:
                model = LogisticRegression(solver=solver, tol=tol, max_iter=1000)
                seconds = encoding.seconds + timed(lambda model=model, X=X: model.fit(X, y), 0.3).seconds
                error = objective(model, X) - best
                if error < 1e-6 and seconds < winner[1]:
                    winner = f"scikit-learn {solver}, {name}", seconds
                if seconds >= winner[1]:
                    break
                tol /= 10 if error > 1e-3 else 10**0.5  # far off, the next tolerance would not do either
    return winner


def formats(make, dense=True):
    """A matrix maker's CSR and dense forms."""
    as_csr = {"CSR": lambda: sparse.csr_matrix(make(True))}
    return as_csr | {"dense": lambda: make(False)} if dense else as_csr
