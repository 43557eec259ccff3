"""The models to compare, and what each is called."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, fields
from typing import Any

import numpy as np

from ..base.errors import InputError, Place
from ..constraints import Constraint
from ..penalties import Penalty

SCOPE = ("criterion", "columns", "intersect", "spline")  # what the paths share, and a method's name need not repeat
UNCONSTRAINED, INCUMBENT = "unconstrained", "incumbent"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One row of the table."""

    method: str
    score: str  # whose covariance the table reports
    level: float = np.nan
    level_name: str = ""  # the argument that `level` is
    constraints: tuple[Constraint, ...] = ()
    penalties: tuple[Penalty, ...] = ()

    @property
    def label(self) -> str:
        return self.method if np.isnan(self.level) else f"{self.method} {self.level:.4g}"

    def __str__(self) -> str:
        return " + ".join(map(repr, [*self.constraints, *self.penalties])) or "none"


@dataclass(frozen=True)
class Naming:
    """Turns the user's constraints and penalties into candidates."""

    scope: Constraint
    default_score: str
    sources: Sequence[str]  # the sensitive columns compared
    reported: str  # the one of them whose covariance the table gives

    def candidate(self, given: Any) -> Candidate:
        """From a constraint, a penalty, or a list of them that hold together. The first gives the level."""
        parts = list(given) if isinstance(given, list | tuple) else [given]
        if not parts or not all(isinstance(part, Constraint | Penalty) for part in parts):
            wanted = "objects such as elconstraint.CertifiedGap(0.1), or lists of them"
            raise InputError(Place("constraints"), f" must hold {wanted}, not {given!r}.")
        constraints = tuple(part for part in parts if isinstance(part, Constraint))
        first, *rest = parts
        return Candidate(
            " + ".join([self._method(first), *(f"{self._method(part)} {self._level(part):g}" for part in rest)]),
            (constraints[0] if constraints else self.scope).score or self.default_score,
            self._level(first),
            _arguments(first)[0].name,
            constraints,
            tuple(part for part in parts if not isinstance(part, Constraint)),
        )

    def _level(self, part: Constraint | Penalty) -> float:
        """Of a level for each column, the reported column's, so that it can be read beside the covariance."""
        level = part.at_current_level().level if isinstance(part, Constraint) else part.strength
        if isinstance(level, Sequence):
            level = dict(zip(self.sources, level, strict=False))
        return float(level.get(self.reported, np.nan) if isinstance(level, Mapping) else level)

    def _method(self, part: Constraint | Penalty) -> str:
        """Such as "el_margin" or "certified_gap", followed by any setting that marks it out from the rest."""
        usual = {field.name: field.default for field in _arguments(part)[1:]}
        if isinstance(part, Constraint):
            part = part.with_default_score(self.default_score)
            name, score = part.method_name, str(part.score)
            if usual.pop("score", score) != score and not name.endswith(score):
                name += f"_{score}"
            usual |= {setting: getattr(self.scope, setting) for setting in (*SCOPE, "held_out") if setting in usual}
        else:
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", type(part).__name__).lower()
        marks = [f"{key}={getattr(part, key)}" for key, value in usual.items() if getattr(part, key) != value]
        return f"{name}({', '.join(marks)})" if marks else name


def make_paths(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    """A path for each method, by rising level. A candidate asked for twice is fitted once."""
    paths: dict[str, dict[str, Candidate]] = {}
    for candidate in candidates:
        paths.setdefault(candidate.method, {})[str(candidate)] = candidate
    return [sorted(path.values(), key=lambda candidate: candidate.level) for path in paths.values()]


def loosest_first(path: list[Candidate]) -> list[Candidate]:
    """The order in which each fit, from the unconstrained one on, is a good start for the next."""
    constraints = path[0].constraints
    return path[::-1] if constraints and constraints[0].loosens_as_level_rises else path


def _arguments(part: Any) -> list[Field[Any]]:
    return sorted(fields(part), key=lambda field: field.kw_only is True)
