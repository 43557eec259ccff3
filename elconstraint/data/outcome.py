"""The label column: two classes, or numbers for regression."""

import re
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import Argument, InputError, listing
from .levels import fold, level_name, match_levels
from .table import Table

# A favourable word says which class the people want. A positive one says only which class the column is named for.
_FAVOURABLE = re.compile(
    r"good|approved?|accept(ed)?|admit(ted)?|hired?|granted|selected|pass(ed)?|promoted|offer(ed)?|repaid|success"
    r"|(>|>=) ?\$?\d[\d,.]*k\.?"
)
_POSITIVE = re.compile(r"y|yes|t|true|pos|positive|\+|(>|>=).+|[-+]?\d+(\.\d*)?")


class Classes(NamedTuple):
    negative: Any
    positive: Any

    def encode(self, table: Table) -> Array:
        """1.0 for the positive class and 0.0 for the other. Any third value is an error."""
        name = table.only()
        factor = table.factor(name)
        table.refuse(name, factor.codes < 0, "a missing label (NaN)", "Fill it in or drop those rows.")
        known = [level_name(label) for label in self]
        matched = match_levels(factor.levels, known)
        # True equals 1, though the two are named differently.
        codes = [self.index(v) if v in self else m for v, m in zip(factor.levels, matched, strict=True)]
        encoded = factor.recode(codes, -1.0)
        table.refuse(name, encoded < 0, f"a label other than {self.negative!r} and {self.positive!r}")
        return encoded

    def decode(self, positive: Array) -> Array:
        kind = None if type(self.negative) is type(self.positive) else object
        return np.array(self, dtype=kind)[positive.astype(np.intp)]


def _labels(table: Table) -> list[Any]:
    name = table.only()
    factor = table.factor(name)
    table.refuse(name, factor.codes < 0, "a missing label (NaN)", "Fill it in or drop those rows.")
    return factor.levels[:1000]


def read_classes(tables: Blocks[Table], pos_label: Any = None) -> Classes:
    """The two classes. The positive one is `pos_label`, or else the one that sorts last."""
    found = {label for labels in tables.collect(_labels) for label in labels}
    labels = sorted(found, key=lambda label: (isinstance(label, str), label))
    if len(labels) == 1:
        raise InputError(f"The label has only one class, {labels[0]!r}. A classifier needs two.")
    if len(labels) > 2:
        raise InputError(
            f"Only binary classification is supported, and the label has more than two values: "
            f"{listing(labels)}. Merge them into two classes, or use the squared loss for a continuous target."
        )
    if pos_label is None:
        return Classes(*labels)
    (position,) = match_levels([pos_label], [level_name(label) for label in labels])
    position = labels.index(pos_label) if pos_label in labels else position
    if position < 0:
        raise InputError(f"The positive label {pos_label!r} is not one of the label's values: {listing(labels)}.")
    return Classes(labels[1 - position], labels[position])


def is_plainly_favourable(label: Any) -> bool:
    """Whether anyone would want this label: "hired" or "good", but not 1 or "yes", which may answer "default?"."""
    return isinstance(label, str) and bool(_FAVOURABLE.fullmatch(fold(label)))


def require_positive(classes: Classes, pos_label: Any, why: str) -> None:
    """Refuse to guess the positive class for `why`, such as "Equal opportunity", whose meaning depends on it."""
    label = classes.positive
    if pos_label is None and isinstance(label, str):
        if not (is_plainly_favourable(label) or _POSITIVE.fullmatch(fold(label))):
            raise InputError(
                f"{why[:1].upper()}{why[1:]} depends on which class is the positive one. Say which, with ",
                Argument("pos_label", classes.negative),
                " or ",
                Argument("pos_label", label),
                ".",
            )


def read_numbers(tables: Blocks[Table]) -> Blocks[Array]:
    """One column of finite numbers."""
    return tables.map(lambda table: table.finite(table.only()))
