"""The options of `elconstraint audit`."""

from argparse import ArgumentParser

from .reading import add_reading_options
from .shared import LIST, NAMES, add_roles, number


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --sensitive COL[,COL] (--prediction COL | --model FILE) [--label COL] [options]"
    add_roles(parser, needs_label=False)
    group = parser.add_argument_group("what is audited")
    add = group.add_mutually_exclusive_group().add_argument
    add("--prediction", metavar="COL", help="the column of decisions, in the label's values, or of predictions")
    add("--model", metavar="FILE", help="a saved model, which makes them")
    add = group.add_argument
    add("--probability", "--score", metavar="COL", help="the positive class's probability, or any score")
    add("--cutoff", type=number, metavar="V", help="a score of V or more is the positive decision")
    add = parser.add_argument_group("the audit").add_argument
    add("--reference", action="append", default=[], metavar="[COL=]GROUP", help="a control group to compare with")
    add("--favourable", metavar="V", help="the decision that people want, for the four-fifths rule")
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
    parser.add_argument("--model-name", metavar="TEXT", help="what the report calls the model (its file or column)")
