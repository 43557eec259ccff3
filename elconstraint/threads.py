"""Blocks worked on side by side, on as many threads as NumPy's BLAS is allowed."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

R = TypeVar("R")
C = TypeVar("C")

FEWEST_TASKS = 4
_in_use = (
    threading.Lock()
)  # BLAS's thread limit belongs to the whole process, so one caller sets it at a time


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def in_order(task: Callable[[int], R], count: int, consume: Callable[[Iterator[R]], C]) -> C:
    """`consume` sees task(0), task(1), … in that order whatever the threads do, so a sum always rounds alike."""
    libraries = _blas().lib_controllers if count >= FEWEST_TASKS else []
    threads = max((library.num_threads for library in libraries), default=1)
    if threads == 1 or not _in_use.acquire(blocking=False):
        return consume(map(task, range(count)))
    try:
        context = copy_context()  # carries np.errstate
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return consume(pool.map(lambda position: context.copy().run(task, position), range(count)))
    finally:
        _in_use.release()
