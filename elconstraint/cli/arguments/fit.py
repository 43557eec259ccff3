"""The options of `elconstraint fit`."""

from argparse import ArgumentParser

from .reading import add_reading_options
from .shared import add_model_options, add_roles, number


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --label COL --sensitive COL[,COL] [options]"
    add_roles(parser)
    add = parser.add_argument_group("the constraint, one of").add_mutually_exclusive_group().add_argument
    add("--alpha", type=number, metavar="A", help="the EL test must not reject at this level (0.05); 0 asks nothing")
    add("--threshold", type=number, metavar="C", help="each covariance must lie within this bound (Zafar)")
    add("--max-gap", type=number, nargs=1, metavar="G", help="certify that the gap on new data is below G")
    add(
        "--loss-budget",
        type=number,
        nargs=1,
        metavar="GAMMA",
        help="the fairest model within 1 + GAMMA of the best loss",
    )
    add_model_options(parser)
    add_reading_options(parser)
    parser.add_argument("--out", metavar="FILE", help="save the model, as JSON")
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
