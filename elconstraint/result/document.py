"""A Result's fields as plain values in the form of `schema.Document`, and back. Files and pickles both hold these."""

from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np

from .. import __version__
from ..base.errors import choose
from ..base.strict_json import plain
from ..checks import ConstraintResult
from ..data.outcome import Classes
from ..model import LinearModel
from ..program.losses import LOSSES
from ..program.outcome import Step
from . import schema
from .record import Evidence, Record, rate_frame

SOLVE = ("feasible", "solver", "iterations", "message")
MEASURED = ("seconds", "loss", "objective")


def to_document(result: Record) -> dict[str, Any]:
    model, evidence = result.model, result.evidence
    solve = {"ok": result.ok, "termination": str(result.termination)}
    solve |= {name: getattr(result, name) for name in (*SOLVE, *MEASURED)}
    return plain(
        {
            "format": schema.FORMAT,
            "format_version": schema.VERSION,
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
            "solve": solve | {"trace": [step._asdict() | {"note": str(step.note)} for step in result.trace]},
            "setting": {name: _keyed_by_text(value) for name, value in result.setting.items()},
            "constraints": [asdict(constraint) for constraint in result.constraints],
            "warnings": result.warnings,
            "notes": result.notes,
            "findings": evidence.findings,
            "rates": evidence.rates.to_dict("records"),
            "auc": evidence.auc,
            "unconstrained": evidence.unconstrained and asdict(evidence.unconstrained),
            "drivers": [asdict(each) for each in evidence.drivers],
            "typical": evidence.typical,
        },
        spell_infinity=True,
    )


def from_document(given: dict[str, Any]) -> dict[str, Any]:
    """The attributes of the Result. A ValueError or a ValidationError names the part that is wrong."""
    document = msgspec.convert(given, schema.Document)
    model, solve = _model(document["model"]), document["solve"]
    return {
        "model": model,
        "termination": solve["termination"],
        **{name: solve[name] for name in SOLVE},  # type: ignore[literal-required]
        **{name: _number(solve[name]) for name in MEASURED},  # type: ignore[literal-required]
        "trace": tuple(Step(**stage) for stage in solve.get("trace", ())),
        "constraints": [_constraint(each) for each in document["constraints"]],
        "warnings": tuple(document.get("warnings", ())),
        "notes": document["notes"],
        "setting": given["setting"],  # with the keys that nothing here reads
        "evidence": _evidence(document, model),
    }


def _keyed_by_text(value: Any) -> Any:
    return {str(key): each for key, each in value.items()} if isinstance(value, dict) else value


def _number(saved: schema.Number) -> float:
    return np.nan if saved is None else float(saved)


def _model(saved: schema.Model) -> LinearModel:
    encoding, coefficients, labels = saved["encoding"], saved["coefficients"], saved["classes"]
    encoding.check()
    if set(coefficients) != set(encoding.names):
        raise ValueError("the features and the coefficients do not match")
    classes = Classes(**labels) if labels else None
    if choose("loss", saved["loss"], LOSSES).classifies != bool(classes):
        raise ValueError("the loss and the classes do not match")
    beta = np.array([*(coefficients[name] for name in encoding.names), saved["intercept"]], dtype=float)
    return LinearModel(encoding, beta, saved["loss"], saved["label"], classes, saved["decision_threshold"])


def _constraint(saved: Any) -> ConstraintResult:
    if not len(saved["columns"]) == len(saved["covariance"]) == len(saved["multiplier"]):
        raise ValueError("a constraint's columns, covariances and multipliers do not match")
    numbers = {name: _number(saved.get(name)) for name in ("statistic", "bound", "p_value", "price")}
    arrays = {name: np.array(saved[name], dtype=float) for name in ("covariance", "multiplier")}
    return ConstraintResult(**saved | numbers | arrays)


def _evidence(document: schema.Document, model: LinearModel) -> Evidence:
    rates, drivers, typical = document["rates"], document.get("drivers", []), document.get("typical")
    fair, free = ([(r["column"], r["group"]) for r in rates if r["model"] == m] for m in ("fair", "unconstrained"))
    if rates and (fair[:1] != [("", "everyone")] or free not in ([], fair)):
        raise ValueError("the rates lack a group")
    parts = [*(typical or {}).values(), *(d.fair for d in drivers), *(d.unconstrained or d.fair for d in drivers)]
    if any(set(each) != set(model.encoding.columns) for each in parts):
        raise ValueError("the drivers or the typical rows name other columns than the model")
    unconstrained = document.get("unconstrained")
    if unconstrained and set(unconstrained.coefficients) != set(model.encoding.names):
        raise ValueError("the unconstrained model has other features")
    return Evidence(
        rate_frame(rates), document["findings"], document.get("auc"), unconstrained, tuple(drivers), typical
    )
