"""Exact sparse derivatives of a user's non-linear expressions, by translating them to CasADi."""

import operator
import threading
from collections.abc import Callable
from typing import Any

import casadi
import numpy as np
from pyomo.core.expr import numeric_expr as nodes
from pyomo.core.expr import relational_expr as relations

from ..base.blocks import Array
from ..base.errors import InputError
from .polynomial import constant_value, is_leaf

CASADI_LOCK = threading.RLock()  # CasADi's symbols are counted without a lock of their own

FUNCTIONS = {
    **{
        name: getattr(casadi, name)
        for name in ["exp", "log", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan"]
    },
    **{name: getattr(casadi, name) for name in ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]},
    "abs": casadi.fabs,
}
OPERATORS: dict[type, Callable[..., Any]] = {
    nodes.SumExpression: lambda *parts: casadi.sum1(casadi.vertcat(*parts)),
    nodes.ProductExpression: operator.mul,
    nodes.DivisionExpression: operator.truediv,
    nodes.PowExpression: operator.pow,
    nodes.NegationExpression: operator.neg,
    nodes.Expr_ifExpression: casadi.if_else,
    relations.InequalityExpression: operator.le,
    relations.EqualityExpression: operator.eq,
}


class Symbolic:
    """Σ coefficient · expression for each row, as a function of the leaves that `place` numbers."""

    def __init__(
        self, terms: list[tuple[int, float, Any]], names: Callable[[int], str], place: Callable[[Any], int]
    ) -> None:
        self._place = place
        self._symbols: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}
        with CASADI_LOCK:
            bodies: dict[int, Any] = {}
            for row, factor, node in terms:
                try:
                    bodies[row] = bodies.get(row, 0) + factor * self._translate(node)
                except NotImplementedError as error:
                    raise InputError(f"{names(row)} uses {error}, which IPOPT cannot differentiate.") from None
            self.rows, self.leaves = (np.array(list(bodies), dtype=int), np.array(list(self._symbols), dtype=int))
            self._compile(
                casadi.SX(casadi.vertcat(*bodies.values())), casadi.SX(casadi.vertcat(*self._symbols.values()))
            )
            self._symbols.clear()
            self._seen.clear()

    def _compile(self, values: Any, x: Any) -> None:
        multipliers = casadi.SX.sym("y", values.numel())
        jacobian = casadi.jacobian(values, x)
        hessian = casadi.tril(casadi.hessian(casadi.dot(multipliers, values), x)[0])
        self._first = casadi.Function("first", [x], [casadi.densify(values), jacobian.nz[:]])
        self._second = casadi.Function("second", [x, multipliers], [hessian.nz[:]])
        rows, columns = jacobian.sparsity().get_triplet()
        self.jacobian_index = self.rows[rows], self.leaves[columns]
        rows, columns = hessian.sparsity().get_triplet()
        self.hessian_index = self.leaves[rows], self.leaves[columns]

    def first(self, leaves: Array) -> list[Array]:
        return [part.full().ravel() for part in self._first(leaves[self.leaves])]

    def second(self, leaves: Array, multipliers: Array) -> Array:
        return self._second(leaves[self.leaves], multipliers[self.rows]).full().ravel()

    def _translate(self, node: Any) -> Any:
        if id(node) in self._seen:
            return self._seen[id(node)]
        if (constant := constant_value(node)) is not None:
            return constant
        if is_leaf(node):
            made = self._symbols.setdefault(self._place(node), casadi.SX.sym("x"))
        else:
            made = _operation(node)(*map(self._translate, node.args))
        self._seen[id(node)] = made
        return made


def _operation(node: Any) -> Callable[..., Any]:
    if node.is_named_expression_type():
        return lambda inner: inner
    if isinstance(node, nodes.UnaryFunctionExpression) and node.getname() in FUNCTIONS:
        return FUNCTIONS[node.getname()]
    if getattr(node, "strict", False) is True:
        return operator.lt
    for kind, operation in OPERATORS.items():
        if isinstance(node, kind):
            return operation
    raise NotImplementedError(f"{node.getname()}()")
