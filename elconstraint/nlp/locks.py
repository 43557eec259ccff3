"""Locks around libraries that are not safe in threads."""

import os
import threading


def fork_safe_lock() -> "threading.RLock":
    """A fork waits for it. The child would otherwise inherit it held by a thread that it does not have."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


CASADI_LOCK = fork_safe_lock()  # CasADi's symbols are counted without a lock of their own
