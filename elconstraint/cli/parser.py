"""The commands and their options. It imports nothing heavy, so that `--help` is immediate."""

import textwrap
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

from .. import __version__
from .arguments import audit, compare, fit, predict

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


COMMANDS = {
    "demo": ("fit four models to German credit, side by side", lambda parser: None),
    "fit": ("fit a fair model and print its evidence", fit.add_options),
    "predict": ("apply a saved model: CSV, with a row for each input row", predict.add_options),
    "compare": ("accuracy against fairness on held-out rows, at several levels", compare.add_options),
    "audit": ("test any model's decisions against each fairness criterion", audit.add_options),
    "solvers": ("list the solvers that work here", lambda parser: None),
}
