"""CasADi counts its symbols without a lock of its own, so one thread uses it at a time."""

from ..base.forks import fork_safe_lock

CASADI_LOCK = fork_safe_lock()
