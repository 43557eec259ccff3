"""The options of `elconstraint compare`."""

from argparse import ArgumentParser, ArgumentTypeError

from .reading import add_reading_options
from .shared import NUMBERS, add_model_options, add_roles, names, number


def payoff(text: str) -> dict[str, float]:
    pairs = [each.partition("=") for each in names(text)]
    if not pairs or not all(equals for _, equals, _ in pairs):
        raise ArgumentTypeError(f"{text!r} is not a worth for each outcome, such as tp=1,fp=-3.")
    return {outcome.strip().lower(): number(worth) for outcome, _, worth in pairs}


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --label COL --sensitive COL[,COL] [options]"
    add_roles(parser)
    add = parser.add_argument_group("what the models are judged against").add_argument
    add("--incumbent", metavar="COL", help="the decisions or scores of the model in use")
    add("--payoff", type=payoff, metavar="tp=W,fp=W", help="judge by the worth of tp, fp, tn and fn, not by accuracy")
    add("--max-cost", type=number, metavar="X", help="name the fairest model that is shown to lose less than X")
    add = parser.add_argument_group("the models, besides the unconstrained one").add_argument
    add("--alphas", "--alpha", **NUMBERS, help="levels of the EL test (0.01 to 0.9); '' for none")
    add("--target-gap", **NUMBERS, help="largest gaps between groups (chosen from the data, unless --alphas is given)")
    add("--target-ratio", **NUMBERS, help="least ratios of the lowest group's rate to the highest's")
    add("--thresholds", "--threshold", **NUMBERS, help="bounds on the covariance (chosen from the data); '' for none")
    add("--max-gap", **NUMBERS, help="a certified model for each of these gaps")
    add("--certified-ratio", **NUMBERS, help="a certified model for each of these ratios")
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
