"""What `audit` returns."""

import os
import textwrap
from functools import cached_property
from html import escape
from math import isfinite
from typing import Any

import pandas as pd

from ..base.atomic import replacing
from ..base.errors import InputError, choose
from ..el import Posterior
from .examination import Examination
from .findings import Narrator
from .groups import Record
from .rates import RATES
from .verdicts import DISPARITY

WIDTH = 100


class Audit:
    """The findings of an audit. `about` says how the data was read, and with which settings."""

    def __init__(self, about: dict[str, Any], records: dict[str, list[Record]], examination: Examination) -> None:
        self.about, self.records = about, records
        self._examination = examination

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each criterion: its joint test and its verdict."""
        return pd.DataFrame(self.records["table"]).set_index("criterion").astype({"rows_needed": float})

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's size, rates and AUC. A continuous column is shown in thirds."""
        return pd.DataFrame(self.records["groups"])

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each rate of each group minus that of the reference group, with an interval and a verdict."""
        return pd.DataFrame(self.records["gaps"])

    @cached_property
    def ratios(self) -> pd.DataFrame:
        """Each group's rate of favourable decisions over the reference group's, and the four-fifths rule."""
        return pd.DataFrame(self.records["ratios"])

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

    def posterior(self, rate: str, group: Any, column: str | None = None) -> Posterior:
        """The Bayesian posterior of the gap in `rate` between `group` and its reference group."""
        choose("rate", rate, RATES)
        found, number = self._examination.study.find(group, column)
        if number == self._examination.settings.references[found.name]:
            raise InputError(f"{group!r} is the reference group of {found.name!r}. Name a group to compare with it.")
        return self._examination.contrast(rate, found.name, number).posterior()

    def summary(self) -> str:
        narrator = Narrator(self.about, self.records)
        lines = [
            f"Audit of {self.about['rows']:,} rows ({'; '.join(self.about['sensitive'])})",
            narrator.headline(),
            "",
        ]
        lines.append(f"{'criterion':<21}{'statistic':>10}{'df':>5}{'p-value':>10}{'max gap':>9}  verdict")
        lines += [
            "{criterion:<21}{statistic:>10.2f}{df:>5}{p_value:>10.2g}{max_gap:>9.3f}  {verdict}".format(**row)
            for row in self.records["table"]
        ]
        for paragraphs in (map(str, narrator.findings()), narrator.notes()):
            lines += [""] + [textwrap.fill(text, WIDTH, subsequent_indent="  ") for text in paragraphs]
        return "\n".join(lines).rstrip()

    def to_dict(self) -> dict[str, Any]:
        """Everything, as strict JSON: None stands for a number that is undefined or infinite."""
        narrator = Narrator(self.about, self.records)
        words = {
            "headline": narrator.headline(),
            "findings": [finding._asdict() for finding in narrator.findings()],
            "notes": list(narrator.notes()),
        }
        return _strict({"has_disparity": self.has_disparity, **words, "about": self.about, **self.records})

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one file that needs no network."""
        from ..report import audit_page

        with replacing(path) as scratch:
            scratch.write_text(audit_page(self), encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        narrator = Narrator(self.about, self.records)
        listed = "".join(f"<li>{escape(str(text))}</li>" for text in [*narrator.findings(), *narrator.notes()])
        table = self.table.to_html(float_format="{:.4g}".format, na_rep="")
        return f"<p><b>{escape(narrator.headline())}</b></p>{table}<ul>{listed}</ul>"


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_strict(each) for each in value]
    if isinstance(value, float):
        return float(value) if isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
