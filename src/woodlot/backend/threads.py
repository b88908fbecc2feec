"""How many threads to use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib

_PROCESS_CGROUPS, _ALL_CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 all cores, and -2 all but one.

    A negative number counts from `OMP_NUM_THREADS` if that is fewer than the cores. That is how
    joblib, Dask and batch systems give each of their processes its share.
    """
    if n_jobs is None:
        return 1
    cores = _cores(os.getpid())
    if n_jobs >= 0:
        # Threads beyond the cores would only make the others wait for them.
        return int(min(n_jobs, int(os.environ.get("WOODLOT_THREAD_LIMIT", cores))))
    # OpenMP takes a list, with a number for each level of nesting.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if share.isdecimal() and int(share):
        cores = min(cores, int(share))
    return max(1, cores + 1 + n_jobs)


@cache
def _cores(process: int) -> int:
    """Count the cores that affinity and CPU quotas allow. A forked child counts them again."""
    return min([joblib.cpu_count(), *_quotas()])


def _quotas() -> Iterator[int]:
    """Yield the cores allowed by this process's cgroup and each above it. joblib reads only one."""
    with suppress(OSError):  # Only Linux has cgroups.
        for line in _PROCESS_CGROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 2 names no controllers. A group without a quota has "max", -1 or no file.
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            innermost = Path(group.lstrip("/"))
            for folder in innermost, *innermost.parents:
                with suppress(OSError, ValueError):
                    files = (_ALL_CGROUPS / controllers / folder / name for name in names)
                    quota, period = map(int, " ".join(map(Path.read_text, files)).split())
                    if quota > 0:
                        yield math.ceil(quota / period)
