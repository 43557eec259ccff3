"""The options that say how a file is read."""

import io
from argparse import ArgumentParser, ArgumentTypeError

from .shared import NAMES, names


def encoding(text: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), text).encoding
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is no text encoding. Try cp1252 or utf-16.") from None


def delimiter(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t"}.get(text, text)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one ASCII character, or 'tab'.")
    return character


def missing(text: str) -> list[str] | dict[str, list[str]]:
    column, equals, values = text.partition("=")
    is_by_column = equals and column.strip() and not column.startswith(('"', "<", ">"))
    return {column.strip(): names(values)} if is_by_column else names(text)


def add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="CSV or TSV (also .gz, or - for standard input), xlsx, Stata, SAS, ARFF, Parquet or a folder of it",
    )
    add = parser.add_argument_group("reading DATA").add_argument
    add("--columns", **NAMES, help="the names of all columns, for a file without a header")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (the first)")
    add("--encoding", type=encoding, metavar="NAME", help="of a text file (utf-8)")
    add("--delimiter", type=delimiter, metavar="CHAR", help="between fields (detected)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , (detected)")
    add(
        "--missing",
        type=missing,
        action="append",
        default=[],
        metavar="[COL=]V,V",
        help="words and codes for a missing value, in every column or in one. Write negative codes as --missing=-9,-8",
    )
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers do the work")
