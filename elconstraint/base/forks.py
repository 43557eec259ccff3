"""Locks that a forked child can inherit. It has none of the parent's other threads, so they would never let go."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property", "fork_safe_lock", "in_forked_child"]


def fork_safe_lock() -> "threading.RLock":
    """A fork waits for it."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def in_forked_child(call: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=call)


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that Python 3.11 shares among all instances of a class."""

        def __init__(self, function: Callable) -> None:
            super().__init__(function)
            self.lock = nullcontext()
