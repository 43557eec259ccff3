"""A model's expressions, split into constant, linear and quadratic terms and a non-linear rest."""

from typing import Any

import pyomo.environ as pyo
from pyomo.core.expr import numeric_expr as nodes

from .rowsum import RowSum


def is_leaf(node: Any) -> bool:
    """A free variable, or a sum over rows, which the algebra treats as one."""
    return isinstance(node, RowSum) or (node.is_variable_type() and not node.fixed)


def constant_value(node: Any) -> float | None:
    if not pyo.is_potentially_variable(node) or (node.is_variable_type() and node.fixed):
        return float(pyo.value(node))
    return None


class PolynomialTerms:
    """Terms as tuples that begin with their row and their coefficient."""

    def __init__(self, bodies: list[Any]) -> None:
        self.constants = [0.0] * len(bodies)
        self.linear: list[tuple[int, float, Any]] = []
        self.quadratic: list[tuple[int, float, Any, Any]] = []
        self.rest: list[tuple[int, float, Any]] = []
        for row, body in enumerate(bodies):
            self._add(row, 1.0, body)

    def _add(self, row: int, factor: float, node: Any) -> None:
        if (constant := constant_value(node)) is not None:
            self.constants[row] += factor * constant
        elif is_leaf(node):
            self.linear.append((row, factor, node))
        elif isinstance(node, nodes.SumExpression) or node.is_named_expression_type():
            for part in node.args:
                self._add(row, factor, part)
        elif isinstance(node, nodes.NegationExpression):
            self._add(row, -factor, node.args[0])
        elif not self._add_product(row, factor, node):
            self.rest.append((row, factor, node))

    def _add_product(self, row: int, factor: float, node: Any) -> bool:
        if not isinstance(node, nodes.ProductExpression | nodes.DivisionExpression | nodes.PowExpression):
            return False
        left, right = node.args
        left_value, right_value = constant_value(left), constant_value(right)
        if isinstance(node, nodes.DivisionExpression):
            right_value = 1 / right_value if right_value else None
            if right_value is None:
                return False
            left_value = None
        elif isinstance(node, nodes.PowExpression):
            if right_value != 2:
                return False
            right, right_value = left, left_value
        if left_value is not None:
            self._add(row, factor * left_value, right)
        elif right_value is not None:
            self._add(row, factor * right_value, left)
        elif is_leaf(left) and is_leaf(right):
            self.quadratic.append((row, factor, left, right))
        else:
            return False
        return True
