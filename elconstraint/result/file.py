"""Reading a model file. It imports no solver, and runs no code from the file."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..base.errors import InputError, check_number
from ..model import LinearModel
from . import Result
from .record import LARGEST
from .schema import FORMAT, VERSION


def load(path: str | os.PathLike[str]) -> Result:
    """Read the file that `Result.save` wrote, in this version or an earlier one.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    Result
        It predicts the same bits as the one that was saved, and has its summary, report and explanations.

    Raises
    ------
    InputError
        If the file is cut off, damaged in any part, of another kind or of a newer format version.

    Examples
    --------
    >>> import elconstraint as elc, pathlib, tempfile
    >>> result = elc.Problem(elc.german_credit(), "credit", sensitive_features="sex").solve()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(pathlib.Path(folder, "model.json"))
    ...     loaded = elc.load(pathlib.Path(folder, "model.json"))
    >>> loaded.coef.equals(result.coef)
    True
    """
    name = os.fspath(path)
    try:
        # json reads the UTF-16 that PowerShell's `>` writes. msgspec refuses broken text, and makes NaN null.
        document = msgspec.json.decode(msgspec.json.encode(json.loads(Path(path).read_bytes())))
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{name} is cut off, or is not an elconstraint model: it is not valid JSON ({error})."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{name} is JSON, but not an elconstraint model.")
    version = document.get("format_version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, which is newer than this elconstraint "
            f"reads ({VERSION}). Upgrade elconstraint."
        )
    result = Result.__new__(Result)
    try:
        result.__setstate__(document)
        if result.ok and document["solve"]["ok"]:
            _check_usable(result.model)
            if version == VERSION:
                _check_complete(document, result.to_dict())
            return result
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{name} is a damaged elconstraint model: {str(error).rstrip('.')}.") from None
    # `fit --json` prints these, with the point at which the solver stopped.
    raise InputError(f"{name} records a failed solve, so it holds no model.")


def _check_usable(model: LinearModel) -> None:
    """What the schema leaves open, so that a failed Result, or one with labels of any type, can be pickled."""
    if not (np.abs([*model.beta, *(feature.median for feature in model.encoding.numeric)]) <= LARGEST).all():
        raise ValueError("a coefficient or a median is not finite")
    check_number("decision_threshold", model.decision_threshold, 0, 1, strict=True)
    labels = model.classes or (0, 1)
    if not all(isinstance(label, str | int | float) for label in labels) or labels[0] == labels[1]:
        raise ValueError("there are not two classes")


def _check_complete(saved: Any, whole: Any, path: str = "$") -> None:
    """The schema has defaults for what version 1 lacks. In a newer file, a default would hide a loss."""
    keys = whole if isinstance(whole, dict) else range(len(whole)) if isinstance(whole, list) else ()
    for key in keys:
        if isinstance(whole, dict) and key not in saved:
            raise ValueError(f"`{key}` is missing at `{path}`")
        _check_complete(saved[key], whole[key], f"{path}.{key}")
