"""`elconstraint predict`"""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, TextIO

import pandas as pd

from ..base.errors import InputError, listing
from ..data.align import is_dask
from ..model import LinearModel
from ..result.file import load
from .console import Exit, progress
from .inputs import read

NOT_TEXT = (".gz", ".parquet", ".xlsx")
# A spreadsheet would run such a cell. It would not run a signed number, or a lone sign.
FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]*([eE][-+]?\d+)?$))")


def run(args: Namespace) -> Exit:
    if args.out and args.out.suffix.lower() in NOT_TEXT:
        raise InputError(f"--out {args.out.name}: predictions are written as CSV, or with --json as JSON lines.")
    model = load(args.model).model
    numeric = [feature.name for feature in model.encoding.numeric]
    names = [*model.encoding.columns, *args.keep]
    table = read(args, names, text=[name for name in names if name not in numeric])
    output = args.out.open("w", encoding="utf-8", newline="") if args.out else nullcontext(sys.stdout)
    with output as file, progress("Predicting") if args.out else nullcontext():
        for number, rows in enumerate(_partitions(table)):
            predicted = predictions(rows, model)
            if clash := [name for name in args.keep if name in predicted]:
                raise InputError(f"--keep {listing(clash)} would clash with the output's own column.")
            shown = pd.concat([rows[list(dict.fromkeys(args.keep))], predicted], axis=1)
            if not args.json:
                _write_csv(shown, file, header=number == 0)
            elif len(shown):
                shown.to_json(file, orient="records", lines=True, double_precision=15, date_format="iso")
    return Exit.OK


def predictions(rows: pd.DataFrame, model: LinearModel) -> pd.DataFrame:
    """The decision, and the score behind it: the positive class's probability, or a hinge model's margin."""
    columns = {"prediction": model.predict(rows)}
    if model.loss == "logistic":
        columns["probability"] = model.predict_proba(rows)[:, 1]
    elif model.classes:
        columns["margin"] = model.decision_function(rows)
    return pd.DataFrame(columns, rows.index)


def _partitions(table: Any) -> Iterator[pd.DataFrame]:
    return (part.compute() for part in table.to_delayed()) if is_dask(table) else iter([table])


def _write_csv(table: pd.DataFrame, file: TextIO, header: bool) -> None:
    def as_text(cells: Any) -> Any:
        if cells.dtype.kind != "O":
            return cells
        return cells.map({cell: _defused(cell) for cell in cells.unique()})

    table = pd.DataFrame({_defused(name): as_text(table[name]) for name in table})
    table.to_csv(file, index=False, header=header, lineterminator="\n")


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
