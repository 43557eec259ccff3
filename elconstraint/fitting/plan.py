"""Which fits some declared constraints take, and the verified answer."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

from ..base.blocks import Array
from ..base.errors import Argument, FairnessWarning, InputError
from ..base.termination import Termination
from ..base.threads import blas_for
from ..checks import ConstraintResult
from ..constraints import Constraint
from ..program import Outcome, Program, Request
from ..program.applied import AppliedConstraint
from ..result import Result
from .budget import fit_within_budget
from .certify import Certificate, certify
from .constrained import fit_constrained
from .fitter import Fitter
from .restarts import best_of_starts
from .training import Training
from .verify import Verifier

NEARLY_EVERYONE = 0.99
RARE = (
    "The unconstrained model gives over 99% of rows one decision, so equal decisions would ask nothing, and "
    "probabilities are constrained instead. To make decisions fair, set a decision threshold or a selection rate."
)


class Plan:
    """Some constraints on some training rows."""

    def __init__(self, training: Training, constraints: Sequence[Constraint]) -> None:
        self.constraints = [each.at_current_level() for each in constraints]
        series = [each for each in self.constraints if each.procedure]
        proofs: list[Any] = [each for each in series if each.sets_rows_aside]
        if len(series) - len(proofs) + bool(proofs) > 1:
            raise InputError("A LossBudget and a certificate each choose how strict to be, so use only one of them.")
        if len({(each.holdout, each.seed) for each in proofs}) > 1:
            raise InputError("Several certificates share the rows set aside, so give them one holdout and seed.")
        self._certificates, self.training = [], training
        if proofs:
            fitted, held = training.split(proofs[0])
            self._certificates = [Certificate(each, fitted.population, held) for each in proofs]
            self.training = training if any(each.shortage for each in self._certificates) else fitted
        self._applied = self._apply("decision" if training.loss.classifies else "margin")

    def solve(self, solver: str, request: Request, starts: int = 1, start: Result | None = None) -> Result:
        if starts > 1 and self._certificates:
            raise InputError("The best of several certificates is no certificate, so leave out ", Argument("starts"))
        began, fitter = time.monotonic(), self.training.fitter(solver, request)
        if start and start._lends and start._lends[0] is self.training.target:
            fitter.program.work.lent = start._lends[1]
        with blas_for(len(fitter.program.ridge)):
            fitter.notes += self.training.notes
            applied = self._settle_scores(fitter)
            outcome, checked = best_of_starts(fitter, lambda start: self._fit(fitter, applied, start), starts)
            self.training.remember(fitter)
            fitter.notes += self._missed_rate(fitter.program, outcome.beta)
            outcome = outcome._replace(iterations=fitter.iterations, trace=tuple(fitter.trace))
            result = self.verifier(fitter.program, outcome.beta, applied).result(
                outcome, fitter.solver.name, proof=fitter.proof, checked=checked, notes=fitter.notes
            )
        result._lends = self.training.target, fitter.state_to_lend(outcome.beta)
        result.seconds = time.monotonic() - began
        return result

    def one_program(self) -> tuple[Program, Array | None, list[AppliedConstraint]]:
        """The single model that ends this plan, a start if one is known, and the constraint behind each condition."""
        fitter = self.training.fitter("auto", Request())
        applied = self._settle_scores(fitter)
        if not any(each.is_calibrated for each in applied) or any(each.constraint.procedure for each in applied):
            conditions = tuple(each.constraint.condition(each.moments, each.stand_in) for each in applied)
            return fitter.program.under(*conditions), None, [a for a, c in zip(applied, conditions, strict=True) if c]
        outcome = fit_constrained(fitter, applied, None)
        if outcome.beta is None:
            raise InputError(f"There is no calibrated model. {outcome.message}")
        if outcome.termination == Termination.NEARLY_OPTIMAL:
            message = "solve() ends in a retreat here, which is no model's optimum. This one may end worse, or fail."
            warnings.warn(message, FairnessWarning, stacklevel=3)
        by_owner = dict(zip(map(id, outcome.owners), outcome.conditions, strict=True))
        conditions = tuple(by_owner[id(each)] or each.idle_condition(fitter.program, outcome.beta) for each in applied)
        return (
            fitter.program.under(*conditions),
            outcome.beta,
            [a for a, c in zip(applied, conditions, strict=True) if c],
        )

    def verifier(
        self, program: Program, beta: Array | None, applied: list[AppliedConstraint] | None = None
    ) -> Verifier:
        training = self.training
        applied = self._settle_scores(training.fitter("auto", Request())) if applied is None else applied
        cut = None if beta is None else program.cut(beta)
        free = training.unconstrained if applied or training.fairness_penalty is not None else None
        return Verifier(program, training.population, applied, training.blank_at(cut), dict(training.setting), free)

    def _missed_rate(self, program: Program, beta: Array | None) -> list[str]:
        if beta is None or program.selection is None:
            return []
        wanted, share = program.selection.rate, self.training.share_selected(program, beta)
        if abs(share - wanted) <= max(0.01, 1 / program.design.rows):
            return []
        return [
            f"The model selects {share:.1%} and not {wanted:.1%}, because rows with equal margins get one decision."
        ]

    def _apply(self, score: str) -> list[AppliedConstraint]:
        return [self.training.apply(each.with_default_score(score)) for each in self.constraints]

    def _settle_scores(self, fitter: Fitter) -> list[AppliedConstraint]:
        """Where the outcome is rare, nobody is selected at one half, and an open score becomes the probability."""
        program = fitter.program
        is_open = any(each.score is None and each.level for each in self.constraints)
        if not (is_open and program.target.loss.classifies and self.training.has_default_cut):
            return self._applied
        beta = fitter.rough()
        if fitter.out_of_time():  # an unfinished fit says nothing, and the solve will end at its limit
            return self._applied
        if abs(self.training.share_selected(program, beta) - 0.5) <= NEARLY_EVERYONE - 0.5:
            return self._applied
        fitter.notes.append(RARE)
        return self._apply("probability")

    def _fit(
        self, fitter: Fitter, applied: list[AppliedConstraint], start: Array | None
    ) -> tuple[Outcome, list[tuple[AppliedConstraint, ConstraintResult]]]:
        """The outcome, and the constraints that a procedure has verified in its own way."""
        series = [each for each in applied if each.constraint.procedure]
        others = [each for each in applied if not each.constraint.procedure]
        if not series:
            return fit_constrained(fitter, others, start), []
        if not self._certificates:
            outcome, checks = fit_within_budget(fitter, series[0], others, start)
        elif shortage := max(certificate.shortage for certificate in self._certificates):
            return Outcome(None, Termination.NOT_CERTIFIED, message=shortage), []
        else:
            outcome, checks = certify(fitter, list(zip(self._certificates, series, strict=True)), others)
        return outcome if checks else outcome._replace(beta=None), list(zip(series, checks, strict=False))
