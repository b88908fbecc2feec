"""The parts of Dask that training calls, but that Dask does not promise to keep."""

import inspect
from operator import attrgetter

import distributed

from woodlot.extras import REQUIREMENTS

_INTERNALS: dict[str, set[str]] = {
    "Scheduler.identity": {"n_workers"},
    "Scheduler.proxy": {"worker", "msg"},
    "Worker.actor_execute": {"actor", "function", "args"},
    "worker_state_machine.WorkerState.actors": set(),
    "worker_state_machine.WorkerState.tasks": set(),
}
"""The names within `distributed`, each with the arguments that training passes to it."""


def check_internals() -> None:
    """Refuse a Dask whose internals differ, which would otherwise show as workers being lost."""
    for name, arguments in _INTERNALS.items():
        try:
            found = attrgetter(name)(distributed)
        except AttributeError:
            found = None
        if found is None or (arguments and arguments - inspect.signature(found).parameters.keys()):
            raise RuntimeError(
                f"Woodlot cannot train with Dask {distributed.__version__}, in which "
                f"distributed.{name} is not as it expects. Run: pip install "
                f"'{REQUIREMENTS['dask'][0]}'"
            )
