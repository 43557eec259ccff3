"""The models to compare: what each is called, and the levels chosen when the user gives none."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..constraints import Constraint, CovarianceThreshold, EmpiricalLikelihood
from ..el import ELTest, chi2_bound, chi2_p_value
from ..fairness.moments import Moment
from ..penalties import Penalty

USUAL_ALPHAS = (0.01, 0.05, 0.2, 0.5, 0.9)
SMALLEST_ALPHA = 1e-300
# Shares of the unconstrained covariance, closest together near 0, where the decisions become fair.
SHARES = (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1)
SCOPE = ("criterion", "columns", "intersect", "spline")


@dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    level: float
    score: str  # whose covariance the table reports
    constraints: tuple[Constraint, ...] = ()
    penalties: tuple[Penalty, ...] = ()

    @property
    def label(self) -> str:
        return self.method if np.isnan(self.level) else f"{self.method} {self.level:.4g}"

    def __str__(self) -> str:
        return " + ".join(map(repr, [*self.constraints, *self.penalties])) or "none"


def make_point(given: Any, scope: Constraint) -> Candidate:
    """From a constraint, a penalty, or a list of them that hold together. The first gives the level."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    if not parts or not all(isinstance(part, Constraint | Penalty) for part in parts):
        raise InputError(
            f"constraints must hold objects such as elconstraint.CertifiedGap(0.1), or lists of them, not {given!r}."
        )
    constraints = tuple(part for part in parts if isinstance(part, Constraint))
    return Candidate(
        " + ".join([_method(parts[0], scope), *(f"{_method(p, scope)} {_level(p):g}" for p in parts[1:])]),
        _level(parts[0]),
        (constraints[0] if constraints else scope).score,
        constraints,
        tuple(part for part in parts if not isinstance(part, Constraint)),
    )


def make_paths(points: Iterable[Candidate]) -> list[list[Candidate]]:
    """A path for each method, by rising level. A point asked for twice is fitted once."""
    paths: dict[str, dict[str, Candidate]] = {}
    for point in points:
        paths.setdefault(point.method, {})[str(point)] = point
    return [sorted(path.values(), key=lambda point: point.level) for path in paths.values()]


def loosest_first(path: list[Candidate]) -> list[Candidate]:
    """The order in which each fit, from the unconstrained one on, is a good start for the next."""
    return path[::-1] if any(isinstance(c, CovarianceThreshold) for c in path[0].constraints) else path


def likelihood(alpha: float, score: str, scope: Constraint) -> EmpiricalLikelihood:
    return EmpiricalLikelihood(alpha, score=score, **{name: getattr(scope, name) for name in SCOPE})


def threshold(c: Any, scope: Constraint) -> CovarianceThreshold:
    return CovarianceThreshold(c, **{name: getattr(scope, name) for name in SCOPE})


def alpha_grid(free: Sequence[ELTest]) -> list[float]:
    """The usual levels, and smaller ones that lead from them to the unconstrained model's tests, `free`.

    With many rows every usual level gives nearly one model. The covariance grows as √T, so that is spaced evenly.
    """
    df = sum(test.df for test in free)
    near = chi2_bound(USUAL_ALPHAS[0], df)
    far = np.clip(sum(test.statistic for test in free), near, chi2_bound(SMALLEST_ALPHA, df))
    bounds = np.linspace(near**0.5, far**0.5, 6, endpoint=False) ** 2
    return sorted({*USUAL_ALPHAS, *(float(f"1e{np.log10(chi2_p_value(bound, df)):.0f}") for bound in bounds)})


def threshold_grid(free: Sequence[ELTest], moments: Sequence[Moment]) -> list[Any]:
    """From 0 to each sensitive column's own unconstrained covariance."""
    largest: dict[str, float] = {}
    for test, moment in zip(free, moments, strict=True):
        for source, covariance in zip(moment.sources, np.abs(test.estimate), strict=True):
            largest[source] = max(largest.get(source, 0.0), covariance)
    grid = [{name: float(f"{share * c:.3g}") for name, c in largest.items()} for share in SHARES]
    return grid if len(largest) > 1 else [c for limits in grid for c in limits.values()]


def _settings(part: Any) -> list[Any]:
    return sorted(fields(part), key=lambda field: field.kw_only is True)


def _level(part: Any) -> float:
    """Its first argument. Of a threshold for each column, the first column's."""
    level = getattr(part, _settings(part)[0].name)
    return float(np.ravel(list(level.values()) if isinstance(level, Mapping) else level)[0])


def _method(part: Any, scope: Constraint) -> str:
    """Such as "el_margin" or "certified_gap", followed by any setting that marks it out from the rest."""
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", type(part).__name__).lower()
    usual = {field.name: field.default for field in _settings(part)[1:]}
    if isinstance(part, Constraint):
        usual |= {setting: getattr(scope, setting) for setting in SCOPE}
    if isinstance(part, EmpiricalLikelihood):
        name, usual["score"] = f"el_{part.score}", part.score
    elif isinstance(part, CovarianceThreshold):
        name = "zafar"
    marks = [f"{key}={getattr(part, key)}" for key, value in usual.items() if getattr(part, key) != value]
    return f"{name}({', '.join(marks)})" if marks else name
