"""Times everything beside its peers and checks every answer:  python benchmarks/run.py [JOB ...]

Each job runs in a process of its own, under a memory cap. It needs Linux and the `benchmark` extra.
"""

import logging
import resource
import subprocess
import sys
import warnings
from importlib import import_module

import measure

JOBS = {
    "fits": [
        *("adult", "german", "acs", "dense"),
        *("heavy_tails", "wide", "sparse", "levels", "tall", "float32", "ten_groups", "groups", "l1"),
    ],
    "interfaces": ["executable", "plugins", "clarabel", "path", "audit", "command_line"],
    "cluster": ["passes", "parquet"],
    "growth": ["growth", "growth_in_the_shell"],
    "varied": ["varied"],
}
MODULE_OF = {job: module for module, jobs in JOBS.items() for job in jobs}
MEMORY_CAP = 16 * 2**30


def run_here(job):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    logging.disable()  # peers' chatter
    import elconstraint as elc

    elc.Problem(elc.german_credit(), "credit", sensitive_features="sex").solve()  # imports are not part of a fit
    getattr(import_module(MODULE_OF[job]), job)()


def main(jobs):
    if unknown := set(jobs) - set(MODULE_OF):
        sys.exit(f"No job {', '.join(unknown)}. Choose from {', '.join(MODULE_OF)}.")
    failed, header = [], None
    for job in jobs:
        if header != (header := getattr(import_module(MODULE_OF[job]), "HEADER", measure.HEADER)):
            print()
            measure.cells(*header)
            measure.cells(*("---" if name in ("Job", "Beside", "Score", "Not `ok`") else "---:" for name in header))
        failed += [job] if subprocess.run([sys.executable, __file__, "--here", job]).returncode else []
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        run_here(sys.argv[2])
    else:
        main(sys.argv[1:] or list(MODULE_OF))
