"""A Pyomo expression for a sum over rows that NumPy evaluates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core.expr.numeric_expr import NumericExpression

from ..base.errors import InputError
from ..constraints.terms import Term
from ..data.features import Design
from ..program.derivatives import TermSums
from ..program.workspace import Workspace


class Shared:
    """Training rows, which `model.clone()` shares instead of copying."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self


@dataclass(frozen=True, eq=False)
class Features(Shared):
    design: Design
    work: Workspace
    unit: float = 1.0  # of a margin


@dataclass(frozen=True, eq=False)
class SummedTerm(Shared):
    label: str
    features: Features
    term: Term


class SumOverRows(NumericExpression):
    """One output of a term. Its arguments are θ, the intercept, then the term's λ.

    A fairness block changes its numbers by giving its nodes another `source`, which leaves a clone's alone.
    """

    __slots__ = ("_args_", "output", "source")  # the first is the name that Pyomo 6.9 itself clones
    PRECEDENCE = None

    def __init__(self, args: Sequence[Any], source: SummedTerm, output: int) -> None:
        self._args_, self.source, self.output = tuple(args), source, output

    @property
    def args(self) -> tuple[Any, ...]:
        return self._args_

    def nargs(self) -> int:
        return len(self._args_)

    def getname(self, *args: Any, **kwargs: Any) -> str:
        return self.source.label

    def create_node_with_local_data(self, args: Sequence[Any], classtype: Any = None) -> "SumOverRows":
        return SumOverRows(args, self.source, self.output)

    def _apply_operation(self, result: Sequence[float]) -> float:
        features = self.source.features
        beta, lam = np.split(np.array(result, dtype=float), [len(features.design.shift) + 1])
        sums = TermSums(features.work, [self.source.term])
        return float(sums.evaluate(features.design.shifted(beta), lam).values[self.output])

    def _compute_polynomial_degree(self, result: Sequence[int | None]) -> int | None:
        return 0 if all(degree == 0 for degree in result) else None

    def _to_string(self, values: Sequence[str], verbose: bool, smap: Any) -> str:
        shown = values if len(values) <= 5 else [*values[:2], "...", *values[-2:]]
        output = f"[{self.output}]" if self.source.term.function.outputs > 1 else ""
        return f"{self.source.label}({', '.join(shown)}){output}"


def _refuse_to_write(*_: Any) -> None:
    raise InputError(
        'This model sums over its rows in NumPy, which only SolverFactory("elconstraint") can evaluate. '
        "For any other solver, build it with vectorized=False."
    )


with suppress(ImportError, TypeError):  # a private name, and only a better message depends on it
    from pyomo.repn.ampl import _operator_handles

    _operator_handles[SumOverRows] = _refuse_to_write
