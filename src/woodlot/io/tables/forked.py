"""Detecting a forked child, where polars lacks its parent's threads and would wait for ever."""

import multiprocessing
import os
import threading
from functools import cache

import polars as pl

PATIENCE = 5.0
"""The seconds to wait for a trial query, which normally takes under a millisecond."""
_IMPORTED_IN = os.getpid()


def check_polars_runs() -> None:
    is_child = os.getpid() != _IMPORTED_IN or multiprocessing.parent_process() is not None
    if is_child and not _answers(os.getpid()):
        raise RuntimeError(
            "polars does not answer in this process, as happens after a fork from one that has "
            "used it. Read the table before the fork, or start processes by "
            "multiprocessing.get_context('spawn')."
        )


@cache
def _answers(process: int) -> bool:
    """Tell whether polars finishes a trial query. The answer is cached for each process id."""
    trial = threading.Thread(target=lambda: pl.read_csv(b"a\n1\n").unique(), daemon=True)
    trial.start()
    trial.join(PATIENCE)
    return not trial.is_alive()
