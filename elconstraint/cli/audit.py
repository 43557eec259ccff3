"""`elconstraint audit`"""

import hashlib
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from ..auditing import audit
from ..auditing.verdicts import DISPARITY
from ..base.errors import InputError, choose
from ..data.align import is_dask
from ..data.levels import level_name
from ..data.missing import EVERY_COLUMN
from ..data.outcome import Classes, order_classes, require_positive
from ..data.proxy import Proxy
from ..model import LinearModel
from .arguments.shared import given
from .console import Exit, print_json, progress, tell
from .inputs import missing, read, read_model, role_columns
from .predict import predictions

TRUTHS = {"0": False, "false": False, "1": True, "true": True}


def run(args: Namespace) -> Exit:
    named, model = _columns(args), _model(args)
    features = model.encoding.columns if model else []
    categories = [feature.name for feature in model.encoding.categorical] if model else []
    ids = [args.clusters] if args.clusters else []
    table = read(args, [*named, *ids, *features], model=model, text=[*args.categorical, *ids, *categories])

    def column(name: str | None) -> Any:
        return None if name is None else table[name]

    audited = {"y_score": column(args.probability), "pos_label": args.positive, "cutoff": args.cutoff}
    audited["y_pred"] = (
        _spelt_as(column(args.label), column(args.prediction)) if args.cutoff is None else column(args.prediction)
    )
    with progress("Auditing"):
        found = audit(
            column(args.label),
            **(_by_model(table, model, args.positive) if model else audited),
            sensitive_features=Proxy(table[args.proxy]) if args.proxy else table[list(dict.fromkeys(args.sensitive))],
            reference=_references(args),
            sample_weight=column(args.weight),
            strata=table[args.strata] if args.strata else None,
            clusters=column(args.clusters),
            categorical=[name for name in args.categorical if name in args.sensitive],
            continuous=[name for name in args.continuous if name in args.sensitive],
            bands=dict(args.bands),
            missing={name: words for name, words in missing(args).items() if name in named or name == EVERY_COLUMN},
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
        source = _identify(args.model) if model else f"the column {args.prediction or args.probability}"
        name = f"{args.model_name}: {source}" if args.model_name else source
        found.to_html(args.report, model=name, data=_identify(args.data))
    if failed:
        tell("disparity", ", ".join(failed))
    return Exit.DISPARITY if failed else Exit.OK


def _columns(args: Namespace) -> list[str]:
    if not (args.model or args.prediction or args.probability):
        raise InputError("Say what to audit, with --prediction, --probability or --model.")
    if args.label and args.label in (args.prediction, args.probability):
        option = "--prediction" if args.label == args.prediction else "--probability"
        raise InputError(f"{option} and --label name the same column.")
    return [*role_columns(args), *args.strata, *filter(None, [args.prediction, args.probability])]


def _model(args: Namespace) -> LinearModel | None:
    if args.model and (args.probability or args.cutoff is not None):
        raise InputError("--probability and --cutoff belong to --prediction. A model gives its own scores.")
    if not args.model:
        return None
    result = read_model(args)
    args.missing = [*args.missing, result.setting.get("missing", {})]  # they hold for groups and labels too
    return result.model


def _identify(name: str | Path) -> str:
    """A file's name, and a digest by which a reader of the report can tell that they have the same file."""
    path = Path(name)
    if not path.is_file():
        return path.name
    with path.open("rb") as file:
        return f"{path.name} (SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()})"


def _references(args: Namespace) -> Any:
    """GROUP alone, or COL=GROUP for each of several columns."""
    pairs = [each.partition("=") for each in args.reference]
    by_column = {column: group for column, _, group in pairs if column in args.sensitive and group}
    if len(by_column) == len(pairs):
        return by_column
    if len(pairs) > 1:
        raise InputError("With more than one --reference, write each as COL=GROUP for its own sensitive column.")
    return args.reference[0]


def _spelt_as(labels: Any, decisions: Any) -> Any:
    """A text file has no booleans, so True must be told to equal 1, as it does in Python."""
    if labels is None or decisions is None or is_dask(decisions):
        return decisions

    def truth(value: Any) -> bool | None:
        return TRUTHS.get(level_name(value).casefold())

    spelling = {truth(label): label for label in labels.dropna().unique()[:3]}
    if set(spelling) != {False, True}:
        return decisions
    return decisions.map({value: spelling.get(truth(value), value) for value in decisions.dropna().unique()})


def _by_model(table: Any, model: LinearModel, positive: str | None) -> dict[str, Any]:
    """The model's decisions and scores, as arguments of `audit`."""
    predict = partial(predictions, model=model)
    predicted = table.map_partitions(predict, meta=predict(table._meta)) if is_dask(table) else predict(table)
    if not model.classes:
        return {"y_score": predicted["prediction"]}
    if model.classes == order_classes(model.classes, None):  # or else its positive class was named when it was fitted
        require_positive(model.classes, positive, "an audit")
    classes: Classes = model.classes if positive is None else order_classes(model.classes, positive)
    scores, cutoff = (
        predicted[predicted.columns[1]],
        model.decision_threshold if model.loss == "logistic" else model.cut,
    )
    if classes != model.classes:  # the audit counts the model's negative class as positive, so the scores turn round
        scores, cutoff = 1 - scores, 1 - cutoff
    return {"y_pred": predicted["prediction"], "y_score": scores, "cutoff": cutoff, "pos_label": classes.positive}
