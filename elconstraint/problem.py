"""The declaration of a fair model."""

import copy
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .base.blocks import Array
from .base.errors import InputError, check_number, choose
from .base.termination import Termination
from .base.threads import blas_for
from .checks import ConstraintResult
from .constraints import CertifiedGap, Constraint, EmpiricalLikelihood, LossBudget
from .data.dataset import read_dataset
from .data.people import Population
from .fairness.scores import make_score
from .fitting.applied import AppliedConstraint
from .fitting.certify import Certificate, certify, split
from .fitting.decisions import fit_constrained
from .fitting.fitter import Fitter
from .fitting.verify import Verifier
from .model import LinearModel, margin_cut
from .penalties import L1, Penalty
from .program import Program, Target
from .program.losses import LOSSES
from .program.plugin import smooth_score
from .program.start import boundary_start
from .program.workspace import Workspace
from .result import Evidence, Result
from .solvers import Outcome, Request


class Problem:
    """A linear model to be fitted under fairness constraints.

    `X` is a DataFrame, an array, a sparse matrix or their Dask forms. `y`, `sensitive_features` and
    `sample_weight` hold a value for each row, or name columns of `X`, which are then no features.
    `constraints` defaults to `EmpiricalLikelihood(0.05)` where there are sensitive features.
    `l2` adds l2/2 · |scaled θ|² to the summed loss. `drop` leaves columns out, and `categorical` and
    `continuous` overrule how a feature or a sensitive column is read.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        constraints: Constraint | Iterable[Constraint] | None = None,
        l2: float = 1.0,
        loss: str = "logistic",
        penalties: Penalty | Iterable[Penalty] = (),
        sample_weight: Any = None,
        weight_type: str = "sampling",
        pos_label: Any = None,
        fit_intercept: bool = True,
        decision_threshold: float = 0.5,
        drop: Any = None,
        categorical: Any = None,
        continuous: Any = None,
        bands: Mapping[str, Sequence[float]] | None = None,
        missing: Any = None,
        min_rows: int = 5,
        aware: bool = False,
        shapes: bool | str | Sequence[str] = False,
        monotone: Mapping[str, int] | None = None,
        base_score: str | None = None,
    ) -> None:
        check_number("l2", l2, 0, np.inf)
        check_number("decision_threshold", decision_threshold, 0, 1, strict=True)
        self._loss, self._l2, self._fit_intercept = choose("loss", loss, LOSSES), l2, bool(fit_intercept)
        if loss != "logistic" and decision_threshold != 0.5:
            raise InputError(f"decision_threshold is a probability, and the {loss} loss gives none.")
        self.penalties = _listed(penalties, Penalty, "penalties", "L1(1.0)")
        self.data = data = read_dataset(
            X,
            y,
            sensitive_features,
            sample_weight,
            classify=self._loss.classifies,
            pos_label=pos_label,
            weight_type=weight_type,
            drop=drop,
            categorical=categorical,
            continuous=continuous,
            fit_intercept=fit_intercept,
            bands=bands,
            missing=missing,
            min_rows=min_rows,
            aware=aware,
            shapes=shapes,
            monotone=monotone,
            base_score=base_score,
        )
        unknown = np.full(len(data.design.shift) + 1, np.nan)
        self._blank = LinearModel(
            data.design.encoding, unknown, loss, data.label, data.classes, float(decision_threshold)
        )
        self._setting = {
            "rows": data.design.rows,
            "weights": None if sample_weight is None else weight_type,
            "sensitive": [column.describe() for column in data.population.columns],
            "penalty": ", ".join([f"l2={l2:g}", *map(repr, self.penalties)]),
        }
        if constraints is None:
            wanted = data.population.columns and all(isinstance(penalty, L1) for penalty in self.penalties)
            score = "probability" if self._loss.classifies else "margin"
            constraints = [EmpiricalLikelihood(score=score)] if wanted else []
        self._population: Population | None = None
        self._declare(constraints)

    def with_constraints(self, constraints: Constraint | Iterable[Constraint]) -> "Problem":
        """The same rows, already read, under other constraints."""
        other = copy.copy(self)
        other._declare(constraints)
        return other

    def solve(
        self,
        solver: str = "auto",
        *,
        time_limit: float | None = None,
        options: Mapping[str, Any] | None = None,
        start: Result | None = None,
    ) -> Result:
        """`options` go to the solver. `start` is an earlier Result on the same features, as along a path."""
        began = time.monotonic()
        if time_limit is not None:
            check_number("time_limit", time_limit, 0, np.inf)
        if start is not None and not (
            isinstance(start, Result) and list(start.coef.index) == self._blank.encoding.names
        ):
            raise InputError("start must be a Result with the same features as this problem.")
        request = Request(dict(options or {}), began + (np.inf if time_limit is None else time_limit))
        program = self._program()
        fitter = Fitter(program, solver, request)
        with blas_for(len(program.ridge)):
            outcome, checked = self._fit(fitter, start.model.beta if start and start.ok else None)
            outcome = outcome._replace(iterations=fitter.iterations, trace=tuple(fitter.trace))
            verifier = self._verifier(program)
            result = verifier.result(
                outcome, fitter.solver.name, proof=fitter.proof, checked=checked, notes=fitter.notes
            )
        result.seconds = time.monotonic() - began
        return result

    def to_pyomo(self, vectorized: bool = False) -> Any:
        """The Pyomo model, its variables set to a good start: `theta`, `intercept`, `objective` and `fair`."""
        from .pyomo.model import build_model

        program = self._one_program()
        if not program.smooth:
            raise InputError("The hinge loss and L1 are not smooth, so they have no Pyomo model. Use to_cvxpy().")
        return build_model(program, boundary_start(program), vectorized)

    def to_cvxpy(self) -> Any:
        """The cvxpy.Problem, with `theta` and `intercept` in `var_dict`. EL needs method="elconstraint"."""
        from .cvxpy.model import build_model

        return build_model(self._one_program(), named=True)

    def result_from(self, model: Any, results: Any = None) -> Result:
        """The verified Result of a model from `to_pyomo` or `to_cvxpy` that you changed and solved.

        `results` is what a Pyomo solver returned. Without it, the model's own record of its solve is used.
        """
        program = self._one_program()
        if hasattr(model, "var_dict"):
            from .cvxpy.model import read_outcome
        else:
            from .pyomo.outcome import read_outcome  # type: ignore[assignment]
        outcome, solver, seconds = read_outcome(model, program, results)
        result = self._verifier(program).result(outcome, solver)
        result.seconds = seconds
        return result

    def evidence(self, result: Result) -> Evidence:
        """What a result's model does on this problem's rows, beside the unconstrained one."""
        return self._verifier(self._program()).evidence(result.require_model())

    def __repr__(self) -> str:
        design = self.data.design
        return f"Problem({design.rows:,} rows, {len(design.shift)} features, constraints={self.constraints})"

    def _declare(self, constraints: Constraint | Iterable[Constraint]) -> None:
        self.constraints = _listed(constraints, Constraint, "constraints", "EmpiricalLikelihood(0.05)")
        for constraint in self.constraints:
            if not self._loss.classifies and (constraint.score, constraint.criterion) != (
                "margin",
                "demographic_parity",
            ):
                raise InputError(
                    f"Regression has no classes, probabilities or decisions for {constraint!r}. "
                    "Use score='margin', which is the prediction, and criterion='demographic_parity'."
                )
        gaps = [each for each in self.constraints if isinstance(each, CertifiedGap)]
        if sum(isinstance(each, LossBudget) for each in self.constraints) + bool(gaps) > 1:
            raise InputError("A LossBudget and a CertifiedGap each choose how strict to be, so use only one of them.")
        if len({(gap.holdout, gap.seed) for gap in gaps}) > 1:
            raise InputError("Several CertifiedGaps share the rows set aside, so give them one holdout and seed.")
        population, self._certificates = self.data.population, []
        if gaps:
            population, held = split(population, gaps[0])
            self._certificates = [Certificate(gap, population, held) for gap in gaps]
            if any(certificate.shortage for certificate in self._certificates):
                population = self.data.population
        if population is not self._population:
            self._population, self._target = population, Target.of(self._loss, population)
            self._quadratic = self._fairness_penalty(population)
        cut = margin_cut(self._blank.decision_threshold)
        self._applied = [
            AppliedConstraint(each, each.moments(population), make_score(each.score, cut)) for each in self.constraints
        ]

    def _fairness_penalty(self, population: Population) -> Array | None:
        """Berk's penalties stand beside the mean loss, and the program sums it."""
        forms = [
            penalty.strength
            * penalty.form(self.data.design, population, None if self._loss.classifies else self._target.unit)[:-1, :-1]
            for penalty in self.penalties
            if not isinstance(penalty, L1)
        ]
        return self._target.size * np.sum(forms, axis=0) if forms else None

    def _program(self) -> Program:
        design, scales = self.data.design, self._blank.encoding.scales
        lasso = sum(penalty.strength for penalty in self.penalties if isinstance(penalty, L1))
        forms = [form for form in (self._quadratic, design.roughness) if form is not None]
        return Program(
            design,
            Workspace(design.matrix),
            self._target,
            ridge=self._l2 * scales**2,
            quadratic=sum(forms[1:], forms[0]) if forms else None,
            bounds=design.bounds,
            lasso=lasso * scales if lasso else None,
            fit_intercept=self._fit_intercept,
        )

    def _one_program(self) -> Program:
        conditions = [each.condition(moments, smooth_score(each.score)) for each, moments, _ in self._applied]
        return self._program().under(*conditions)

    def _unconstrained(self, start: Array) -> LinearModel | None:
        """The model without constraints or fairness penalties, if it can be found."""
        program = replace(self._program(), quadratic=self.data.design.roughness)
        free = Fitter(program, "auto", Request()).fit([], start)
        return replace(self._blank, beta=free.beta) if free.beta is not None and free.termination.is_solved else None

    def _verifier(self, program: Program) -> Verifier:
        assert self._population
        free = self._unconstrained if self._applied or self._quadratic is not None else None
        return Verifier(program.under(), self._population, self._applied, self._blank, self._setting, free)

    def _fit(
        self, fitter: Fitter, start: Array | None
    ) -> tuple[Outcome, list[tuple[AppliedConstraint, ConstraintResult]]]:
        series = [applied for applied in self._applied if isinstance(applied.constraint, CertifiedGap | LossBudget)]
        others = [applied for applied in self._applied if not isinstance(applied.constraint, CertifiedGap | LossBudget)]
        if not series:
            return fit_constrained(fitter, others, start), []
        if not self._certificates:
            from .fitting.budget import fit_within_budget

            outcome, checks = fit_within_budget(fitter, series[0], others, start)
        elif shortage := max(certificate.shortage for certificate in self._certificates):
            return Outcome(None, Termination.NOT_CERTIFIED, message=shortage), []
        else:
            outcome, checks = certify(fitter, list(zip(self._certificates, series, strict=True)), others)
        return outcome if checks else outcome._replace(beta=None), list(zip(series, checks, strict=False))


def _listed(given: Any, kind: Any, name: str, example: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, kind):
            raise InputError(f"{name} must hold objects such as elconstraint.{example}, not {item!r}.")
    return items
