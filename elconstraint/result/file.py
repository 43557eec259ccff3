"""Results as versioned JSON. Reading one imports no solver."""

import json
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..base.errors import InputError, check_number, choose
from ..base.strict_json import plain
from ..base.termination import Termination
from ..checks import ConstraintResult
from ..data.encoding import Categorical, Encoding, Numeric
from ..data.outcome import Classes
from ..model import LinearModel
from ..program.losses import LOSSES
from .record import Evidence, Result

FORMAT, VERSION = "elconstraint-model", 1
SOLVE = ("termination", "feasible", "solver", "iterations", "seconds", "message", "loss", "objective")


def to_document(result: Result) -> dict[str, Any]:
    model = result.model
    return plain(
        {
            "format": FORMAT,
            "format_version": VERSION,
            "written_by": f"elconstraint {__version__}",
            "model": {
                "loss": model.loss,
                "label": model.label,
                "classes": model.classes and model.classes._asdict(),
                "decision_threshold": model.decision_threshold,
                "intercept": result.intercept,
                "coefficients": result.coef.to_dict(),
                "encoding": asdict(model.encoding),
            },
            "solve": {"ok": result.ok} | {name: getattr(result, name) for name in SOLVE},
            "setting": result.setting,
            "constraints": [asdict(constraint) for constraint in result.constraints],
            "notes": result.notes,
            "findings": result.evidence.findings,
            "rates": result.evidence.rates.to_dict("records"),
        },
        spell_infinity=True,
    )


def to_text(result: Result) -> str:
    try:
        return json.dumps(to_document(result), indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    except TypeError as error:
        raise InputError(f"Only text, numbers and booleans can be saved as labels: {error}.") from None


def load(path: str | os.PathLike[str]) -> Result:
    """The Result that `Result.save` wrote."""
    name = os.fspath(path)
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is cut off, or is not an elconstraint model: it is not valid JSON ({error})."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{name} is JSON, but not an elconstraint model.")
    try:
        version = document["format_version"]
        if version <= VERSION and document["solve"]["ok"]:
            return _from_document(document)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} is a damaged elconstraint model ({type(error).__name__}: {error}).") from None
    if version <= VERSION:  # as `fit --json` prints it, with the point at which the solver stopped
        raise InputError(f"{name} records a failed solve, so it holds no model.")
    raise InputError(
        f"{name} has format version {version}, which is newer than this elconstraint "
        f"reads ({VERSION}). Upgrade elconstraint."
    )


def _from_document(document: dict[str, Any]) -> Result:
    result = Result(
        _model(document["model"]),
        **{name: document["solve"][name] for name in SOLVE},
        constraints=[_constraint(each) for each in document["constraints"]],
        notes=document["notes"],
        setting=document["setting"],
    )
    result.termination = Termination(result.termination)
    rates = pd.DataFrame([{k: np.nan if v is None else v for k, v in row.items()} for row in document["rates"]])
    result.evidence = Evidence(rates, document["findings"])
    return result


def _model(saved: dict[str, Any]) -> LinearModel:
    """All that prediction reads is checked here, since a file may have been edited."""
    columns, coefficients = saved["encoding"], saved["coefficients"]
    numeric = [Numeric(**each) for each in columns["numeric"]]
    categorical = [Categorical(**each) for each in columns["categorical"]]
    encoding = Encoding(numeric, categorical, columns["inputs"], columns["named"])
    if len(encoding.columns) != len(numeric) + len(categorical) or len(coefficients) != len(encoding.names):
        raise ValueError("the inputs, the features and the coefficients do not match")
    beta = [*(coefficients[name] for name in encoding.names), saved["intercept"]]
    if not all(map(math.isfinite, [*beta, *(feature.median for feature in numeric)])):
        raise ValueError("a coefficient or a median is not finite")
    check_number("decision_threshold", saved["decision_threshold"], 0, 1, strict=True)
    classes = Classes(**saved["classes"]) if choose("loss", saved["loss"], LOSSES).classifies else None
    if classes and (len(set(classes)) < 2 or None in classes):
        raise ValueError("there are not two classes")
    return LinearModel(
        encoding, np.array(beta, float), saved["loss"], saved["label"], classes, saved["decision_threshold"]
    )


def _constraint(saved: dict[str, Any]) -> ConstraintResult:
    numbers: dict[str, Any] = {name: float(saved[name]) for name in ("statistic", "bound")}
    arrays: dict[str, Any] = {name: np.array(saved[name], dtype=float) for name in ("covariance", "multiplier")}
    return ConstraintResult(**saved | numbers | arrays)
