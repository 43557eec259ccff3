"""`elconstraint compare`"""

from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import joblib

from ..base.errors import InputError, SolveError
from ..comparison import compare
from ..data.align import is_dask
from .arguments.shared import given
from .console import Exit, print_json
from .declaration import fairness_penalties, gaps_and_budgets, lasso, problem_options, scope
from .inputs import read, read_training_table

PICTURES = (".png", ".svg", ".pdf")


def run(args: Namespace) -> Exit:
    if args.plot and args.plot.suffix.lower() not in PICTURES:
        raise InputError(f"--plot {args.plot.name} must end in {', '.join(PICTURES)}.")
    further: list[Any] = gaps_and_budgets(args)
    if penalties := fairness_penalties(args):
        further.append(penalties)
    table = _in_memory(read_training_table(args))
    with joblib.parallel_config("dask", n_jobs=-1) if args.scheduler else nullcontext():
        comparison = compare(
            table,
            constraints=further,
            penalties=lasso(args),
            test=args.test and _read_test_rows(args, table),
            **problem_options(args, table),
            **scope(args),
            **given(args, "alphas", "thresholds", "test_size", "repeats", "seed", "solver", "time_limit"),
            **given(args, "incumbent", "payoff", "max_cost", "held_out", n_jobs="jobs"),
            **given(args, target_gaps="target_gap", target_ratios="target_ratio"),
        )
    if args.json:
        print_json(comparison.to_dict())
    else:
        print(comparison)
    if (comparison.runs.query("method != 'incumbent'")["status"] != "ok").all():
        raise SolveError("Every solve failed, so there is nothing to compare.")
    if args.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 5), layout="constrained")
        comparison.plot(figure.subplots())
        figure.savefig(args.plot, dpi=150)
    if args.report:
        comparison.to_html(args.report)
    return Exit.OK


def _read_test_rows(args: Namespace, training: Any) -> Any:
    text = [name for name, dtype in training.dtypes.items() if dtype.kind == "O"]
    table = _in_memory(read(args, list(training.columns), args.test, text=text))
    return table, args.label, problem_options(args, table)["sensitive_features"]


def _in_memory(table: Any) -> Any:
    """A cluster shares out the fits here, and not the rows."""
    return table.compute() if is_dask(table) else table
