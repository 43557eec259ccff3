"""The options of `elconstraint predict`."""

from argparse import ArgumentParser

from .reading import add_reading_options
from .shared import NAMES


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_argument("model", metavar="MODEL", help="a file from fit --out or Result.save")
    add_reading_options(parser)
    parser.add_argument("--keep", **NAMES, help="copy these columns, such as an id, to the output")
    parser.add_argument(
        "--reasons",
        type=int,
        nargs="?",
        const=4,
        metavar="N",
        help="add the N (4) columns that count most against each row",
    )
    parser.add_argument(
        "--accepted", metavar="LABEL", help="with --reasons: the label that people want (the positive one)"
    )
    parser.add_argument("--out", metavar="FILE", help="write here instead of to standard output")
