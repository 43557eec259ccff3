"""Dates and times, which as categories would give each day a coefficient that no later row can use."""

import calendar
import re
from collections.abc import Collection

from ..base.errors import Argument, InputError
from .quantities import MAX_CODES

MONTHS = calendar.month_name[1:]
MONTH = rf"({'|'.join(MONTHS)}|{'|'.join(name[:3] for name in MONTHS)}|sept)\.?"
TIME = r"(-?\d+ days?,? \+?)?\d+:\d\d.*"  # of the day, or a duration
DAYS = (
    r"(19|20)\d\d[-/.](0?[1-9]|1[0-2])([-/.]\d\d?)?",  # 2024-01-31, 2024-01
    r"\d\d?[-/.]\d\d?[-/.](19|20)?\d\d",  # 31.01.2024, 1/31/24
    rf"(\d\d?\.?[- ]?)?{MONTH}[- ]?(\d\d?,? )?(19|20)?\d\d",  # 31-Jan-24, January 31, 2024
)
DATE = re.compile(rf"({'|'.join(DAYS)})([ T,]+{TIME})?|{TIME}", re.IGNORECASE)


def refuse_dates(name: str, levels: Collection[object]) -> None:
    """A few dates, such as the waves of a survey, may pass for categories."""
    dates = [level for level in levels if DATE.fullmatch(str(level).strip())] if len(levels) > MAX_CODES else []
    if len(dates) > max(MAX_CODES, 0.8 * len(levels)):
        raise InputError(
            f"Column {name!r} holds dates or times, such as {str(dates[0])!r}, and would make {len(levels):,} "
            "categories. Turn it into numbers, such as an age in days, drop it, or name it under ",
            Argument("categorical"),
            ".",
        )
