"""The options of `elconstraint audit`."""

from argparse import ArgumentParser

from .reading import add_reading_options
from .shared import LIST, NAMES, add_roles, number


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --label COL --sensitive COL[,COL] (--prediction COL | --model FILE) [options]"
    add_roles(parser)
    group = parser.add_argument_group("the decisions")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--prediction", metavar="COL", help="the column of decisions, in the label's values")
    add("--model", metavar="FILE", help="a saved model, which makes the decisions")
    add = group.add_argument
    add("--cutoff", type=number, metavar="V", help="--prediction holds scores, and V or more is positive")
    add("--probability", metavar="COL", help="the positive class's probability, for calibration and AUC")
    add = parser.add_argument_group("the audit").add_argument
    add("--reference", action="append", default=[], metavar="[COL=]GROUP", help="compare with it (the largest)")
    add("--favourable", metavar="V", help="the decision that people want (the positive one)")
    add("--tolerance", type=number, metavar="GAP", help="the gap in rates that is small enough (0.05)")
    add("--alpha", type=number, metavar="A", help="the chance of any false alarm (0.05)")
    add("--strata", **NAMES, help="compare only rows that agree in these columns")
    add("--clusters", metavar="COL", help="an id that the rows of one person share")
    add("--no-spline", action="store_true", help="look only for a trend in a continuous column")
    add("--no-small-sample", action="store_true", help="use the plain chi-squared limit throughout")
    add("--fail-on-disparity", action="store_true", help="exit with 4 if any criterion shows a disparity")
    add("--fail-on", metavar="CRITERIA", **LIST, help="exit with 4 if one of these does")
    add_reading_options(parser)
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
