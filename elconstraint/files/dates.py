"""Dates and times, which as categories would give each day a coefficient that no later row can use."""

import calendar
from collections.abc import Collection
from typing import Any

import pandas as pd

from ..data.table import MAX_CODES
from ..errors import InputError
from .spellings import count_levels

MONTHS = calendar.month_name[1:]
MONTH = rf"({'|'.join(MONTHS)}|{'|'.join(name[:3] for name in MONTHS)}|sept)\.?"
TIME = r"\d\d?:\d\d.*"
DAYS = (
    r"(19|20)\d\d[-/.](0?[1-9]|1[0-2])([-/.]\d\d?)?",  # 2024-01-31, 2024-01
    r"\d\d?[-/.]\d\d?[-/.](19|20)?\d\d",  # 31.01.2024, 1/31/24
    rf"(\d\d?\.?[- ]?)?{MONTH}[- ]?(\d\d?,? )?(19|20)?\d\d",  # 31-Jan-24, January 31, 2024
)
DATE = rf"({'|'.join(DAYS)})([ T,]+{TIME})?|{TIME}"


def refuse_dates(table: Any, but: Collection[str]) -> None:
    """A few dates, such as the waves of a survey, may pass for categories."""
    for name, counts in count_levels(table, but).items():
        levels = pd.Index([str(level).strip() for level in counts.index], dtype=str)
        dates = levels[levels.str.fullmatch(DATE, case=False)]
        if len(dates) > max(MAX_CODES, 0.8 * len(levels)):
            raise InputError(
                f"Column {name!r} holds dates or times, such as {dates[0]!r}, and would make {len(levels):,} "
                "categories. Turn it into numbers, such as an age in days, leave it out with --drop, or name "
                "it under --categorical."
            )
