"""Refusing an export that the process would be killed in the middle of."""

from pathlib import Path

import psutil

FEWER_TREES = "Fit fewer or smaller trees: see n_estimators, max_leaf_nodes and min_samples_leaf."
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(n_bytes: int) -> None:
    if n_bytes > (free := free_bytes()):
        raise ValueError(
            f"Exporting this model would take about {n_bytes / 1e9:.2f} GB of memory, and "
            f"{max(free, 0) / 1e9:.2f} GB is free. {FEWER_TREES}"
        )


def free_bytes() -> int:
    """Return the free memory: the least that the machine, a container and `ulimit -v` allow."""
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        free.append(limit - used.vms)
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free.append(int(text) - used.rss)
    return int(min(free))
