"""Blocks worked on side by side, on as many threads as BLAS is allowed, while BLAS itself keeps to one.

BLAS's own threads speed up only the matrix products, and on small matrices they cost many times what they save.
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .forks import fork_safe_lock, in_forked_child

R = TypeVar("R")
C = TypeVar("C")

FEWEST_TASKS = 2
WIDE = 400  # columns from which a single product or factorisation gains from BLAS's threads


@lru_cache(maxsize=1)
def _blas(modules_loaded: int) -> Any:
    """Looked up again after any import, which may have loaded another BLAS."""
    return ThreadpoolController().select(user_api="blas")


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    """Kept, since starting threads takes as long as many a sum."""
    return ThreadPoolExecutor(threads, "elconstraint")


_is_in_pool = ContextVar("is_in_pool", default=False)  # a task that waited for its own pool could wait for ever
in_forked_child(_pool.cache_clear)


class _SerialBlas:
    """The limit belongs to the whole process, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._allowed = fork_safe_lock(), 0, 1
        in_forked_child(self._forget_callers)

    def _forget_callers(self) -> None:
        if self._callers:
            self._callers = 0
            self._limit.restore_original_limits()

    def __enter__(self) -> int:
        with self._lock:
            if self._callers == 0:
                blas = _blas(len(sys.modules))
                self._allowed = max((library.num_threads for library in blas.lib_controllers), default=1)
                self._limit = blas.limit(limits=1)
            self._callers += 1
            return self._allowed

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            if self._callers > 1:
                self._callers -= 1
            else:
                self._forget_callers()


serial_blas = _SerialBlas()


def blas_for(width: int) -> AbstractContextManager[Any]:
    """The BLAS threads that suit a solve with this many variables."""
    return serial_blas if width < WIDE else nullcontext()


def in_order(task: Callable[[int], R], count: int, consume: Callable[[Iterator[R]], C]) -> C:
    """`consume` sees task(0), task(1), … in that order whatever the threads do, so a sum always rounds alike."""
    if count < FEWEST_TASKS or _is_in_pool.get():
        return consume(map(task, range(count)))
    with serial_blas as threads:
        if threads == 1:
            return consume(map(task, range(count)))
        context = copy_context()  # carries np.errstate
        context.run(_is_in_pool.set, True)
        return consume(_pool(threads).map(lambda position: context.copy().run(task, position), range(count)))
