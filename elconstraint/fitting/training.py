"""The training rows with their loss and penalties: all that fits under different constraints share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ..base.blocks import Array, weighted
from ..base.errors import Argument, InputError, check_number, listing
from ..base.forks import cached_property
from ..constraints import Constraint
from ..data.dataset import Dataset
from ..data.levels import level_name, match_levels
from ..data.matrix import MAX_DENSE_WIDTH
from ..data.outcome import require_positive
from ..data.people import Population
from ..fairness.moments import Moment
from ..fairness.scores import Decision, make_score
from ..model import LinearModel, margin_cut
from ..penalties import L1, Penalty
from ..program import Program, Request, Target
from ..program.applied import AppliedConstraint
from ..program.descent import State
from ..program.losses import Loss
from ..program.selection import Selection
from ..program.workspace import Workspace
from .certify import split
from .fitter import Fitter


@dataclass(eq=False)
class Training:
    """`population` is the data's, or the part of it that is not set aside. The rest are `Problem`'s arguments."""

    data: Dataset
    population: Population
    loss: Loss
    l2: float
    penalties: Sequence[Penalty]
    fit_intercept: bool
    pos_label: Any
    decision_threshold: float
    selection_rate: float | None
    class_weight: str | Mapping[Any, float] | None
    setting: dict[str, Any]
    _moments: dict[Any, list[Moment]] = field(default_factory=dict, init=False)
    _rough: State | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.target = Target.of(self.loss, self.population)
        if self.class_weight is not None:
            self.target = Target.of(self.loss, self.population, self._class_weights())
            if isinstance(self.class_weight, Mapping):
                self.setting["class_weight"] = {str(label): float(each) for label, each in self.class_weight.items()}
        if self.selection_rate is not None and self.data.classes:
            require_positive(self.data.classes, self.pos_label, "a selection rate")
        self.fairness_penalty = self._fairness_penalty()

    @property
    def has_default_cut(self) -> bool:
        return self.selection_rate is None and self.decision_threshold == 0.5

    @property
    def notes(self) -> list[str]:
        return [
            f"Column {name!r} repeats the sensitive column {sensitive!r}, so it is no feature."
            for name, sensitive in self.data.repeats.items()
            if name != sensitive
        ]

    def split(self, constraint: Any) -> tuple["Training", Population]:
        """The rows to fit on, and those that a certificate sets aside."""
        fitted, held = split(self.population, constraint)
        return replace(self, population=fitted), held

    def apply(self, constraint: Constraint) -> AppliedConstraint:
        """Refuse a constraint that these rows cannot have, or else give it its moments."""
        score, classes = str(constraint.score), self.data.classes
        if not classes and "score" not in {each.name for each in fields(constraint)}:
            raise InputError(
                f"{type(constraint).__name__} bounds rates of decisions, which a regression does not make."
            )
        if not classes and (score, constraint.criterion) != ("margin", "demographic_parity"):
            raise InputError(
                f"Regression has no classes, probabilities or decisions for {constraint!r}. Use ",
                Argument("score", "margin"),
                ", which is the prediction, and ",
                Argument("criterion", "demographic_parity"),
                ".",
            )
        if classes and constraint.is_one_sided:
            is_ratio = constraint.criterion == "demographic_parity"
            require_positive(classes, self.pos_label, "a ratio" if is_ratio else constraint.criterion.replace("_", " "))
        key = type(constraint), constraint.criterion, repr(constraint.columns), constraint.intersect, constraint.spline
        if key not in self._moments:
            self._moments[key] = constraint.moments(self.population)
        applied = AppliedConstraint(constraint, self._moments[key], make_score(score, self._cut))
        if applied.held_out and self.loss.curvature is None:
            raise InputError(
                Argument("held_out", True), f" needs a smooth loss, which the {self.loss.name} loss is not."
            )
        if applied.held_out:
            self._require_narrow(repr(constraint))
        return applied

    def program(self) -> Program:
        design, scales = self.data.design, self.data.design.encoding.scales
        lasso = sum(penalty.strength for penalty in self.penalties if isinstance(penalty, L1))
        forms = [form for form in (self.fairness_penalty, design.roughness) if form is not None]
        return Program(
            design,
            Workspace(design.matrix),
            self.target,
            ridge=self.l2 * scales**2,
            quadratic=sum(forms[1:], forms[0]) if forms else None,
            lasso=lasso * scales if lasso else None,
            fit_intercept=self.fit_intercept,
            bounds=design.bounds,
            selection=self._selection,
        )

    def fitter(self, solver: str, request: Request) -> Fitter:
        return Fitter(self.program(), solver, request, self._rough)

    def remember(self, fitter: Fitter) -> None:
        """Keep the unconstrained start, from which every point of a path sets out."""
        if not fitter.out_of_time():
            self._rough = fitter.known_rough

    def share_selected(self, program: Program, beta: Array) -> float:
        decisions = program.scores(beta, Decision(self._cut))
        return self.population.people.sum(lambda p, d: weighted(d, p.mass).sum(), decisions) / self.population.size

    def blank_at(self, cut: float | None) -> LinearModel:
        """The model without its coefficients, deciding at the margin `cut` or else at the threshold."""
        encoding, threshold = self.data.design.encoding, self.decision_threshold if cut is None else expit(cut)
        beta = np.full(len(encoding.names) + 1, np.nan)
        return LinearModel(encoding, beta, self.loss.name, self.data.label, self.data.classes, float(threshold))

    def unconstrained(self, start: Array) -> LinearModel | None:
        """The model without constraints or fairness penalties, if it can be found."""
        program = replace(self.program(), quadratic=self.data.design.roughness)
        fitter = Fitter(program, "auto", Request(), self._rough)
        free = fitter.fit([], fitter.rough() if self._rough and self.fairness_penalty is None else start)
        if free.beta is None or not free.termination.is_solved:
            return None
        return replace(self.blank_at(program.cut(free.beta)), beta=free.beta)

    @property
    def _cut(self) -> float:
        return margin_cut(self.decision_threshold)

    @cached_property
    def _selection(self) -> Selection | None:
        if self.selection_rate is None:
            return None
        return Selection(self.selection_rate, self.population.people.map(lambda people: people.mass))

    def _require_narrow(self, what: str) -> None:
        if (width := len(self.data.design.shift)) > MAX_DENSE_WIDTH:
            raise InputError(f"{what} takes up to {MAX_DENSE_WIDTH:,} encoded columns, and there are {width:,}.")

    def _class_weights(self) -> Array:
        """The negative class's and the positive one's. As in scikit-learn, a class that is not named weighs 1."""
        given, classes = self.class_weight, self.data.classes
        if not classes or not (isinstance(given, Mapping) or (isinstance(given, str) and given == "balanced")):
            raise InputError(
                Argument("class_weight"), f" takes 'balanced' or a classifier's weight by label, not {given!r}."
            )
        if not isinstance(given, Mapping):
            return 0.5 / np.array([1 - self.target.mean, self.target.mean])
        weights = np.ones(2)
        for (label, weight), at in zip(given.items(), match_levels(given, list(map(level_name, classes))), strict=True):
            at = classes.index(label) if label in classes else at
            if at < 0:
                raise InputError(Argument("class_weight"), f" names {label!r}, but the labels are {listing(classes)}.")
            check_number("class_weight", weight, 0, np.inf, strict=True)
            weights[at] = weight
        return weights

    def _fairness_penalty(self) -> Array | None:
        """Berk's penalties stand beside the mean loss, and the program sums it."""
        for penalty in self.penalties:
            if not isinstance(penalty, L1):
                self._require_narrow(type(penalty).__name__)
        spread = None if self.loss.classifies else self.target.unit
        forms = [
            penalty.strength * penalty.form(self.data.design, self.population, spread)[:-1, :-1]
            for penalty in self.penalties
            if not isinstance(penalty, L1)
        ]
        return self.target.size * np.sum(forms, axis=0) if forms else None
