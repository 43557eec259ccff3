"""A model's sums over rows, grouped by their margins and differentiated in the model's variables."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array
from ..base.errors import InputError
from ..program.derivatives import SumsAtPoint, TermSums
from .sum_over_rows import SummedTerm, SumOverRows


def is_free(argument: Any) -> bool:
    if pyo.is_potentially_variable(argument) and not argument.is_variable_type():
        raise InputError(f"A vectorised sum takes variables, not {argument}. Build the model with vectorized=False.")
    return bool(pyo.is_potentially_variable(argument) and not argument.fixed)


class SharedPass:
    """All the sums on one set of margins, which share each pass over the rows."""

    def __init__(self, nodes: list[SumOverRows]) -> None:
        self.nodes, self.features = nodes, nodes[0].source.features
        self.width = len(self.features.design.shift) + 1
        by_source: dict[tuple[SummedTerm, tuple[int, ...]], SumOverRows] = {self._key(node): node for node in nodes}
        self._one_of_each = list(by_source.values())
        self.reread_terms()
        starts = {key: outputs.start for key, outputs in zip(by_source, self.sums.output_slices, strict=True)}
        self.outputs = np.array([starts[self._key(node)] + node.output for node in nodes])
        arguments = [*nodes[0].args[: self.width], *(a for n in by_source.values() for a in n.args[self.width :])]
        self.intercept = arguments[self.width - 1]
        self.free = np.flatnonzero([is_free(argument) for argument in arguments])
        self.variables = [arguments[k] for k in self.free]
        self._inputs = np.array([0.0 if is_free(a) else pyo.value(a) for a in arguments])
        # How far each input moves the matrix's own intercept, where the features were centred.
        self.shift = np.zeros(len(arguments))
        self.shift[: self.width - 1] = self.features.design.shift
        self.absorbed = False  # whether the intercept's variable already stands for that shifted intercept

    def reread_terms(self) -> None:
        self.sums = TermSums(self.features.work, [node.source.term for node in self._one_of_each])

    def _key(self, node: SumOverRows) -> tuple[SummedTerm, tuple[int, ...]]:
        return node.source, tuple(map(id, node.args[self.width :]))

    def offset(self, values: Array) -> float:
        return float(self.shift @ self._with(values))

    def _with(self, values: Array) -> Array:
        inputs = self._inputs.copy()
        inputs[self.free] = values
        return inputs

    def shifted(self, values: Array) -> Array:
        """θ, the intercept of the centred matrix, and λ."""
        inputs = self._with(values)
        inputs[self.width - 1] += 0 if self.absorbed else self.offset(values)
        return inputs

    def first(self, values: Array) -> tuple[SumsAtPoint, Array, Array]:
        """The outputs and their Jacobian, at these values of `variables`."""
        inputs = self.shifted(values)
        at = self.sums.evaluate(inputs[: self.width], inputs[self.width :])
        return at, at.values[self.outputs], self._chained(at.jacobian[self.outputs])

    def second(self, at: SumsAtPoint, multipliers: Array, exact: bool) -> Array:
        hessian = self.sums.hessian(at, np.bincount(self.outputs, multipliers, self.sums.outputs), exact)
        return self._chained(self._chained(hessian).T)

    def _chained(self, derivatives: Array) -> Array:
        if not self.absorbed and self.shift.any():
            derivatives = derivatives + np.outer(derivatives[:, self.width - 1], self.shift)
        return derivatives if len(self.free) == len(self.shift) else derivatives[:, self.free]


def shared_passes(nodes: list[SumOverRows]) -> list[SharedPass]:
    passes: dict[Any, list[SumOverRows]] = {}
    for node in nodes:
        features = node.source.features
        passes.setdefault((features, *map(id, node.args[: len(features.design.shift) + 1])), []).append(node)
    return [SharedPass(members) for members in passes.values()]
