"""The commands and their options. It imports nothing heavy, so that `--help` is immediate."""

import textwrap
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

from .. import __version__
from .options import LIST, NAMES, NUMBERS, add_model_options, add_reading_options, add_roles, number

LOANS = "loans.csv --label credit --sensitive sex"
EXAMPLES = {
    "demo": [""],
    "fit": [
        f"{LOANS},age --drop personal_status --out model.json",
        f"{LOANS} --criterion equal_opportunity --alpha 0.5",
        f"{LOANS} --threshold 0.01 --solver clarabel --json",
    ],
    "predict": ["model.json loans.csv --keep age,sex --out decisions.csv"],
    "compare": [f"{LOANS} --plot trade-off.png", f"{LOANS} --alphas 0.05,0.5 --thresholds 0.01 --json"],
    "audit": [
        f"{LOANS} --model model.json --report audit.html",
        f"{LOANS} --model model.json --fail-on equal_opportunity",
    ],
    "solvers": [""],
}
EXIT_CODES = "exit codes: 0 done, 2 bad input, 3 failed solve, 4 disparity found, 130 interrupted"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "elconstraint",
        description="Fair classification under an empirical-likelihood (EL) constraint.",
        **_style({name: lines[:1] for name, lines in EXAMPLES.items()}),
    )
    parser.add_argument("--version", action="version", version=f"elconstraint {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name, (purpose, add_options) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, **_style({name: EXAMPLES[name]}))
        add_options(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _style(examples: dict[str, list[str]]) -> dict[str, Any]:
    lines = [f"elconstraint {name} {line}".strip() for name, each in examples.items() for line in each]
    epilog = "examples:\n" + textwrap.indent("\n".join(lines), "  ") + f"\n\n{EXIT_CODES}"
    return {"epilog": epilog, "formatter_class": RawDescriptionHelpFormatter, "allow_abbrev": False}


def _fit(parser: ArgumentParser) -> None:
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


def _predict(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_argument("model", metavar="MODEL", help="a file from fit --out or Result.save")
    add_reading_options(parser)
    parser.add_argument("--keep", **NAMES, help="copy these columns, such as an id, to the output")
    parser.add_argument("--out", metavar="FILE", help="write here instead of to standard output")


def _compare(parser: ArgumentParser) -> None:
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


def _audit(parser: ArgumentParser) -> None:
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


COMMANDS = {
    "demo": ("fit four models to German credit, side by side", lambda parser: None),
    "fit": ("fit a fair model and print its evidence", _fit),
    "predict": ("apply a saved model: CSV, with a row for each input row", _predict),
    "compare": ("accuracy against fairness on held-out rows, at several levels", _compare),
    "audit": ("test any model's decisions against each fairness criterion", _audit),
    "solvers": ("list the solvers that work here", lambda parser: None),
}
