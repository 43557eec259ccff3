"""Options that several commands share. One that is not given stays None, so the library's default holds."""

import csv
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any


def names(text: str) -> list[str]:
    """Split as a line of CSV, so that a name with a comma can be quoted."""
    return [name.strip() for row in csv.reader(text.splitlines()) for name in row if name.strip()]


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def numbers(text: str) -> list[float]:
    return [number(each) for each in names(text)]


def cuts(text: str) -> tuple[str, list[float]]:
    name, equals, values = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} names no column. Write it as age=25,62.")
    return name.strip(), numbers(values)


def class_weight(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    pairs = [each.rpartition("=") for each in names(text)]
    if not all(equals for _, equals, _ in pairs):
        raise ArgumentTypeError(f"{text!r} is neither 'balanced' nor weights such as good=1,bad=5.")
    return {label: number(weight) for label, _, weight in pairs}


LIST: dict[str, Any] = {"type": names, "action": "extend", "default": []}
NAMES: dict[str, Any] = LIST | {"metavar": "COLS"}
NUMBERS: dict[str, Any] = {"type": numbers, "action": "extend", "metavar": "X[,X]"}


def given(args: Namespace, *same: str, **renamed: str) -> dict[str, Any]:
    """The options that were given, as keyword arguments. `renamed` maps a keyword to its option."""
    options = dict(zip(same, same, strict=True)) | renamed
    return {key: value for key, option in options.items() if (value := getattr(args, option)) is not None}


def add_roles(parser: ArgumentParser, needs_label: bool = True) -> None:
    add = parser.add_argument_group("what the columns are").add_argument
    add("--label", required=needs_label, metavar="COL", help="the true outcome")
    add("--sensitive", **NAMES, help="groups or quantities, such as sex,age")
    add("--proxy", **NAMES, help="in place of --sensitive: a column for each group, with each row's probability of it")
    add(
        "--bands",
        type=cuts,
        action="append",
        default=[],
        metavar="COL=X,X",
        help="cut a sensitive quantity into groups",
    )
    add("--positive", metavar="V", help="the label's positive value (the one that sorts last)")
    add("--categorical", **NAMES, help="read these as categories, though they hold numbers")
    add("--continuous", **NAMES, help="read these as quantities")
    add("--weight", metavar="COL", help="each row's weight")
    add("--weight-type", choices=["sampling", "frequency"], help="a survey weight (default), or a count of rows")


def add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what is made fair").add_argument
    add(
        "--criterion",
        metavar="NAME",
        help="demographic_parity (default), equal_opportunity, predictive_equality or equalized_odds",
    )
    add("--score", metavar="NAME", help="decision (default), probability, or margin (the paper's)")
    add("--held-out", action="store_true", help="judge --alpha and the targets as they will stand on new rows")
    add("--intersect", action="store_true", help="cross the groups of the sensitive columns")
    add("--spline", action="store_true", help="also see curved dependence on a continuous column")
    add("--risk", type=number, metavar="P", help="for a certificate: the chance of a false certificate (0.05)")
    add("--holdout", type=number, metavar="SHARE", help="for a certificate: the rows kept for the proof (0.5)")
    add("--seed", type=int, metavar="N", help="for drawing rows (0)")
    add = parser.add_argument_group("the model").add_argument
    add("--drop", **NAMES, help="leave these out; the label, weight and sensitive columns are never features")
    add("--aware", action="store_true", help="let the model see the sensitive columns")
    add("--min-rows", type=int, metavar="N", help="pool categories with fewer rows (5)")
    add("--shapes", type=names, nargs="?", const=True, metavar="COLS", help="learn a curve for these (all) quantities")
    add("--increasing", **NAMES, help="more of these never counts against a row")
    add("--decreasing", **NAMES, help="more of these never counts for a row")
    add("--base-score", metavar="COL", help="another model's probability, which the fit corrects")
    add("--loss", metavar="NAME", help="logistic (default), hinge, or squared for regression")
    add("--decision-threshold", type=number, metavar="P", help="a probability above P is positive (0.5)")
    add("--selection-rate", type=number, metavar="SHARE", help="in place of a threshold: the share that is positive")
    add("--class-weight", type=class_weight, metavar="balanced|V=W,V=W", help="weigh each class in the loss")
    add("--l2", type=number, metavar="W", help="the ridge penalty (1)")
    add("--l1", type=number, metavar="W", help="a lasso penalty")
    add("--individual-penalty", type=number, metavar="W", help="Berk's individual fairness penalty")
    add("--group-penalty", type=number, metavar="W", help="Berk's group fairness penalty")
    add("--no-intercept", action="store_true", help="fit no intercept")
    add("--solver", default="auto", metavar="NAME", help="auto (default), or one that `solvers` lists")
    add("--time-limit", type=number, metavar="SECONDS", help="for each solve")
