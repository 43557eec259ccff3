"""What is audited: decisions, scores or a regression's predictions, with whatever outcomes are known."""

from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import Argument, InputError, Place, listing
from ..data.align import Aligned
from ..data.levels import level_name, match_levels
from ..data.outcome import (
    Classes,
    is_plainly_favourable,
    is_plainly_positive,
    order_classes,
    read_labels,
    require_positive,
)
from ..data.quantities import MAX_CODES, find_notation
from ..data.table import Table

ZERO_ONE = Classes(0, 1)


class AuditedColumns(NamedTuple):
    classes: Classes | None
    outcomes: Blocks[Array] | None  # NaN where not known
    decisions: Blocks[Array] | None
    scores: Blocks[Table] | None


def read_predictions(
    aligned: Aligned, pos_label: Any = None, favourable: Any = None, cutoff: float | None = None
) -> AuditedColumns:
    """From the inputs `y`, `y_pred` and `y_score`, any of which may be absent."""
    y, y_pred, scores = (aligned.tables.get(role) for role in ("y", "y_pred", "y_score"))
    outcomes, predicted = (read_labels(each, gaps=True) if each else set() for each in (y, y_pred))
    y = y if outcomes else None
    regression = _is_quantity(outcomes)
    if regression and cutoff is not None:
        raise InputError(
            Place("y"), " is a quantity, so it cannot judge the decisions that a cut-off makes. Leave it out."
        )
    if regression and y_pred and len(predicted) == 2:
        raise InputError(
            Place("y"), " has more than two values, and y_pred only two. Merge those of y, or give y_pred as y_score."
        )

    if y_pred and cutoff is None and (regression or (not y and _is_quantity(predicted))):
        if scores:
            raise InputError(Place("y_pred"), " holds no decisions but scores, and so does y_score. Give one of them.")
        y_pred, scores = None, y_pred
    # A cut-off makes the decisions, unless they were given beside the scores. Then it is only reported.
    to_cut = None if cutoff is None or (y_pred and scores and len(predicted) <= 2) else y_pred or scores
    if regression or not (y or y_pred or to_cut):
        return AuditedColumns(None, y.map(_numbers) if y else None, None, scores)

    labels = outcomes if to_cut or len(outcomes) > 1 else predicted if len(predicted) > 1 else outcomes | predicted
    if not (y or scores or to_cut) and pos_label is None and not is_plainly_positive(max(labels, key=str, default=1)):
        pos_label = favourable  # with decisions alone, all that the positive class says is which one is counted
    classes = _classes(labels, pos_label)
    require_positive(classes, pos_label, "an audit")
    decisions = None
    if to_cut:
        decisions = to_cut.map(lambda table: (table.finite(table.only()) >= cutoff).astype(float))
    elif y_pred:
        decisions = y_pred.map(_decisions, classes)
    known = y.map(lambda table: classes.encode(table, gaps=True)) if y else None
    return AuditedColumns(classes, known, decisions, scores or to_cut)


def favourable_class(classes: Classes, label: Any) -> int | None:
    """1 if people want the positive decision, 0 if they want the other, and None if nothing says which."""
    if label is None:
        plain = [is_plainly_favourable(each) for each in classes]
        return plain.index(True) if sum(plain) == 1 else None
    number = classes.index(label) if label in classes else match_levels([label], list(map(level_name, classes)))[0]
    if number < 0:
        raise InputError(f"favourable must be one of the label's values, {listing(classes)}, not {label!r}.")
    return number


def _is_quantity(values: set[Any]) -> bool:
    if any(isinstance(value, str) for value in values):
        return len(values) > 2 and bool(find_notation(dict.fromkeys(values, 1)))
    return len(values) > MAX_CODES or (len(values) > 2 and any(value % 1 for value in values))


def _classes(labels: set[Any], pos_label: Any) -> Classes:
    if len(labels) < 2 and labels <= {0, 1}:  # nobody, or everybody, was selected
        labels = {False, True} if any(isinstance(label, bool) for label in labels) else set(ZERO_ONE)
    if len(labels) == 1 and (pos_label is not None or all(map(is_plainly_positive, labels))):
        (only,) = labels
        is_positive = pos_label is None or match_levels([pos_label], [level_name(only)]) == [0]
        return Classes(f"not {only}", only) if is_positive else Classes(only, pos_label)
    if len(labels) > 2:
        raise InputError(
            "An audit compares two classes, and the label has more than two values: "
            f"{listing(sorted(labels, key=str))}. Merge them into two. "
            "If they are scores, give them as y_score, or cut them with ",
            Argument("cutoff"),
            ".",
        )
    # A column of whole numbers turns into floats where it has a gap.
    return order_classes({int(v) if isinstance(v, float) and v.is_integer() else v for v in labels}, pos_label)


def _numbers(table: Table) -> Array:
    values = table.numbers(table.only())
    table.refuse(table.only(), np.isinf(values), "an infinite value")
    return values


def _decisions(table: Table, classes: Classes) -> Array:
    try:
        return classes.encode(table)
    except InputError as error:
        if any(isinstance(level, float) and level % 1 for level in table.factor(table.only()).levels):
            raise InputError(
                *error.parts, " If these are scores, cut them into decisions with ", Argument("cutoff"), "."
            ) from None
        raise
