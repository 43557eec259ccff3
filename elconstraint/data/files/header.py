"""Where the table starts, and what its columns are called."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from ...base.errors import DataWarning, InputError, listing, unknown
from .grid import TOP_LINES, Grid


def find_table(grid: Grid, expected: Collection[str], given: Sequence[str]) -> pd.DataFrame:
    """The rows of data. The header is the line with most of the `expected` names, unless names are `given`."""
    cells = _without_blank_rows(grid.cells)
    if cells.empty:
        raise InputError("The file is empty.")
    ragged = {line: row for line, row in grid.ragged.items() if "".join(row).strip()}
    top = {line: [cell.strip() for cell in row] for line, *row in cells.head(TOP_LINES).itertuples()}
    filled = {line: sum(map(bool, row)) for line, row in top.items()}
    if given:
        if len(given) != cells.shape[1]:
            raise InputError(f"--columns has {len(given)} names, and the file has {cells.shape[1]} columns.")
        start, names = min(top), list(given)
        titles = [line for line, row in ragged.items() if line < start and len(row) == 1]
    else:
        keys, full = set(map(name_key, expected)), max(filled.values()) - 1  # an index column has no name
        matches = {line: len(keys & set(map(name_key, row))) for line, row in (top | ragged).items()}
        header = max(matches, key=lambda line: (matches[line], min(filled.get(line, 0), full)))
        if header in ragged:
            raise _wrong_width(header, ragged[header], cells)
        start, names = header + 1, top[header]
        if not matches[header] and _is_data(names, [row for line, row in top.items() if line > header]):
            raise InputError(
                f"The file has no header: line {header} holds data ({listing(names, 3)}). "
                f"Name its {len(names)} columns with --columns NAME,NAME,..."
            )
        titles = sorted(line for line in top | ragged if line < header)
    notes = _notes(grid, cells, start)
    cells = cells.drop(index=notes, errors="ignore") if notes else cells
    for line in sorted(set(ragged) - {*titles, *notes}):
        raise _wrong_width(line, ragged[line], cells)
    _tell_skipped(titles, "above the table")
    _tell_skipped(notes, "where a note stands apart from the table")
    rows = cells.loc[start:]
    if rows.empty:
        raise InputError("The file has a header but no rows.")
    with_blanks = grid.cells.loc[start : rows.index[-1]]
    if len(names) == 1:  # with one column, a blank line is a missing value
        rows = with_blanks
    _tell_skipped(with_blanks.index.difference(rows.index).difference(notes).tolist(), "where every cell is blank")
    kept = [j for j, name in enumerate(names) if name or rows.iloc[:, j].str.strip().ne("").any()]
    return rows.iloc[:, kept].set_axis([names[j] or f"Unnamed: {j}" for j in kept], axis=1)


def match_names(found: Sequence[str], wanted: Collection[str]) -> list[str]:
    """`found`, respelt as `wanted` where they differ only in case or in how words are joined."""
    names = list(found)
    for name in wanted:
        alike = [j for j, each in enumerate(names) if name_key(each) == name_key(name) and each not in wanted]
        if name not in names:
            if len(alike) != 1:
                raise unknown("column", name, found)
            names[alike[0]] = name
    return names


def check_distinct(names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}, and their values differ. Rename them.")


def _notes(grid: Grid, filled: pd.DataFrame, start: int) -> list[int]:
    """The lines after a blank one that hold only a few words in their first cell, as a footer does."""
    blank = {
        *grid.cells.index.difference(filled.index),
        *(n for n, row in grid.ragged.items() if not "".join(row).strip()),
    }
    notes: list[int] = []
    for line in sorted(blank) if filled.shape[1] > 1 else ():
        while (line := line + 1) > start:
            row = grid.ragged.get(line) or (filled.loc[line].tolist() if line in filled.index else [""])
            if len(row[0].split()) < 3 or "".join(row[1:]).strip():
                break
            notes.append(line)
    return notes


def _tell_skipped(lines: list[int], why: str) -> None:
    if lines:
        message = f"Skipped line{'s' * (len(lines) > 1)} {listing(lines)}, {why}."
        warnings.warn(message, DataWarning, stacklevel=1)


def name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    blank = cells
    for column in cells:
        blank = blank[blank[column].str.strip() == ""]
    return cells.drop(index=blank.index) if len(blank) else cells


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """A name is no number, and does not turn up again in its own column."""
    like_data = [
        bool(re.fullmatch(r"[-+]?[\d.,]+", cell)) or any(cell == other[j] for other in below)
        for j, cell in enumerate(row)
        if cell
    ]
    return sum(like_data) > len(like_data) / 2


def _wrong_width(line: int, row: list[str], cells: pd.DataFrame) -> InputError:
    return InputError(
        f"Line {line} has {len(row)} field{'s' * (len(row) > 1)} ({listing(row, 3)}), and the other lines have "
        f"{cells.shape[1]}. Correct or remove it."
    )
