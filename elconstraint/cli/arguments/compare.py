"""The options of `elconstraint compare`."""

from argparse import ArgumentParser

from .reading import add_reading_options
from .shared import NUMBERS, add_model_options, add_roles, number


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --label COL --sensitive COL[,COL] [options]"
    add_roles(parser)
    add = parser.add_argument_group("the models, besides the unconstrained one").add_argument
    add("--alphas", "--alpha", **NUMBERS, help="levels of the EL test (chosen from the data); '' for none")
    add("--thresholds", "--threshold", **NUMBERS, help="bounds on the covariance, likewise")
    add("--max-gap", **NUMBERS, help="a certified model for each of these gaps")
    add("--loss-budget", **NUMBERS, help="the fairest model within each of these budgets")
    add = parser.add_argument_group("the test rows").add_argument
    add("--test", metavar="DATA", help="a second table, instead of a random split")
    add("--test-size", type=number, metavar="SHARE", help="the share of rows held out (0.3)")
    add("--repeats", type=int, metavar="N", help="the number of random splits (1)")
    add_model_options(parser)
    add_reading_options(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="fit in N processes; -1 for every core")
    parser.add_argument("--plot", metavar="FILE", help="draw the trade-off, as .png, .svg or .pdf")
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
