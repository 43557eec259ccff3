"""An audit's findings in plain words, for the summary and the report alike."""

from collections.abc import Iterator
from math import isnan
from typing import Any, NamedTuple

from ..base.errors import listing
from .contrasts import EXACT, NO_ROWS
from .groups import Record
from .joint import SCORE
from .rates import RATES
from .tables import RATES_OF
from .verdicts import DISPARITY, INCONCLUSIVE, WITHIN

MIN_SHOWN = 5  # rows; the rates of a smaller group would tell of its members

QUESTIONS = {
    "demographic_parity": "Does every group get the positive decision equally often?",
    "equal_opportunity": "Are true cases found equally often in every group?",
    "predictive_equality": "Are false positives equally common in every group?",
    "equalized_odds": "Are both kinds of error equally common in every group?",
    "predictive_parity": "Does a decision mean the same in every group?",
    "accuracy_parity": "Is the decision right equally often in every group?",
    "calibration": "Do outcomes come as often as the scores say, in every group?",
}


class Finding(NamedTuple):
    criterion: str
    verdict: str
    question: str
    text: str

    def __str__(self) -> str:
        return f"{spoken(self.criterion).capitalize()}: {self.text}"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def _rows(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def _series(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


class Narrator:
    def __init__(self, about: dict[str, Any], records: dict[str, list[Record]]) -> None:
        self.about, self.records = about, records
        self.sizes = {(group["column"], group["group"]): group["rows"] for group in records["groups"]}
        self.tolerance = f"{100 * about['tolerance']:g} points"
        self.level = f"{100 * (1 - about['alpha']):g}%"

    def may_show(self, record: Record) -> bool:
        """Whether the groups that a record tells of are large enough to hide their members."""
        groups = [record[role] for role in ("group", "reference") if role in record]
        sizes = [self.sizes.get((record["column"], group), MIN_SHOWN) for group in groups]
        return min(sizes, default=record.get("rows", 0)) >= MIN_SHOWN

    def headline(self) -> str:
        table = self.records["table"]
        shown, within, open_ = (sum(row["verdict"] == v for row in table) for v in (DISPARITY, WITHIN, INCONCLUSIVE))
        if within == len(table):
            return f"All {within} criteria are shown to hold to within {self.tolerance}."
        if shown:
            return f"A disparity is shown under {shown} of {len(table)} criteria."
        return f"No disparity is shown, but the rows cannot settle {open_} of {len(table)} criteria."

    def findings(self) -> list[Finding]:
        return [
            Finding(row["criterion"], row["verdict"], QUESTIONS[row["criterion"]], self._finding(row))
            for row in self.records["table"]
        ]

    def _finding(self, row: Record) -> str:
        calibration = row["criterion"] == "calibration"
        if row["verdict"] == WITHIN:
            subject = "The scores' error in every subgroup" if calibration else "Every gap from the reference group"
            return f"{subject} is shown to be under {self.tolerance}."
        if row["verdict"] == DISPARITY:
            return self._worst_subgroup() if calibration else self._clearest_gap(row["criterion"])
        if isnan(row["max_gap"]):
            return "No two groups have rows that this criterion could compare."
        text = f"Neither a disparity nor agreement to within {self.tolerance} is shown."
        if row["rows_needed"]:
            text += f" If the rates stayed as they are, about {row['rows_needed']:,} rows in all would settle it."
        return text

    def _clearest_gap(self, criterion: str) -> str:
        gaps = [gap for gap in self.records["gaps"] if gap["rate"] in RATES_OF[criterion] and self.may_show(gap)]
        shown = [gap for gap in gaps if gap["verdict"] == DISPARITY]
        if not shown:
            links = [link for link in self.records["dependence"] if link["rate"] in RATES_OF[criterion]]
            link = max(links, key=lambda each: each["max_correlation"])
            return (
                f"The {RATES[link['rate']].words} varies most with {link['column']} (correlation "
                f"{link['max_correlation']:.2f}), though no single gap is shown on its own."
            )
        gap = max(shown, key=lambda each: max(each["low"], -each["high"]))
        others = len(shown) - 1
        return (
            f"The {RATES[gap['rate']].words} is {gap['group_rate']:.1%} where {gap['column']} is {gap['group']}, "
            f"and {gap['reference_rate']:.1%} where it is {gap['reference']}: "
            f"a gap of {100 * gap['gap']:+.1f} points "
            f"({self.level} interval {100 * gap['low']:+.1f} to {100 * gap['high']:+.1f})."
        ) + (f" {others} other {'gap is' if others == 1 else 'gaps are'} shown too." if others else "")

    def _worst_subgroup(self) -> str:
        worst = next(filter(self.may_show, self.records["subgroups"]), None)
        if worst is None or worst["verdict"] != DISPARITY:
            return "The scores are off when the groups are taken together, though in no single subgroup on its own."
        return (
            f"The worst subgroup is {worst['subgroup']} ({_rows(worst['rows'])}): its scores are off by about "
            f"{100 * worst['error']:.1f} points. They average {worst['mean_score']:.1%}, and "
            f"{worst['base_rate']:.1%} of its outcomes are positive."
        )

    def notes(self) -> Iterator[str]:
        about, records = self.about, self.records
        if failed := [r for r in records["ratios"] if r["four_fifths"] == "fails" and self.may_show(r)]:
            ratio = max(failed, key=lambda each: max(each["low"], 1 / each["high"]))
            yield (
                f"The four-fifths rule fails where {ratio['column']} is {ratio['group']}: the favourable decision "
                f"({about['favourable']}) comes {ratio['ratio']:.2f} times as often as for {ratio['reference']} "
                f"({self.level} interval {ratio['low']:.2f} to {ratio['high']:.2f})."
            ) + (f" It fails for {len(failed)} groups in all." if failed[1:] else "")
        if about["base_rates_differ"]:
            yield (
                "The outcome's base rate differs between groups. So no two of demographic parity, equalized odds "
                "and predictive parity can hold together, unless the decisions are perfect or ignore the outcome. "
                "Choose the criterion that fits the harm."
            )
        thin = dict.fromkeys(
            (gap["column"], gap["group"]) for gap in records["gaps"] if gap["method"] in (EXACT, NO_ROWS)
        )
        if thin:
            named = [f"{column}={group} ({_rows(self.sizes[column, group])})" for column, group in thin]
            rest = [f"{len(named) - 8} more"] if len(named) > 8 else []
            yield (
                f"Some counts are too small for the χ² limit in the comparisons of {_series(named[:8] + rest)}. "
                "Those intervals are exact ones. A wide interval does not mean that a group is treated fairly."
            )
        if scored := [spoken(row["criterion"]) for row in records["table"] if row["method"] == SCORE]:
            yield (
                f"Under 5 rows are expected in some cell, so a score test stands in for empirical likelihood in "
                f"{'every criterion' if len(scored) == len(records['table']) else _series(scored)}."
            )
        if about["strata"]:
            yield f"Gaps and ratios compare only rows that agree in {listing(about['strata'])}."
        if about["scores"] == "ranks":
            yield "Calibration was not tested: the scores leave the range 0 to 1, so they are not probabilities."
