"""How many threads to use."""

from __future__ import annotations

from functools import cache

import joblib

_SPARE = 8
"""Threads beyond the cores only wait for each other, so a request stops at this or the cores."""


@cache
def _cores() -> int:
    """The cores that this process may use, by its affinity and its cgroup's quota."""
    return joblib.cpu_count()


def count_threads(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 every core, and -2 all but one."""
    if n_jobs is None:
        return 1
    if n_jobs < 0:
        return max(1, _cores() + 1 + n_jobs)
    return int(min(n_jobs, max(_cores(), _SPARE)))
