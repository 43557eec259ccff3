"""An audit's findings in plain words, for the summary and the report alike."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any, NamedTuple

from ..base.errors import listing
from ..fairness.rates import FEWEST_SHOWN, PROXY_ASSUMPTIONS
from .estimates import EXACT
from .four_fifths import FAILS, PASSES, UNDECIDED
from .groupings import LEAST_CELL
from .joint import SCORE_TEST
from .measures import MEASURES, MIX_DECISIONS, SHARES
from .records import Record
from .verdicts import COIN, DISPARITY, INCONCLUSIVE, WITHIN

MOST_NAMED = 8  # of things that are no finding; every finding is named
QUESTIONS = {
    "demographic_parity": "Does every group get the positive decision equally often?",
    "equal_opportunity": "Are true cases found equally often in every group?",
    "predictive_equality": "Are false positives equally common in every group?",
    "equalized_odds": "Are both kinds of error equally common in every group?",
    "predictive_parity": "Does a decision mean the same in every group?",
    "accuracy_parity": "Is the decision right equally often in every group?",
    "calibration": "Do outcomes come as often as the scores say, in every group?",
}
SCORE_QUESTIONS = QUESTIONS | {
    "demographic_parity": "Does every group get the same score on average?",
    "error_parity": "Are the predictions too high, or too low, by as much in every group?",
}
RULE_VERBS = {FAILS: "fails", PASSES: "passes", INCONCLUSIVE: "is not settled"}


class Finding(NamedTuple):
    criterion: str
    verdict: str
    question: str
    text: str
    details: list[str]  # every further thing that is shown, and was not named under an earlier criterion

    def __str__(self) -> str:
        return f"{spoken(self.criterion).capitalize()}: {self.text}"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def _rows(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def _series(words: Sequence[str], most: int | None = None) -> str:
    if most and len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _clearest_first(gaps: list[Record]) -> list[Record]:
    """Those that show a disparity, each pair of groups once."""
    shown: dict[object, Record] = {}
    for gap in gaps:
        if gap.get("verdict") == DISPARITY:
            pair = frozenset([gap["group"], gap["reference"]])
            shown.setdefault((gap["rate"], gap["column"], gap.get("stratum"), pair), gap)
    return sorted(shown.values(), key=lambda each: -max(each["low"], -each["high"]))


def _alike(records: list[Record], key: str) -> list[list[Record]]:
    """Those that share a column and `key`, in their order."""
    found: dict[object, list[Record]] = {}
    for record in records:
        found.setdefault((record[key], record["column"]), []).append(record)
    return list(found.values())


class Narrator:
    def __init__(self, about: dict[str, Any], records: dict[str, list[Record]]) -> None:
        self.about, self.records = about, records
        self.sizes = {(group["column"], group["group"]): group["rows"] for group in records["groups"]}
        self.points = f"{100 * about['tolerance']:g} points"
        self.of_decisions = about["audited"] == "decisions"
        self.tolerance = self.points if self.of_decisions else f"{about['tolerance'] / COIN:g} standard deviations"
        self.level = f"{100 * (1 - about['alpha']):g}%"

    def headline(self) -> str:
        table, rule = self.records["table"], self.about["four_fifths"]
        shown, within, open_ = (sum(row["verdict"] == v for row in table) for v in (DISPARITY, WITHIN, INCONCLUSIVE))
        only = spoken(table[0]["criterion"]) if len(table) == 1 else None
        if within == len(table):
            subject = f"{only.capitalize()} is" if only else f"All {within} criteria are"
            criteria = f"{subject} shown to hold to within {self.tolerance}."
        elif shown:
            criteria = f"A disparity is shown under {only or f'{shown} of {len(table)} criteria'}."
        else:
            criteria = (
                f"No disparity is shown, but the rows cannot settle {only or f'{open_} of {len(table)} criteria'}."
            )
        if rule == UNDECIDED:
            return f"The four-fifths rule is undecided until the favourable decision is given. {criteria}"
        return f"The four-fifths rule {RULE_VERBS[rule]}. {criteria}" if rule else criteria

    def findings(self) -> list[Finding]:
        questions, found = QUESTIONS if self.of_decisions else SCORE_QUESTIONS, []
        said: set[str] = set()
        for row in self.records["table"]:
            text, *details = self._calibration(row) if row["criterion"] == "calibration" else self._parity(row)
            details = [each for each in details if each not in said]  # equalized odds repeats the two before it
            said |= {text, *details}
            if 0 < row["rows"] < self.about["rows"] and self.about["outcomes"] != self.about["rows"]:
                text += f" It uses {_rows(row['rows'])}."
            found.append(Finding(row["criterion"], row["verdict"], questions[row["criterion"]], text, details))
        return found

    def notes(self) -> Iterator[str]:
        about, records = self.about, self.records
        if about["four_fifths"] == UNDECIDED:
            positive, negative = (RULE_VERBS[each] for each in about["four_fifths_by_decision"])
            yield (
                f"If {about['classes'][1]} is the favourable decision, the four-fifths rule {positive}. If "
                f"{about['classes'][0]} is, it {negative}. Neither sets a verdict until `favourable` says which it is."
            )
        if about["proxy"]:
            yield " ".join(
                ["Groups are known only as probabilities.", *PROXY_ASSUMPTIONS.values(), "Verdicts use the first."]
            )
        if known := about["outcomes_known"]:
            yield (
                f"Outcomes are known for {known[1]:.0%} of the rows decided {about['classes'][1]}, and {known[0]:.0%} "
                f"of those decided {about['classes'][0]}. That distorts the rates of errors, so no criterion "
                "passes on them."
            )
        if unknown := [group for group in records["groups"] if not group["known"]]:
            yield f"A group that is not known is shown, but takes no part in any comparison: {self._named(unknown)}."
        compared = [group for group in records["groups"] if group["known"]]
        if tiny := [group for group in compared if group["rows"] < FEWEST_SHOWN]:
            yield f"A verdict may rest on a group so small that its figures are withheld: {self._named(tiny)}."
        if blind := [g for g in compared if g["rows"] >= FEWEST_SHOWN and isnan(g.get("base_rate", 0))]:
            yield f"Criteria that need outcomes cannot be settled for a group with hardly any: {self._named(blind)}."
        if about["base_rates_differ"]:
            yield (
                "The outcome's base rate differs between groups. So no two of demographic parity, equalized odds "
                "and predictive parity can hold together, unless the decisions are perfect or ignore the outcome. "
                "Choose the criterion that fits the harm."
            )
        thin = {(gap["column"], gap["group"]) for gap in records["gaps"] if gap["method"] == EXACT}
        if few := [g for g in compared if (g["column"], g["group"]) in thin and g not in tiny]:
            yield (
                f"Some counts are too small for the chi-squared limit in the comparisons of {self._named(few)}. "
                "Those intervals are exact ones. A wide interval does not mean that a group is treated fairly."
            )
        if scored := [spoken(row["criterion"]) for row in records["table"] if row["method"] == SCORE_TEST]:
            yield (
                "Some cell has few rows, or there are many groups, so a score test stands in for empirical likelihood "
                f"in {'every criterion' if len(scored) == len(records['table']) else _series(scored)}."
            )
        if about["strata"]:
            yield f"Gaps and ratios compare only rows that agree in {listing(about['strata'])}."
        if about["cells_left_out"]:
            yield (
                f"{about['cells_left_out']:,} intersections or cells of strata could not be compared on their own: "
                f"that takes {LEAST_CELL} rows, and as many in another."
            )
        if about["outcomes"] and about["classes"] and about["scores"] == "ranks":
            yield "Calibration was not tested: the scores leave the range 0 to 1, so they are not probabilities."
        elif about["outcomes"] and about["classes"] and about["scores"] and about["proxy"]:
            yield "Calibration was not tested: it needs each row's own group."
        if not self.of_decisions:
            yield "Equal means do not make equal decisions. If the scores are cut, audit them at that `cutoff`."

    def unsettled(self, measures: Sequence[str]) -> list[str]:
        """The intersections, tails and cells of strata in which one of these measures is not settled."""
        cells = [cell for cell in self.records["cells"] if cell["verdict"] == INCONCLUSIVE and cell["rate"] in measures]
        return list(dict.fromkeys(f"{cell['column']}={cell['group']}{self._within(cell, ' in ')}" for cell in cells))

    def _named(self, groups: list[Record]) -> str:
        return _series([f"{each['column']}={each['group']} ({_rows(each['rows'])})" for each in groups], MOST_NAMED)

    def _within(self, gap: Record, before: str) -> str:
        return f"{before}{gap['stratum']}" if gap.get("stratum") else ""

    def _parity(self, row: Record) -> list[str]:
        measures = self.about["criteria"][row["criterion"]]
        own = {
            name: [each for each in self.records[name] if each["rate"] in measures]
            for name in ("gaps", "means", "pairs", "cells")
        }
        if row["verdict"] == DISPARITY:
            return self._disparity(row["criterion"], measures, own)
        if not row["rows"] and self.about["outcomes_known"]:
            return ["It cannot be measured, since no outcome is known after one of the two decisions."]
        pairs = [pair for pair in own["pairs"] if not isnan(pair["gap"])]
        if not pairs:
            return ["No two groups have rows that this criterion could compare."]
        widest = [f"The widest gap: {self._gap(max(pairs, key=lambda each: abs(each['gap'])))}"]
        if row["verdict"] == INCONCLUSIVE:
            distorted = self.about["outcomes_known"] and set(measures) & set(MIX_DECISIONS)
            return [
                "No disparity is shown, and the outcomes that are known cannot show agreement."
                if distorted
                else self._open(row, self.tolerance),
                *widest,
            ]
        subject = _series([MEASURES[name].words for name in measures])
        unsettled = self.unsettled(measures)
        return [
            f"Every two groups of a column are shown to be within {self.tolerance} in the {subject}.",
            *widest,
            *([f"The rows cannot settle {_series(unsettled, MOST_NAMED)}."] if unsettled else []),
        ]

    def _open(self, row: Record, tolerance: str) -> str:
        text = f"Neither a disparity nor agreement to within {tolerance} is shown."
        if row["rows_needed"]:
            text += f" If the rates stayed as they are, about {row['rows_needed']:,} rows in all would settle it."
        return text

    def _disparity(self, criterion: str, measures: list[str], own: dict[str, list[Record]]) -> list[str]:
        from_reference = _clearest_first(own["gaps"] + own["means"])
        every = _clearest_first(own["gaps"] + own["means"] + own["pairs"])
        gaps = self._listed(from_reference)
        gaps += [f"{'Furthest apart: ' * bool(gaps)}{self._gap(gap)}" for gap in every if gap not in from_reference]
        gaps += self._listed(_clearest_first(own["cells"]))
        if criterion == "demographic_parity" and self.about["four_fifths"] == FAILS:
            failed = [each for each in self.records["ratios"] if each["four_fifths"] == FAILS]
            gaps[1:1] = map(self._ratios, _alike(sorted(failed, key=lambda each: each["high"]), "decision"))
        if gaps:
            return gaps
        links = [link for link in self.records["dependence"] if link["rate"] in measures]
        link = max(links, key=lambda each: each["max_correlation"])
        return [
            f"The {MEASURES[link['rate']].words} varies most with {link['column']} (correlation "
            f"{link['max_correlation']:.2f}), though no single gap is shown on its own."
        ]

    def _listed(self, gaps: list[Record]) -> list[str]:
        """For each rate and column, the clearest gap in full and every other in brief."""
        texts = []
        for first, *others in _alike(gaps, "rate"):
            scale, unit, pattern = (100, " points", "+.1f") if first["rate"] in SHARES else (1, "", "+.3g")
            brief = [
                f"{gap['group']}{self._within(gap, ' in ')} ({scale * gap['gap']:{pattern}}{unit}"
                + (")" if gap["reference"] == first["reference"] else f" from {gap['reference']})")
                for gap in others
            ]
            texts.append(self._gap(first) + (f" A gap is also shown for {_series(brief)}." if brief else ""))
        return texts

    def _gap(self, gap: Record) -> str:
        scale, unit, pattern, level = (
            (100, " points", "+.1f", ".1%") if gap["rate"] in SHARES else (1, "", "+.3g", ".4g")
        )
        size, low, high = (format(scale * gap[name], pattern) for name in ("gap", "low", "high"))
        text = (
            f"The {MEASURES[gap['rate']].words}{self._within(gap, ' within ')} is {gap['group_rate']:{level}} where "
            f"{gap['column']} is {gap['group']}, and {gap['reference_rate']:{level}} where it is {gap['reference']}: "
            f"a gap of {size}{unit} ({self.level} interval {low} to {high})"
        )
        return text + (f", or {gap['smd']:+.2f} standard deviations." if "smd" in gap else ".")

    def _ratios(self, failed: list[Record]) -> str:
        ratio, *others = failed
        weighted = f"; the weighted estimate is {ratio['weighted_ratio']:.2f}" if "weighted_ratio" in ratio else ""
        brief = [f"{each['group']} ({each['ratio']:.2f})" for each in others]
        return (
            f"The four-fifths rule fails where {ratio['column']} is {ratio['group']}: the decision "
            f"{ratio['decision']} comes {ratio['ratio']:.2f} times as often as for {ratio['reference']} "
            f"({self.level} interval {ratio['low']:.2f} to {ratio['high']:.2f}{weighted})."
        ) + (f" It also fails for {_series(brief)}." if brief else "")

    def _calibration(self, row: Record) -> list[str]:
        if row["verdict"] == WITHIN:
            return [f"The scores' error in every subgroup is shown to be under {self.points}."]
        if row["verdict"] == INCONCLUSIVE:
            return [self._open(row, self.points)]
        return [
            f"In the subgroup {each['subgroup']} ({_rows(each['rows'])}) the scores are off by about "
            f"{100 * each['error']:.1f} points. They average {each['mean_score']:.1%}, and "
            f"{each['base_rate']:.1%} of its outcomes are positive."
            for each in self.records["subgroups"]
            if each["verdict"] == DISPARITY
        ] or ["The scores are off when the groups are taken together, though in no single subgroup on its own."]
