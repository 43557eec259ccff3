"""Exact sparse derivatives of a user's non-linear expressions, by translating them to CasADi."""

import operator
from collections.abc import Callable
from typing import Any

import casadi
import numpy as np
from pyomo.core.expr import numeric_expr as nodes
from pyomo.core.expr import relational_expr as relations

from ..base.blocks import Array
from ..base.errors import InputError
from ..nlp.casadi_lock import CASADI_LOCK
from .polynomial import constant_value, is_leaf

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
    nodes.MaxExpression: lambda *parts: casadi.mmax(casadi.vertcat(*parts)),
    nodes.MinExpression: lambda *parts: casadi.mmin(casadi.vertcat(*parts)),
    relations.NotEqualExpression: operator.ne,
    relations.EqualityExpression: operator.eq,
}


class Symbolic:
    """Σ coefficient · expression for each row, as a function of the leaves that `place` numbers.

    `floors` holds, by id, each 1 + λ'g of a fairness block and the value below which its log is continued.
    `parameters` are named constants that may change without a new translation.
    """

    def __init__(
        self,
        terms: list[tuple[int, float, Any]],
        names: Callable[[int], str],
        place: Callable[[Any], int],
        floors: dict[int, float],
        parameters: list[Any],
    ) -> None:
        self._place, self._floors = place, floors
        self._symbols: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}
        self._parameters = parameters
        self.reread_parameters()
        with CASADI_LOCK:
            p = casadi.SX.sym("p", len(parameters))
            self._seen.update({id(each): p[k] for k, each in enumerate(parameters)})
            bodies: dict[int, Any] = {}
            for row, factor, node in terms:
                try:
                    bodies[row] = bodies.get(row, 0) + factor * self._translate(node)
                except NotImplementedError as error:
                    raise InputError(f"{names(row)} uses {error}, which IPOPT cannot differentiate.") from None
            self.rows, self.leaves = (np.array(list(bodies), dtype=int), np.array(list(self._symbols), dtype=int))
            values, x = (casadi.vertcat(casadi.SX(0, 1), *each.values()) for each in (bodies, self._symbols))
            self._compile(values, x, p)
            self._symbols.clear()
            self._seen.clear()

    def reread_parameters(self) -> None:
        self._values = np.array([each() for each in self._parameters], dtype=float)

    def _compile(self, values: Any, x: Any, p: Any) -> None:
        multipliers = casadi.SX.sym("y", values.numel())
        jacobian = casadi.jacobian(values, x)
        hessian = casadi.tril(casadi.hessian(casadi.dot(multipliers, values), x)[0])
        self._first = casadi.Function("first", [x, p], [casadi.densify(values), jacobian.nz[:]])
        self._second = casadi.Function("second", [x, p, multipliers], [hessian.nz[:]])
        rows, columns = np.array(jacobian.sparsity().get_triplet(), dtype=int)
        self.jacobian_index = self.rows[rows], self.leaves[columns]
        rows, columns = np.array(hessian.sparsity().get_triplet(), dtype=int)
        self.hessian_index = self.leaves[rows], self.leaves[columns]

    def first(self, leaves: Array) -> list[Array]:
        return [part.full().ravel() for part in self._first(leaves[self.leaves], self._values)]

    def second(self, leaves: Array, multipliers: Array) -> Array:
        return self._second(leaves[self.leaves], self._values, multipliers[self.rows]).full().ravel()

    def _translate(self, root: Any) -> Any:
        """Each node once, after its arguments. The stack is our own, since a model may nest very deeply."""
        seen, waiting = self._seen, [(root, False)]
        while waiting:
            node, ready = waiting.pop()
            if ready:
                arguments = [seen[id(argument)] for argument in node.args]
                constant = all(isinstance(argument, float) for argument in arguments)
                operation = _operation(node, self._floors.get(id(node.args[-1])) if node.args else None)
                seen[id(node)] = float(operation(*map(casadi.DM, arguments))) if constant else operation(*arguments)
            elif id(node) in seen:
                continue
            elif (value := constant_value(node)) is not None:
                seen[id(node)] = value
            elif is_leaf(node):
                seen[id(node)] = self._symbols.setdefault(self._place(node), casadi.SX.sym("x"))
            else:
                waiting += [(node, True), *((argument, False) for argument in node.args)]
        return seen[id(root)]


def _continued_log(tilt: Any, floor: float) -> tuple[Any, Any]:
    """`el.pseudo_log` and its slope. They are defined everywhere, and give the λ equation no false root."""
    above = casadi.fmax(tilt, floor)
    below = (tilt - above) / floor
    return casadi.log(above) + below - below * below / 2, (1 - below) / above


def _operation(node: Any, floor: float | None) -> Callable[..., Any]:
    if floor and isinstance(node, nodes.DivisionExpression):
        return lambda numerator, tilt: numerator * _continued_log(tilt, floor)[1]
    if floor and node.getname() == "log":
        return lambda tilt: _continued_log(tilt, floor)[0]
    if node.is_named_expression_type():
        return lambda inner: inner
    if isinstance(node, nodes.UnaryFunctionExpression) and node.getname() in FUNCTIONS:
        return FUNCTIONS[node.getname()]
    if isinstance(node, relations.InequalityExpression):
        return _below(node.strict)
    if isinstance(node, relations.RangedExpression):
        first, second = map(_below, node.strict)
        return lambda lower, body, upper: casadi.logic_and(first(lower, body), second(body, upper))
    for kind, operation in OPERATORS.items():
        if isinstance(node, kind):
            return operation
    raise NotImplementedError(f"{node.getname()}()")


def _below(strict: bool) -> Callable[[Any, Any], Any]:
    return operator.lt if strict else operator.le
