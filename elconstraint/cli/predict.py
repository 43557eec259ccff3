"""`elconstraint predict`"""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, TextIO

import msgspec
import pandas as pd

from ..base.blocks import BLOCK_ROWS
from ..base.errors import InputError, listing
from ..data.align import is_dask
from ..data.files import as_written
from ..data.frames import is_decimal
from ..model import LinearModel
from .console import Exit, progress
from .inputs import read, read_model

NOT_TEXT = (".gz", ".zip", ".parquet", ".xlsx", ".xls", ".ods", ".dta", ".arff", ".sas7bdat", ".xpt")
# A spreadsheet would run such a cell. It would not run a signed number, or a lone sign.
FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]*([eE][-+]?\d+)?$))")


def run(args: Namespace) -> Exit:
    if args.out and args.out.suffix.lower() in NOT_TEXT:
        raise InputError(f"--out {args.out.name}: predictions are written as CSV, or with --json as JSON lines.")
    if args.accepted is not None and args.reasons is None:
        raise InputError("--accepted belongs to --reasons, which was not given.")
    if args.reasons is not None and args.reasons < 1:
        raise InputError(f"--reasons must be at least 1, not {args.reasons}.")
    result, keep = read_model(args), list(dict.fromkeys(args.keep))
    model = result.model
    categories = [feature.name for feature in model.encoding.categorical]
    table = read(args, model.encoding.columns, model=model, text=categories, copies=keep)
    output = args.out.open("w", encoding="utf-8", newline="") if args.out else nullcontext(sys.stdout)
    with output as file, progress("Predicting") if args.out else nullcontext():
        for number, rows in enumerate(_partitions(table)):
            predicted = predictions(rows, model)
            if args.reasons:
                reasons = result.reasons(rows, args.reasons, accepted=args.accepted)
                predicted = predicted.assign(**{name: reasons[name].array for name in reasons})
            if clash := [name for name in keep if name in predicted]:
                raise InputError(f"--keep {listing(clash)} would clash with the output's own column.")
            shown = pd.concat([rows[list(map(as_written, keep))].set_axis(keep, axis=1), predicted], axis=1)
            if args.json:
                _write_json(shown, file)
            else:
                _write_csv(shown, file, header=number == 0)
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


def _write_json(table: pd.DataFrame, file: TextIO) -> None:
    """pandas would round long numbers."""
    encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain)
    for start in range(0, len(table), BLOCK_ROWS):
        part = table.iloc[start : start + BLOCK_ROWS]
        columns = [cells.to_numpy(object, na_value=None).tolist() for _, cells in part.items()]
        names = list(part.columns)
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        file.write(encoder.encode_lines(rows).decode())


def _plain(cell: Any) -> Any:
    return cell.isoformat() if hasattr(cell, "isoformat") else cell.tolist() if hasattr(cell, "tolist") else str(cell)


def _write_csv(table: pd.DataFrame, file: TextIO, header: bool) -> None:
    def as_text(cells: Any) -> Any:
        if cells.dtype.kind not in "OU" or is_decimal(cells.dtype):
            return cells
        try:
            risky = {cell: safe for cell in cells.dropna().unique() if (safe := _defused(cell)) is not cell}
        except (TypeError, NotImplementedError):  # lists, which are written in brackets
            return cells
        return cells.astype(object).map(lambda cell: risky.get(cell, cell)) if risky else cells

    table = pd.DataFrame({_defused(name): as_text(table[name]) for name in table})
    table.to_csv(file, index=False, header=header, lineterminator="\n")


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
