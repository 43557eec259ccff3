"""The options of `elconstraint fit`."""

from argparse import ArgumentParser
from typing import Any

from .reading import add_reading_options
from .shared import add_model_options, add_roles, number


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --label COL --sensitive COL[,COL] [options]"
    add_roles(parser)
    add = parser.add_argument_group("the constraints, which hold together (by default, --alpha 0.05)").add_argument
    one: dict[str, Any] = {"type": number, "nargs": 1}
    add("--alpha", type=number, metavar="A", help="the EL test must not reject at this level; 0 asks nothing")
    add("--target-gap", **one, metavar="G", help="no two groups' rates differ by more than G")
    add("--target-ratio", **one, metavar="R", help="the lowest group's rate is at least R times the highest's")
    add("--threshold", type=number, metavar="C", help="each covariance must lie within this bound (Zafar)")
    add("--max-gap", **one, metavar="G", help="certify that the gap on new data is below G")
    add("--certified-ratio", **one, metavar="R", help="certify that the ratio on new data is above R")
    add("--loss-budget", **one, metavar="GAMMA", help="the fairest model within 1 + GAMMA of the best loss")
    add_model_options(parser)
    add_reading_options(parser)
    parser.add_argument("--starts", type=int, default=1, metavar="N", help="keep the best of N seeded starts")
    parser.add_argument("--out", metavar="FILE", help="save the model, as JSON")
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
