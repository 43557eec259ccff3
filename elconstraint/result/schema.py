"""The model file's one schema. Version 2 only added keys, so version 1 is valid under it too."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from ..base.termination import Termination
from ..data.encoding import Encoding
from .record import Drivers, Finite, Parts, Side, Unconstrained

FORMAT, VERSION = "elconstraint-model", 2

Number = float | Literal["inf", "-inf"] | None  # strict JSON has no infinity, and None is NaN
Count = Annotated[int, Meta(ge=0, le=2**62)]


class Labels(TypedDict):
    negative: Any
    positive: Any


class Model(TypedDict):
    loss: str
    label: str
    classes: Labels | None
    decision_threshold: Annotated[float, Meta(ge=0, le=1)]
    intercept: Number
    coefficients: dict[str, Number]
    encoding: Encoding


class Stage(TypedDict):
    stage: str
    iterations: Count
    note: str


class Solve(TypedDict):
    ok: bool
    termination: Termination
    feasible: bool
    solver: str
    iterations: Count
    seconds: Number
    message: str
    loss: Number
    objective: Number
    trace: NotRequired[list[Stage]]


class Setting(TypedDict):
    rows: Count
    weights: str | None
    sensitive: list[str]
    penalty: str
    min_rows: NotRequired[Count]
    missing: NotRequired[dict[str, list[str]]]
    selection_rate: NotRequired[float | None]
    class_weight: NotRequired[str | dict[str, float] | None]
    added_constraints: NotRequired[list[str]]


class CheckedConstraint(TypedDict):
    name: str
    measure: str
    statistic: Number
    bound: Number
    feasible: bool
    active: bool
    df: Count
    p_value: Number
    columns: list[str]
    covariance: list[Number]
    multiplier: list[Number]
    details: dict[str, Any]
    price: NotRequired[Number]


class GroupRates(TypedDict):
    model: Literal["fair", "unconstrained"]
    column: str
    group: str
    rows: Finite
    accuracy: Finite | None
    selection_rate: Finite | None
    true_positive_rate: Finite | None
    false_positive_rate: Finite | None
    predicted: Finite | None
    observed: Finite | None


class Document(TypedDict):
    format_version: Annotated[int, Meta(ge=1, le=VERSION)]
    model: Model
    solve: Solve
    setting: Setting
    constraints: list[CheckedConstraint]
    notes: list[str]
    findings: list[str]
    rates: list[GroupRates]
    warnings: NotRequired[list[str]]
    auc: NotRequired[float | None]
    unconstrained: NotRequired[Unconstrained | None]
    drivers: NotRequired[list[Drivers]]
    typical: NotRequired[dict[Side, Parts] | None]
