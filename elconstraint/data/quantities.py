"""Numbers that are written as text: `1,234.5`, `8.9%`, `$1,200`, `36 months`.

All work is done once for each distinct value of a column.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.blocks import Array
from ..base.errors import Argument
from .missing import MISSING_WORDS

MAX_CODES = 12  # with more distinct numbers than this, a column is a quantity like age and not a code
STRAY = 0.01  # words in a smaller share of the rows, among numbers, are mistakes
MOSTLY = 0.8  # and so are the words of a column where more than this share of many distinct values are numbers

OTHER_CURRENCY = re.compile(r"[$€₺₽₴]|^(EUR|euros?|kr\.?|zł|Kč|Ft)$")  # where 1.200 may well be twelve hundred
SPACES = " \u00a0\u202f"
THOUSANDS = {".": f"[,'’{SPACES}]", ",": f"[.'’{SPACES}]"}  # for each decimal mark
POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP", "¥", "₹")  # written with a decimal point, so $1,200 is not in doubt
AMOUNT = (
    rf"^(?P<open>\(?)(?P<sign>[-+−]?)(?P<before>(?:[A-Z]{{0,2}}\p{{Sc}}|(?:USD|EUR|GBP|CHF) )?)[{SPACES}]*"
    rf"(?P<number>[-+−]?[.,]?\d(?:[\d.,'’{SPACES}]*\d)?[.,]?(?:[eE][-+]?\d+)?)[{SPACES}]*"
    r"(?P<after>(?:[%‰\p{Sc}]|[°/]?\pL[\pL²³/.]*\d?(?: \pL+\.?)?)?)(?P<close>\)?)$"
)
STARTS_AS_NUMBER = re.compile(r"\W*([A-Z]{1,2}\$|[A-Z]{3} )?\W*(\d(?!\d*_)|[iI]nf(inity)?$)")
CODE = re.compile(r"\d+[A-Z]+\d?")  # such as seat 12B
AS_CODES = ("name the column under ", Argument("categorical"), " if it holds codes.")


class Notation(NamedTuple):
    """How a column writes its numbers. It is found in training, and new rows are held to it."""

    unit: str = ""
    decimal: str = ""  # the decimal mark, where the column showed one


class Amounts:
    """A column's distinct values, each taken apart into a unit and a number under either decimal mark."""

    def __init__(self, levels: Sequence[Any] | pa.Array) -> None:
        if not isinstance(levels, pa.Array):
            levels = pa.array([str(int(each) if isinstance(each, bool) else each) for each in levels], pa.string())
        text = pc.utf8_trim_whitespace(levels)
        self.present = ~_numpy(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS)))
        self.unit_codes, self.units = np.zeros(len(text), dtype=int), [""]
        text, self._text = pc.if_else(self.present, text, None), text
        self.nearly_numbers = np.zeros(len(text), dtype=bool)  # (120) and 120-, which may be negative
        try:
            self._read_plain(text)
        except pa.ArrowInvalid:
            self._take_apart(text)
        self.words = self.present & np.isnan(self.readings["."]) & np.isnan(self.readings[","])
        self.numbers = self.present & ~self.words

    def _read_plain(self, text: pa.Array) -> None:
        """Plain numbers, as most are, need not be taken apart. Only a point can mean something else."""
        point = _numpy(text.cast(pa.float64()))
        place = _numpy(pc.find_substring(self._text, "."))
        comma = np.where(place < 0, point, np.nan)
        ends_in_three = (place >= 0) & (place == _numpy(pc.binary_length(self._text)) - 4)
        comma[ends_in_three] = _parse(text.filter(ends_in_three), ",")
        self.readings = {".": point, ",": comma}

    def _take_apart(self, text: pa.Array) -> None:
        opened, sign, before, number, after, closed = pc.extract_regex(text, AMOUNT).flatten()
        units = pc.binary_join_element_wise(before.cast(pa.string()), after.cast(pa.string()), "")
        units = pc.utf8_trim_whitespace(units).fill_null("").dictionary_encode()
        self.unit_codes, self.units = _numpy(units.indices), units.dictionary.to_pylist()
        signs = np.where(_is(sign, "-") | _is(sign, "−"), -1.0, 1.0)
        # An accountant's ($120) is negative. Without the currency, (120) may as well be a note or a code.
        owed = _is(opened, "(") & _is(closed, ")") & _is(sign, "") & ~_is(before, "")
        self.nearly_numbers = _numpy(pc.match_substring_regex(self._text, r"^(\(\W?\d[\d., ]*\W?\)|\d[\d., ]*-)$"))
        signs = np.where(owed, -1.0, np.where(_is(opened, "") & _is(closed, ""), signs, np.nan))
        self.readings = {mark: signs * _parse(number, mark) for mark in THOUSANDS}

    def shown_mark(self) -> str:
        """The decimal mark that most values cannot be read without, if there is one."""
        point, comma = (~np.isnan(self.readings[mark]) for mark in ".,")
        lead = np.count_nonzero(point & ~comma) - np.count_nonzero(comma & ~point)
        return "." if lead > 0 else "," if lead < 0 else ""

    def in_doubt(self) -> Array:
        """The values, such as 1,234, that are different numbers under the two marks."""
        point, comma = self.readings["."], self.readings[","]
        return ~np.isnan(point) & ~np.isnan(comma) & (point != comma)

    def unsettled(self, unit: str) -> Array:
        """Those in doubt even where a decimal point is to be expected: 1,234 and 1.234 €, but not $1,234."""
        if unit.partition("/")[0] in POINT_CURRENCIES:
            return np.zeros(len(self.present), dtype=bool)
        return self.in_doubt() & (self.holding(",") | bool(OTHER_CURRENCY.search(unit)))

    def holding(self, characters: str) -> Array:
        """The values with any of these characters."""
        return np.any([_numpy(pc.match_substring(self._text, each)) for each in characters], axis=0)

    def usual_unit(self) -> str:
        """The unit of most values, in its longest spelling. A bare 0 has any unit."""
        counts = np.bincount(self.unit_codes[self._telling()], minlength=len(self.units))
        found = {unit: count for unit, count in zip(self.units, counts.tolist(), strict=True) if count}
        totals: Counter[str] = Counter()
        for unit, count in found.items():
            totals[_unit_key(unit)] += count
        return max(found, key=lambda unit: (totals[_unit_key(unit)], len(unit), unit), default="")

    def in_other_unit(self, *units: str) -> Array:
        keys = set(map(_unit_key, units))
        return self._telling() & np.array([_unit_key(unit) not in keys for unit in self.units], bool)[self.unit_codes]

    def _telling(self) -> Array:
        bare = np.array([not unit for unit in self.units], bool)[self.unit_codes]
        return self.numbers & ~(bare & (self.readings["."] == 0))


