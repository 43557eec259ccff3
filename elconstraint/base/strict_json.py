"""Values that strict JSON can hold: it has no NaN and no infinity."""

import math
from typing import Any

import numpy as np


def plain(value: Any, *, spell_infinity: bool = False) -> Any:
    """Turn NumPy's values into Python's, and numbers that are not finite into None.

    With `spell_infinity`, an infinite one becomes "inf" or "-inf", so that it can be read back.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(each, spell_infinity=spell_infinity) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, spell_infinity=spell_infinity) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value) if spell_infinity and math.isinf(value) else None
    return value
