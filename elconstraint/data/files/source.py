"""A file, a folder or standard input, read as a table."""

import csv
import gzip
import sys
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError

from ...base.errors import InputError
from ..frames import without_copies
from ..missing import MissingByColumn
from .columns import read_columns
from .grid import Grid, read_delimited, read_sheet
from .header import check_distinct, find_table, match_names, name_key
from .typed import FORMATS, read_folder, read_typed

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def as_written(name: str) -> str:
    """The name of the copy that `TableFile.read` makes of a column in `copies`."""
    return f"{name}\0"


@dataclass(frozen=True)
class TableFile:
    """Where a table is, and what the user says of it. `columns` names those of a file without a header."""

    path: str  # "-" is standard input
    columns: Sequence[str] = ()
    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    missing: MissingByColumn = field(default_factory=dict)

    def read(
        self,
        names: Sequence[str],
        *,
        others: bool = False,
        drop: Sequence[str] = (),
        text: Collection[str] = (),
        copies: Sequence[str] = (),
    ) -> Any:
        """The columns `names`, and with `others` all the rest but `drop`. Those in `text` are never numbers.

        The cells of the columns in `copies` are added as they came, under `as_written` names. A folder gives a Dask
        DataFrame. A text file or a sheet gives one whose index is the line number.
        """
        path, wanted = Path(self.path), [*names, *copies]

        def select(table: Any) -> tuple[Any, dict[str, Any]]:
            table = without_copies(table)
            table.columns = found = match_names(list(map(str, table.columns)), [*wanted, *drop])
            chosen = [name for name in found if name in wanted or (others and name not in drop)]
            check_distinct(chosen)
            copied = {as_written(name): table[name] for name in copies}
            return table[[name for name in chosen if name in names or name not in copies]], copied

        try:
            if path.is_dir() or path.suffix.lower() in FORMATS:
                table, keys = read_folder(path.resolve()) if path.is_dir() else (read_typed(path, self.encoding), [])
                indexed = getattr(table.index, "names", [table.index.name])  # Dask has one level at most
                table, copied = select(table.reset_index() if set(indexed) & set(wanted) else table)
                keys = [name for name in table.columns if name not in text and name_key(name) in map(name_key, keys)]
                table = table.astype(dict.fromkeys(keys, float)) if keys else table
            else:
                is_sheet = path.suffix.lower() in SPREADSHEETS
                grid = read_sheet(path, self.sheet, self.decimal or ".") if is_sheet else self._read_text(path)
                cells, copied = select(find_table(grid, wanted, self.columns))
                copied = {name: each.mask(each == "") for name, each in copied.items()}
                decimal = grid.decimal if is_sheet else self.decimal
                table = read_columns(cells, text, self.missing, decimal, grid.decimal)
            return table.assign(**copied) if copied else table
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
