"""The cells of a text file or a spreadsheet, as text, before anything is made of them."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pandas as pd
import puremagic
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineWorkbook

from ...base.errors import DataWarning, InputError, unknown
from ..levels import level_name

TEXT = pd.StringDtype("pyarrow")
TOP_LINES = 100  # the dialect and the header are looked for in these
LONGEST_CELL = 2**23  # in bytes
CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c\x1d]")  # of what no text holds, a binary file holds much


class Grid(NamedTuple):
    cells: pd.DataFrame  # indexed by line number
    ragged: dict[int, list[str]]  # the lines with another number of fields
    decimal: str | None  # the decimal mark to assume where the numbers do not show it


def read_delimited(stream: Any, encoding: str, delimiter: str | None) -> Grid:
    content = stream.read()
    _refuse_binary(content[:4096], encoding, str(getattr(stream, "name", "")))
    text = io.TextIOWrapper(io.BytesIO(content), encoding).read().lstrip("\ufeff").replace("\0", "")
    del content
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    top = [line for line in text[: 2**20].split("\n")[:TOP_LINES] if line.strip()]
    if not top:
        return Grid(pd.DataFrame(), {}, None)
    if not delimiter:
        dialect = clevercsv.Detector().detect("\n".join(top), list(",;\t|"), method="consistency")
        delimiter = (dialect and dialect.delimiter) or ","
    if '"' in text:  # Arrow sees a quote only right after the delimiter
        text = re.sub(f'({re.escape(delimiter)}) +"(?!")', r'\1"', text)

    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, split(top)))
    width = max(widths, key=lambda width: width * widths[width])  # the one that most cells agree on
    ragged: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = next(split([row.text]))
        return "skip"

    names = [str(j) for j in range(width)]
    table = pa.csv.read_csv(
        pa.py_buffer(text.encode()),
        pa.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=LONGEST_CELL
        ),  # threads lose rows' numbers
        pa.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    lines = np.arange(table.num_rows + len(ragged)) + 1
    if len(lines) < text.count("\n") + (not text.endswith("\n")):
        lines = np.fromiter(_first_lines(text, delimiter), int)
    cells = table.to_pandas(types_mapper=lambda _: TEXT)
    cells.index = pd.Index(np.delete(lines, list(ragged)), name="line")
    by_line = {int(lines[at]): row for at, row in ragged.items()}
    return Grid(cells, by_line, None if delimiter == ";" else ".")


def _refuse_binary(start: bytes, encoding: str, name: str) -> None:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return
    if len(CONTROL.findall(start.decode(encoding, "ignore"))) > len(start) / 200 or start.startswith(b"%PDF"):
        kind = ""
        with suppress(puremagic.PureError):
            kind = next((f" ({m.name})" for m in puremagic.magic_string(start, name) if m.confidence >= 0.2), "")
        raise InputError(
            f"It is a binary file{kind}, not a table of text. The other formats are known by their endings: "
            "xlsx, xls, ods, parquet, dta, sas7bdat, xpt, arff and gz. Rename, unpack or export it."
        )


def _first_lines(text: str, delimiter: str) -> Iterator[int]:
    """Where each row starts, when quoted cells span lines. A stray quote must not swallow the rows below it."""
    rows, line = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), 1
    try:
        for _ in rows:
            yield line
            line = rows.line_num + 1
    except csv.Error:
        raise InputError(f"A quote in line {line} is not closed at the end of its cell.") from None


def read_sheet(path: Path, sheet: str | None, decimal: str) -> Grid:
    """Numbers are spelt with `decimal`, as those that were typed as text are taken to be."""
    with CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
        if sheet is None and len(names) > 1:
            warnings.warn(f"Read the first sheet, {names[0]!r}. --sheet picks another.", DataWarning, stacklevel=1)
        if sheet is not None and sheet not in names:
            raise unknown("sheet", sheet, names)
        rows = workbook.get_sheet_by_name(sheet or names[0], load_merged_cells=False).to_python(skip_empty_area=False)

    def spell(cell: Any) -> str:
        if isinstance(cell, timedelta):
            return f"{spell(cell / timedelta(hours=1))} hours"
        return level_name(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)

    lines = pd.RangeIndex(1, len(rows) + 1, name="line")
    return Grid(pd.DataFrame([list(map(spell, row)) for row in rows], lines, dtype=TEXT), {}, decimal)
