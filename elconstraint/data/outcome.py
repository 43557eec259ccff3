"""The label column: two classes, or numbers for regression."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks
from ..base.errors import Argument, InputError, listing
from .levels import level_name, match_levels, merge_spellings
from .missing import MISSING_WORDS, fold
from .table import Factor, Table

MOST_LABELS = 50  # that are read from a block, to tell two classes from many

# A favourable word says which class the people want. A positive one says only which class the column is named for.
_FAVOURABLE = re.compile(
    r"good|approved?|accept(ed)?|admit(ted)?|hired?|granted|selected|pass(ed)?|promoted|offer(ed)?|repaid|success"
    r"|(>|>=) ?\$?\d[\d,.]*k\.?"
)
_POSITIVE = re.compile(r"y|yes|t|true|pos|positive|\+|(>|>=).+|[-+]?\d+(\.\d*)?")


class Classes(NamedTuple):
    negative: Any
    positive: Any

    def encode(self, table: Table, gaps: bool = False) -> Array:
        """1.0 for the positive class, 0.0 for the other, and with `gaps` NaN for none. Any third value is an error."""
        name = table.only()
        factor = table.factor(name)
        matched = match_levels(factor.levels, [level_name(label) for label in self])
        # True equals 1, though the two are named differently.
        codes = [self.index(v) if v in self else m for v, m in zip(factor.levels, matched, strict=True)]
        blank = [code < 0 and is_blank(level) for level, code in zip(factor.levels, codes, strict=True)]
        encoded = factor.recode(np.where(blank, np.nan, codes), np.nan)
        if not gaps:
            table.refuse(name, np.isnan(encoded), "a missing label (NaN)", "Fill it in or drop those rows.")
        table.refuse(name, encoded < 0, f"a label other than {self.negative!r} and {self.positive!r}")
        return encoded

    def decode(self, positive: Array) -> Array:
        kind = None if type(self.negative) is type(self.positive) else object
        return np.array(self, dtype=kind)[positive.astype(np.intp)]


def is_blank(label: Any) -> bool:
    return isinstance(label, str) and fold(label) in MISSING_WORDS


def _tally(table: Table, complete: bool) -> dict[Any, float]:
    name = table.only()
    column = table.column(name)
    if not isinstance(column, Factor) and len(first := np.unique(column[:200])) > MOST_LABELS:
        return dict.fromkeys(first[np.isfinite(first)].tolist(), 1)
    factor = table.factor(name)
    if complete:
        table.refuse(name, factor.codes < 0, "a missing label (NaN)", "Fill it in or drop those rows.")
    return dict(islice(factor.tally().items(), MOST_LABELS))


def read_labels(tables: Blocks[Table], gaps: bool = False) -> set[Any]:
    """The labels that occur, or enough of them to show that there are many. `Yes` and `yes.` are one."""
    tally = tables.sum(_tally, not gaps)
    tally.pop(None, None)
    if not 2 < len(tally) < MOST_LABELS:
        return {label for label in tally if not (gaps and is_blank(label))}
    merged = merge_spellings(tables.collect(Table.only)[0], tally)
    # A class keeps its outer spaces, so that predictions equal the labels as they were written.
    written = {label.strip(): label for label in sorted(tally, key=tally.__getitem__) if isinstance(label, str)}
    return {written.get(label, label) for label in merged if label is not None}


def read_classes(tables: Blocks[Table], pos_label: Any = None) -> Classes:
    """The two classes. The positive one is `pos_label`, or else the one that sorts last."""
    return order_classes(read_labels(tables), pos_label)


def order_classes(found: Iterable[Any], pos_label: Any) -> Classes:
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


def is_plainly_positive(label: Any) -> bool:
    return not isinstance(label, str) or is_plainly_favourable(label) or bool(_POSITIVE.fullmatch(fold(label)))


def require_positive(classes: Classes, pos_label: Any, why: str) -> None:
    """Refuse to guess the positive class for `why`, such as "equal opportunity", whose meaning depends on it."""
    low, high = pd.to_numeric(list(map(str, classes)), errors="coerce")  # as text, "-1" sorts after "+1"
    if pos_label is None and (low > high or not is_plainly_positive(classes.positive)):
        raise InputError(
            f"{why[:1].upper()}{why[1:]} depends on which class is the positive one. Say which, with ",
            Argument("pos_label", classes.negative),
            " or ",
            Argument("pos_label", classes.positive),
            ".",
        )


def read_numbers(tables: Blocks[Table]) -> Blocks[Array]:
    """One column of finite numbers."""
    return tables.map(lambda table: table.finite(table.only()))
