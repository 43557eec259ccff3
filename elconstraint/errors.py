"""What the package raises and warns, and the checks that several messages share."""

import difflib
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """The data or the declaration cannot be used. The message names the cause."""


class SolveError(RuntimeError):
    """A model was asked of a solve that produced none."""


class DataWarning(UserWarning):
    """Rows hold values that the model never saw in training."""


class FairnessWarning(UserWarning):
    """A constraint holds, but in a way that does not make the decisions fair."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = [str(each) for each in known]
    folded = {each.casefold(): each for each in names}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listing(names, 12)}."
    return InputError(f"There is no {kind} {name!r}. {hint}")


def choose(kind: str, name: Any, choices: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


def check_number(name: str, value: Any, low: float, high: float, *, strict: bool = False) -> None:
    """Refuse anything but a finite number in [low, high], or in (low, high) if `strict`."""
    finite = isinstance(value, numbers.Real) and abs(float(value)) < float("inf")
    if not finite or not (low < value < high if strict else low <= value <= high):
        if high == float("inf"):
            wanted = f"above {low:g}" if strict else f"of at least {low:g}"
        else:
            wanted = f"{'strictly ' * strict}between {low:g} and {high:g}"
        raise InputError(f"{name} must be a number {wanted}, not {value!r}.")


def listing(items: Iterable[object], most: int = 5) -> str:
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
