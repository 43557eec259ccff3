"""Rows held as a list of blocks. All work that grows with the rows is a map or a sum over them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .threads import in_order

Array: TypeAlias = NDArray[Any]
B = TypeVar("B", covariant=True)
R = TypeVar("R")

BLOCK_ROWS = 32_768  # a few vectors of this length stay in a core's cache
FACTORS = 16  # that `sum_of_logs` multiplies
SPARSEST = 20  # the largest step of a thinning. Streamed blocks have this one at hand


class Blocks(Generic[B]):
    """Blocks in memory. `data.partitioned` has the twin whose blocks stay on Dask workers.

    Each method calls `function(block, *args)`. An argument that is itself `Blocks` is walked in step.
    """

    in_memory = True
    is_streamed = False  # whether each pass reads the rows from their source again

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def collect(self, function: Callable[..., R], *args: Any) -> list[R]:
        """Each block's answer, which should be small."""
        return in_order(self._task(function, args), len(self.items), list)

    def map(self, function: Callable[..., R], *args: Any) -> "Blocks[R]":
        return Blocks(self.collect(function, *args))

    def sum(self, function: Callable[..., R], *args: Any) -> R:
        """The blocks' answers added up: numbers, arrays, or tuples, lists and dicts of them."""
        return in_order(self._task(function, args), len(self.items), lambda answers: reduce(add, answers))

    def keep(self) -> "Blocks[B]":
        """The same blocks, computed once because many sums will read them."""
        return self

    def thinned(self, step: int) -> "Blocks[B]":
        """Every step-th row of each block."""
        return self.map(every, step).keep()

    def split(self, rows: int, size: int = BLOCK_ROWS) -> "Blocks[B]":
        """One block of `rows` rows as views of at most `size`."""
        if rows <= size:
            return self
        (whole,) = self.items
        size = math.ceil(rows / math.ceil(rows / size))  # even blocks keep threads equally busy
        return Blocks([take(whole, slice(start, start + size)) for start in range(0, rows, size)])

    def _task(self, function: Callable[..., R], args: tuple[Any, ...]) -> Callable[[int], R]:
        def answer(position: int) -> R:
            return function(self.items[position], *(a.items[position] if isinstance(a, Blocks) else a for a in args))

        return answer


def add(left: Any, right: Any) -> Any:
    if isinstance(left, dict):
        return left | {key: add(left[key], value) if key in left else value for key, value in right.items()}
    if isinstance(left, tuple | list):
        return _like(left, map(add, left, right))
    return left + right


def take(block: Any, rows: slice | Array) -> Any:
    """Some rows of a block. Rows run along an array's last axis."""
    if isinstance(block, np.ndarray):
        return block[..., rows]
    if isinstance(block, dict):
        return {key: take(value, rows) for key, value in block.items()}
    if isinstance(block, tuple):
        return _like(block, (take(part, rows) for part in block))
    return block.take(rows) if hasattr(block, "take") and not np.isscalar(block) else block


def every(block: Any, step: int) -> Any:
    """A copy of every step-th row. A view would keep the whole block alive."""
    first = block
    while isinstance(first, tuple):
        first = first[0]
    return take(block, np.arange(0, first.rows if hasattr(first, "rows") else first.shape[-1], step))


def _like(model: Any, parts: Iterator[Any]) -> Any:
    return getattr(model, "_make", type(model))(parts)


def weighted(values: Array, weights: Array | None) -> Array:
    """`None` stands for weights that are all 1, and saves the pass."""
    return values if weights is None else values * weights


def sum_of_logs(values: Array, weights: Array | None) -> float:
    """Of values above 1e-18. A product costs a twentieth of a logarithm, so where it can, one serves several values."""
    if weights is None and values.max(initial=0) < 1e18:
        whole = len(values) - len(values) % FACTORS
        values = np.concatenate([values[:whole].reshape(FACTORS, -1).prod(axis=0), values[whole:]])
    return float(weighted(np.log(values), weights).sum())


def total(weights: Array | None, rows: int) -> float:
    return float(rows if weights is None else weights.sum())
