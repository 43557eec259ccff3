"""A model's expressions, split into constant, linear and quadratic terms and a non-linear rest."""

from typing import Any

import pyomo.environ as pyo
from pyomo.core.expr import numeric_expr as nodes

from ..base.errors import InputError
from .sum_over_rows import SumOverRows


def is_leaf(node: Any) -> bool:
    """A free variable, or a sum over rows, which the algebra treats as one."""
    return isinstance(node, SumOverRows) or (node.is_variable_type() and not node.fixed)


def constant_value(node: Any) -> float | None:
    if not pyo.is_potentially_variable(node) or (node.is_variable_type() and node.fixed):
        value = pyo.value(node, exception=False)
        if value is None:
            raise InputError(f"{node} has no value, and the solver is not free to give it one.")
        return float(value)
    return None


class PolynomialTerms:
    """Terms as tuples that begin with their row and their coefficient."""

    def __init__(self, bodies: list[Any]) -> None:
        self.constants = [0.0] * len(bodies)
        self.linear: list[tuple[int, float, Any]] = []
        self.quadratic: list[tuple[int, float, Any, Any]] = []
        self.rest: list[tuple[int, float, Any]] = []
        for row, body in enumerate(bodies):
            waiting = [(1.0, body)]  # a stack, since a model may nest deeper than Python may recurse
            while waiting:
                waiting += self._split(row, *waiting.pop())[::-1]

    def _split(self, row: int, factor: float, node: Any) -> list[tuple[float, Any]]:
        """Record factor · node as one term, or give the parts of which it is the sum."""
        if (constant := constant_value(node)) is not None:
            self.constants[row] += factor * constant
        elif is_leaf(node):
            self.linear.append((row, factor, node))
        elif isinstance(node, nodes.SumExpression) or node.is_named_expression_type():
            return [(factor, part) for part in node.args]
        elif isinstance(node, nodes.NegationExpression):
            return [(-factor, node.args[0])]
        elif isinstance(node, nodes.DivisionExpression) and (divisor := constant_value(node.args[1])):
            return [(factor / divisor, node.args[0])]
        elif isinstance(node, nodes.ProductExpression):
            return self._split_product(row, factor, node, *node.args)
        elif isinstance(node, nodes.PowExpression) and constant_value(node.args[1]) == 2:
            return self._split_product(row, factor, node, node.args[0], node.args[0])
        else:
            self.rest.append((row, factor, node))
        return []

    def _split_product(self, row: int, factor: float, node: Any, left: Any, right: Any) -> list[tuple[float, Any]]:
        for one, other in ((left, right), (right, left)):
            if (constant := constant_value(one)) is not None:
                return [(factor * constant, other)]
        if is_leaf(left) and is_leaf(right):
            self.quadratic.append((row, factor, left, right))
        else:
            self.rest.append((row, factor, node))
        return []
