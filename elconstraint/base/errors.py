"""What the package raises and warns, and the checks that several messages share."""

import difflib
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Argument(NamedTuple):
    """An argument that a message advises, perhaps with a value. The command line spells it as an option."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Place(NamedTuple):
    """Where bad input lies: the argument that it came in by, and its column if it has one."""

    argument: str
    column: str | None = None

    def __str__(self) -> str:
        return self.argument if self.column in (None, self.argument) else f"Column {self.column!r} of {self.argument}"


class InputError(ValueError):
    """The data or the declaration cannot be used. The message names the cause.

    Parameters
    ----------
    *parts : str, Place or Argument
        The message, in order. Each interface spells places and arguments in its own way.
    column : str, optional
        The column at fault, where no `Place` names it.

    Attributes
    ----------
    argument : str or None
        The argument at fault, or else the one that would mend it.
    column : str or None
        The column at fault.

    Examples
    --------
    >>> error = InputError(Place("X", "age"), " holds dates.")
    >>> str(error), error.argument, error.column
    ("Column 'age' of X holds dates.", 'X', 'age')
    """

    def __init__(self, *parts: str | Place | Argument, column: str | None = None) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts
        places = [part for part in parts if isinstance(part, Place)]
        places += [Place(part.name) for part in parts if isinstance(part, Argument)]
        self.argument: str | None = places[0].argument if places else None
        self.column: str | None = column or (places[0].column if places else None)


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