def are_words(levels: Iterable[Any]) -> bool:
    """Whether most of the first values do not even start as numbers, which settles most columns at a glance."""
    first = [text for level in islice(levels, 200) if (text := str(level).strip()).casefold() not in MISSING_WORDS]
    return 2 * sum(bool(STARTS_AS_NUMBER.match(text)) for text in first) < len(first)


def find_notation(tally: Mapping[Any, float]) -> Notation | None:
    """How a column of text writes a quantity, or None if it holds categories.

    A quantity with stray words or mixed units counts as one, so that reading it names them.
    """
    levels = [level for level in tally if level is not None]
    if are_words(levels) or not any(isinstance(level, str) for level in levels):
        return None
    amounts = Amounts(levels)
    if not amounts.numbers.any():
        return None
    unit = amounts.usual_unit()
    rows = np.array([tally[level] for level in levels])
    odd = amounts.words | amounts.in_other_unit(unit)
    many = amounts.present.sum() > MAX_CODES
    if not odd.any():
        # Whole numbers that were made text on purpose are codes. A word for "missing" explains why they are text.
        mixed = any(not isinstance(level, str | bool) for level in levels)  # some cells were typed as text by mistake
        found = bool(unit) or (mixed and many) or not amounts.present.all() or (many and amounts.holding(".,").any())
    elif not unit and rows[odd].sum() <= max(1, STRAY * sum(tally.values())) < rows[amounts.numbers].sum():
        found = True
    else:
        mostly = (amounts.numbers | amounts.nearly_numbers).sum() > MOSTLY * amounts.present.sum()
        found = many and mostly and not _are_codes(levels, amounts)
    return Notation(unit, amounts.shown_mark()) if found else None


def advice_on_words(levels: Sequence[Any], words: Array) -> tuple[str | Argument, ...]:
    found = [str(levels[at]).strip() for at in np.flatnonzero(words)[:5]]
    return "If that means a missing value, say so with ", Argument("missing", found), ". Or correct it, or ", *AS_CODES


def _are_codes(levels: Sequence[Any], amounts: Amounts) -> bool:
    """Such as seat 12B, or `23 Construction` beside `61 Education`, where each number has a word of its own."""
    lettered = np.flatnonzero(amounts.in_other_unit("", "K", "M")).tolist()
    own_words = len(set(map(_unit_key, amounts.units))) > len(levels) / 2
    return own_words or (bool(lettered) and all(CODE.fullmatch(str(levels[at]).strip()) for at in lettered))


def _unit_key(unit: str) -> str:
    """`1 year` and `2 Years` have one unit. Short units count as written: `m`, `M` and `ms` differ."""
    return unit if len(unit) < 2 else re.sub(r"(?<=\w\w)s$", "", unit.casefold().rstrip("."))


def _parse(text: pa.Array, mark: str) -> Array:
    """NaN for each value that is no number under this decimal mark."""
    lakhs = r"|[1-9]\d?(,\d\d)+,\d\d\d" if mark == "." else ""
    whole = rf"(\d+|[1-9]\d?\d?({THOUSANDS[mark]}\d\d\d)+{lakhs})"
    fits = pc.match_substring_regex(text, rf"^[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$")
    plain = pc.replace_substring_regex(pc.if_else(fits, text, None), THOUSANDS[mark], "")
    return _numpy(pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-").cast(pa.float64()))


def _is(text: pa.Array, value: str) -> Array:
    return _numpy(pc.equal(text, value).fill_null(False))


def _numpy(values: pa.Array) -> Array:
    return values.to_numpy(zero_copy_only=False)
