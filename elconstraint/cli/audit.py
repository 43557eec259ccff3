"""`elconstraint audit`"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from ..auditing import audit
from ..auditing.verdicts import DISPARITY
from ..base.errors import InputError, choose, listing
from ..data.align import align, is_dask
from ..data.files import merge_spellings
from ..data.levels import level_name, match_levels
from ..data.outcome import Classes, read_classes
from ..data.table import Table
from ..model import LinearModel
from ..result.file import load
from .arguments.shared import given
from .console import Exit, print_json, progress, tell
from .inputs import read, role_columns
from .predict import predictions

TRUTHS = {"0": False, "false": False, "1": True, "true": True}


def run(args: Namespace) -> Exit:
    model = _model(args)
    features = model.encoding.columns if model else []
    categories = [feature.name for feature in model.encoding.categorical] if model else []
    named = [*role_columns(args), *args.strata, *filter(None, [args.prediction, args.probability])]
    ids = [args.clusters] if args.clusters else []
    written = read(args, [*named, *ids, *features], text=[*args.categorical, *ids, *categories])
    # The model matches categories by its own rules, so it gets the rows as they were written.
    table = merge_spellings(written, but=[name for name in written.columns if name not in named])

    positive = model.classes.positive if model and model.classes and args.positive is None else args.positive
    classes = read_classes(align(y=table[args.label]).tables["y"], positive)
    if model:
        decisions, scores = _on_rows(written, partial(_by_model, model=model, classes=classes))
    elif args.cutoff is not None:
        cut = partial(_by_cutoff, name=args.prediction, cutoff=args.cutoff, classes=classes)
        decisions, scores = _on_rows(table, cut)
    else:
        decisions, scores = _spelt_as(classes, table[args.prediction]), None
    with progress("Auditing"):
        found = audit(
            table[args.label],
            decisions,
            table[args.probability] if args.probability else scores,
            sensitive_features=table[list(dict.fromkeys(args.sensitive))],
            pos_label=classes.positive,
            reference=_references(args),
            sample_weight=args.weight and table[args.weight],
            strata=table[args.strata] if args.strata else None,
            clusters=args.clusters and table[args.clusters],
            categorical=[name for name in args.categorical if name in args.sensitive],
            continuous=[name for name in args.continuous if name in args.sensitive],
            spline=not args.no_spline,
            small_sample=not args.no_small_sample,
            **given(args, "favourable", "tolerance", "alpha", "weight_type"),
        )
    verdicts = found.table["verdict"].to_dict()
    watched = verdicts if args.fail_on_disparity else args.fail_on
    failed = [name for name in watched if choose("criterion in this audit named", name, verdicts) == DISPARITY]
    if args.json:
        print_json(found.to_dict())
    else:
        print(found.summary())
    if args.report:
        found.to_html(args.report)
    if failed:
        tell("disparity", ", ".join(failed))
    return Exit.DISPARITY if failed else Exit.OK


def _model(args: Namespace) -> LinearModel | None:
    if not args.model:
        if args.prediction == args.label:
            raise InputError("--prediction and --label name the same column.")
        return None
    if args.probability or args.cutoff is not None:
        raise InputError("--probability and --cutoff belong to --prediction. A model gives its own scores.")
    model = load(args.model).model
    if not model.classes:
        raise InputError(f"{args.model} is a regression model, and an audit tests decisions.")
    return model


def _references(args: Namespace) -> Any:
    """GROUP alone, or COL=GROUP for each of several columns."""
    pairs = [each.partition("=") for each in args.reference]
    by_column = {column: group for column, _, group in pairs if column in args.sensitive and group}
    if len(by_column) == len(pairs):
        return by_column
    if len(pairs) > 1:
        raise InputError("With more than one --reference, write each as COL=GROUP for its own sensitive column.")
    return args.reference[0]


def _spelt_as(classes: Classes, decisions: Any) -> Any:
    """A text file has no booleans, so True must be told to equal 1, as it does in Python."""

    def truth(value: Any) -> bool | None:
        return TRUTHS.get(level_name(value).casefold())

    labels = {truth(label): label for label in classes}
    if is_dask(decisions) or set(labels) != {False, True}:
        return decisions
    return decisions.map({value: labels.get(truth(value), value) for value in decisions.dropna().unique()})


def _by_model(rows: pd.DataFrame, model: LinearModel, classes: Classes) -> pd.DataFrame:
    """The audit may count the model's negative class as positive, and the scores then turn round."""
    predicted = predictions(rows, model)
    assert model.classes
    own = match_levels(model.classes, [level_name(label) for label in classes])
    if -1 in own:
        raise InputError(f"The model predicts {listing(model.classes)}, but the label holds {listing(classes)}.")
    if own[1] == 0:
        predicted.iloc[:, 1] = 1 - predicted.iloc[:, 1]
    return predicted


def _by_cutoff(rows: pd.DataFrame, name: str, cutoff: float, classes: Classes) -> pd.DataFrame:
    scores = Table(rows, "y_pred").finite(name)
    return pd.DataFrame({"prediction": classes.decode(scores >= cutoff), "score": scores}, rows.index)


def _on_rows(table: Any, decide: Callable[[pd.DataFrame], pd.DataFrame]) -> list[Any]:
    """The two columns that `decide` gives: decisions and scores."""
    decided = table.map_partitions(decide, meta=decide(table._meta)) if is_dask(table) else decide(table)
    return [decided[name] for name in decided.columns]
