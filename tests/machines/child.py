"""Running part of a test in a process of its own, which may be limited, interrupted or killed."""

import multiprocessing
import re
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import pytest

PATIENCE = 120
"""Seconds after which a child has hung, and its alarm ends it."""

# The server has imported Woodlot and done nothing else, so each child starts quickly and alike.
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["pytest", "woodlot.estimators.loading"])


def in_child(function, *args):
    """Call the function in a child process. If the child dies, this raises BrokenProcessPool."""
    module = f"machines.{Path(function.__code__.co_filename).stem}"
    with ProcessPoolExecutor(1, _SERVER) as pool:
        return pool.submit(_call, module, function.__name__, args).result()


def _call(module, name, args):
    signal.alarm(PATIENCE)
    try:
        return getattr(import_module(module), name)(*args)
    except pytest.fail.Exception as failure:  # This exception cannot be pickled.
        raise AssertionError(str(failure)) from failure


@contextmanager
def limit(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def spare_memory(n_bytes, kind=resource.RLIMIT_DATA):
    """Cap memory this far above what the process has now, which depends on the machine's cores.

    A cap on addresses does not bind until `malloc` has used up those that it keeps in reserve.
    """
    name = {resource.RLIMIT_DATA: "VmData", resource.RLIMIT_AS: "VmSize"}[kind]
    kilobytes = re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return limit(kind, 1024 * int(kilobytes) + n_bytes)


def count_threads():
    """Count the process's threads, except the named ones that libraries start on import."""
    process_name, count = Path("/proc/self/comm").read_text(), 0
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # The thread has just ended.
            count += (thread / "comm").read_text() == process_name
    return count
