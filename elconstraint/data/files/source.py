"""A file, a folder or standard input, read as a table."""

import csv
import gzip
import sys
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError

from ...base.errors import InputError
from .columns import read_columns
from .grid import Grid, read_delimited, read_sheet
from .header import check_distinct, find_table, match_names
from .parquet import read_parquet

PARQUET = (".parquet", ".parq", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class TableFile:
    """Where a table is, and what the user says of it. `columns` names those of a file without a header."""

    path: str  # "-" is standard input
    columns: Sequence[str] = ()
    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None

    def read(
        self, names: Sequence[str], *, others: bool = False, drop: Sequence[str] = (), text: Collection[str] = ()
    ) -> Any:
        """The columns `names`, and with `others` all the rest but `drop`. Those in `text` are never numbers.

        A folder gives a Dask DataFrame. A text file or a sheet gives one whose index is the line number.
        """
        path = Path(self.path)

        def select(table: Any) -> Any:
            table.columns = found = match_names(list(map(str, table.columns)), [*names, *drop])
            chosen = [name for name in found if name in names or (others and name not in drop)]
            check_distinct(chosen)
            return table[chosen]

        try:
            if path.is_dir() or path.suffix.lower() in PARQUET:
                table = read_parquet(path.resolve())
                indexed = getattr(table.index, "names", [table.index.name])  # Dask has one level at most
                return select(table.reset_index() if set(indexed) & set(names) else table)
            if path.suffix.lower() in SPREADSHEETS:
                decimal: str | None = self.decimal or "."
                grid = read_sheet(path, self.sheet, self.decimal or ".")
            else:
                decimal, grid = self.decimal, self._read_text(path)
            return read_columns(select(find_table(grid, names, self.columns)), text, decimal, grid.decimal)
        except UnicodeError as error:
            raise InputError(
                f"{self._name} is not {self.encoding} text ({error}). If it is text, name its encoding: Excel "
                "on Windows writes --encoding cp1252 or --encoding utf-16."
            ) from None
        except FileNotFoundError:
            raise InputError(f"There is no file {self.path}.") from None
        except InputError as error:
            raise InputError(f"{self._name}: ", *error.parts) from None
        except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, CalamineError) as error:
            raise InputError(f"{self._name}: {error}") from None

    @property
    def _name(self) -> str:
        return "Standard input" if self.path == "-" else self.path

    def _read_text(self, path: Path) -> Grid:
        opened: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with sys.stdin.buffer if self.path == "-" else opened(path, "rb") as stream:
            return read_delimited(stream, self.encoding, self.delimiter)
