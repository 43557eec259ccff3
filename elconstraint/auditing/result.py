"""What `audit` returns."""

import os
from collections.abc import Hashable
from html import escape
from typing import Any

import pandas as pd

from ..base.atomic import replacing
from ..base.errors import InputError, choose
from ..base.forks import cached_property
from ..base.strict_json import plain
from ..base.text import paragraphs, table_lines
from ..el import Posterior
from ..fairness.rates import FEWEST_SHOWN
from .examination import Examination
from .findings import Narrator
from .measures import SHARES
from .records import Record
from .scores import implied_cutoff
from .verdicts import DISPARITY


class Audit:
    """The findings of an audit. `elconstraint.audit` makes it.

    Its tables hold every group. `summary`, `to_dict` and `to_html`, which are for passing on, leave out each figure
    that rests on under 5 rows.

    Parameters
    ----------
    about : dict
        How the data was read, and with which settings. It is kept as an attribute.
    records : dict
        The rows of each table.
    groups_shown : list of dict
        Those of `groups`, with the figures of too few rows withheld.
    examination : Examination
        The rows and their measurements, for `posterior`.
    decisions_given : bool
        Whether a model made the decisions, or the audit did by cutting the scores.
    cutoff : float or None
        The cut-off, if it was given.

    Examples
    --------
    >>> import elconstraint as elc
    >>> loans = elc.german_credit()
    >>> found = elc.audit(loans["credit"] == "good", loans["duration_months"] < 24, sensitive_features=loans["sex"])
    >>> found.table["verdict"]["demographic_parity"], found.has_disparity
    ('inconclusive', False)
    """

    def __init__(
        self,
        about: dict[str, Any],
        records: dict[str, list[Record]],
        groups_shown: list[Record],
        examination: Examination,
        cutoff: float | None,
        decisions_given: bool = False,
    ) -> None:
        self.about, self.records = about, records
        self._groups_shown, self._examination, self._cutoff = groups_shown, examination, cutoff
        self._decisions_given = decisions_given

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each criterion: its joint test, its verdict and the rows that it used."""
        return pd.DataFrame(self.records["table"]).set_index("criterion").astype({"rows_needed": float})

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's size, rates, mean score and AUC. A continuous column is shown in thirds."""
        return pd.DataFrame(self.records["groups"])

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each rate of each group minus that of the reference group, with an interval and a verdict."""
        return pd.DataFrame(self.records["gaps"])

    @cached_property
    def means(self) -> pd.DataFrame:
        """The same for mean scores, also as standardised mean differences. Empty without scores."""
        names = {"rate": "mean", "group_rate": "group_mean", "reference_rate": "reference_mean"}
        return pd.DataFrame(self.records["means"]).rename(columns=names)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For each rate and column, the two groups that are furthest apart."""
        return pd.DataFrame(self.records["pairs"])

    @cached_property
    def ratios(self) -> pd.DataFrame:
        """Each group's rate of favourable decisions over the most selected group's, and the four-fifths rule."""
        return pd.DataFrame(self.records["ratios"])

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Gaps among intersections, in the tails of a continuous column, and within each stratum."""
        return pd.DataFrame(self.records["cells"])

    @cached_property
    def cutoffs(self) -> pd.DataFrame:
        """Each group's ratio to the most selected one, had the scores been cut elsewhere. Empty without scores."""
        return pd.DataFrame(self.records["cutoffs"])

    @cached_property
    def dependence(self) -> pd.DataFrame:
        """The maximal (Rényi) correlation of each rate's quantity with each sensitive column."""
        return pd.DataFrame(self.records["dependence"])

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """Calibration in each group and intersection, worst first. Empty without probabilities."""
        return pd.DataFrame(self.records["subgroups"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The points of each group's calibration curve. Empty without probabilities."""
        return pd.DataFrame(self.records["curves"])

    @property
    def has_disparity(self) -> bool:
        """Whether a disparity was shown under any criterion. False does not mean shown to be fair."""
        return any(row["verdict"] == DISPARITY for row in self.records["table"])

    def posterior(self, rate: str, group: Hashable, column: str | None = None) -> Posterior:
        """Give the Bayesian posterior of the gap between a group and its reference group.

        Parameters
        ----------
        rate : str
            Such as "selection_rate" or "false_positive_rate".
        group : str or number
            The group.
        column : str, optional
            Its column, if several have a group of that name.
        """
        exam = self._examination
        grouping, number = exam.data.find(group, column)
        rates = {name: each for name, each in exam.estimates(grouping).items() if name in SHARES}
        estimates = choose("rate in this audit named", rate, rates)
        if number == exam.reference(grouping):
            raise InputError(f"{group!r} is the reference group of {grouping.name!r}. Name a group to compare with it.")
        return estimates.posterior(number, exam.reference(grouping))

    def summary(self) -> str:
        """Give the verdicts and findings as text."""
        narrator = self._narrator
        cells = [["criterion", "verdict", "rows", "statistic", "df", "p-value", "max gap"]]
        cells += [
            "{criterion} {verdict} {rows:,.0f} {statistic:.2f} {df} {p_value:.2g} {max_gap:.3f}".format(**row)
            .replace("nan", "-")
            .split()
            for row in self.records["table"]
        ]
        lines = [f"Audit of {self.about['rows']:,} rows ({'; '.join(self.about['sensitive'])})"]
        lines += [*paragraphs([narrator.headline()]), "", *table_lines(cells, left=2), ""]
        for finding in narrator.findings():
            lines += paragraphs([str(finding)]) + paragraphs(finding.details, "  - ")
        return "\n".join([*lines, "", *paragraphs(narrator.notes(), "* ")]).rstrip()

    def to_dict(self) -> dict[str, Any]:
        """Give everything as strict JSON. None stands for a number that is undefined, infinite or withheld."""
        narrator = self._narrator
        words = {
            "headline": narrator.headline(),
            "findings": [finding._asdict() for finding in narrator.findings()],
            "notes": list(narrator.notes()),
        }
        return plain({"has_disparity": self.has_disparity, **words, "about": self.about, **narrator.records})

    def to_html(self, path: str | os.PathLike[str], *, model: str | None = None, data: str | None = None) -> None:
        """Write the report: one file that needs no network.

        Parameters
        ----------
        path : str or path
            The file.
        model : str, optional
            What made the decisions, as the report should name it.
        data : str, optional
            Where the rows come from, likewise.
        """
        from ..report import audit_page

        with replacing(path) as scratch:
            scratch.write_text(audit_page(self, model=model, data=data), encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        narrator = self._narrator
        texts = [*(" ".join([str(each), *each.details]) for each in narrator.findings()), *narrator.notes()]
        listed = "".join(f"<li>{escape(text)}</li>" for text in texts)
        table = self.table.to_html(float_format="{:.4g}".format, na_rep="")
        return f"<p><b>{escape(narrator.headline())}</b></p>{table}<ul>{listed}</ul>"

    @cached_property
    def _narrator(self) -> Narrator:
        """It is given only what may be passed on."""

        def may_show(record: Record) -> bool:
            return all(record[count] >= FEWEST_SHOWN for count in ("rows", "fewest_rows") if count in record)

        shown = {name: list(filter(may_show, records)) for name, records in self.records.items()}
        return Narrator(self.about, shown | {"table": self.records["table"], "groups": self._groups_shown})

    def _cutoff_in_words(self) -> str:
        data = self._examination.data
        if not data.has_decisions:
            return "none: scores were audited, and no decisions"
        if self._cutoff is not None:
            ties = "a higher score" if self._decisions_given else "this score or a higher one"
            return f"{self._cutoff:g}; {ties} gets the decision {self.about['positive']}"
        if not data.has_scores:
            return "not stated: only the decisions were given"
        highest, lowest = implied_cutoff(data)
        if not -float("inf") < highest < lowest < float("inf"):
            return "not stated, and no single cut-off of the scores gives these decisions"
        return f"about {(highest + lowest) / 2:.3g}, as read from the decisions and scores"
