"""Running tasks on a cluster without ever waiting for what will not come."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import dask
from dask.utils import parse_timedelta
from distributed import KilledWorker, Status, get_worker, secede
from distributed.protocol import to_serialize
from distributed.system import MEMORY_LIMIT

from woodlot.dask.local_graphs import applied

Contact = tuple[str, str]
"""A worker's address, and the key of an actor on it."""

TICK = 0.25
"""The seconds between checks that something is still worth waiting for."""
_GLANCE = 0.01
"""The seconds between checks that a task has ended. The end of every fit waits for that."""
ALIVE = Status.running, Status.paused, Status.closing_gracefully


class ClusterError(RuntimeError):
    """The cluster cannot finish the training."""


class WorkerLostError(Exception):
    """A worker has left, and the others must start again from the rounds so far."""


@dataclass(frozen=True)
class Worker:
    address: str
    n_threads: int
    memory: int
    is_running: bool
    """False if Dask has paused the worker for want of memory. It then starts no tasks."""


class Cluster:
    """The tasks of one fit. Leaving the `with` block removes them and their results."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._futures: list[Any] = []
        self._holds: dict[str, Any] = {}
        self._patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))

    def __enter__(self) -> Self:
        self.hold([worker.address for worker in self.workers()])
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.release(self._futures)
        if error is None:
            # A cluster that is closed just after the fit would log each task that still runs.
            ended = partial(_await_end, [hold.key for hold in self._holds.values()])
            with suppress(TimeoutError):
                self.client.run(
                    ended, workers=[*self._holds], on_error="ignore", callback_timeout=1
                )

    def workers(self) -> list[Worker]:
        # Before Dask 2026.11, `scheduler_info` may give a periodic update that leaves workers out.
        found = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        return [
            Worker(at, w["nthreads"], w["memory_limit"] or MEMORY_LIMIT, w["status"] == "running")
            for at, w in sorted(found.items())
        ]

    def running_workers(self) -> list[Worker]:
        """Return the workers that are running, once there is at least one."""
        since = time.monotonic()
        while not (running := [worker for worker in self.workers() if worker.is_running]):
            self._refuse_stall(since)
            time.sleep(TICK)
        return running

    def hold(self, addresses: Collection[str]) -> None:
        """Keep an adaptive cluster from retiring these workers, and no others.

        An actor's work is no task, so the scheduler would take its worker for idle.
        """
        self.release(self._holds.pop(at) for at in self._holds.keys() - addresses)
        for address in addresses - self._holds.keys():
            self._holds[address] = self.submit(_run_until_released, workers=[address])

    def await_replacements(self, before: Sequence[Worker], seconds: float) -> None:
        """Wait until there are as many workers as before, or the time is up."""
        end = time.monotonic() + seconds
        # The scheduler may not yet know of the loss.
        time.sleep(TICK)
        while len(self.workers()) < len(before) and time.monotonic() < end:
            time.sleep(TICK)

    def start(self, tasks: Iterable[tuple[Callable[..., Any], Any]]) -> list[Any]:
        """Start each function on its partition, and return the futures."""
        futures = self.client.compute([applied(*task) for task in tasks])
        self._futures += futures
        return list(futures)

    def submit(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._futures.append(self.client.submit(function, *args, pure=False, **options))
        return self._futures[-1]

    def wait(self, futures: Sequence[Any], needed: Collection[str] = ()) -> None:
        """Wait, and raise the first error, or `WorkerLostError` if a `needed` worker leaves."""
        since = time.monotonic()
        while pending := [future for future in futures if future.status != "finished"]:
            failed = [future for future in pending if future.status in ("error", "cancelled")]
            if self._can_work(needed):
                since = time.monotonic()
            if failed:
                _raise_failure(failed[0])
            self._refuse_stall(since)
            with suppress(TimeoutError, CancelledError):
                pending[-1].exception(timeout=TICK)

    def results(self, futures: Sequence[Any]) -> list[Any]:
        self.wait(futures)
        return list(self.client.gather(list(futures)))

    def ask(self, method: str, arguments: Mapping[Contact, Sequence[Any]]) -> list[Any]:
        """Call a method of several actors at once, and return their answers.

        Dask's own handles would use the default client, and keep their actors alive.
        """
        calls = []
        for (address, key), given in arguments.items():
            message = {"actor": key, "function": method, "args": list(map(to_serialize, given))}
            call = self.client.scheduler.proxy(
                worker=address, msg=message | {"op": "actor_execute"}
            )
            calls.append(asyncio.run_coroutine_threadsafe(call, self.client.loop.asyncio_loop))
        try:
            while wait(calls, timeout=2 * TICK).not_done:
                self._can_work([address for address, _ in arguments])
            replies = [call.result() for call in calls]
        except Exception as error:
            # The scheduler passes on a broken connection as an error of no particular type.
            raise WorkerLostError(f"A worker does not answer: {error!r}.") from error
        finally:
            for call in calls:
                call.cancel()
        return [answer_in(reply) for reply in replies]

    def release(self, futures: Iterable[Any]) -> None:
        for future in futures:
            future.release()

    def _can_work(self, needed: Collection[str]) -> bool:
        is_running = {worker.address: worker.is_running for worker in self.workers()}
        if lost := set(needed) - is_running.keys():
            raise WorkerLostError(f"The worker at {min(lost)} has left.")
        return any(is_running.values()) and all(is_running[address] for address in needed)

    def _refuse_stall(self, since: float) -> None:
        if time.monotonic() - since <= self._patience:
            return
        if not self.workers():
            raise ClusterError(f"The cluster has had no workers for {self._patience:g} seconds.")
        raise ClusterError(
            f"Workers have been paused for {self._patience:g} seconds, since they are short of "
            "memory. Use smaller partitions, more workers or a higher memory limit."
        )


def _run_until_released() -> None:
    """Idle as a long-running task, whose worker Dask never retires and which takes no thread."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    secede()
    while task.state != "cancelled" and worker.status in ALIVE:
        time.sleep(_GLANCE)


async def _await_end(keys: Collection[str], dask_worker: Any) -> None:
    while any(key in dask_worker.state.tasks for key in keys):
        await asyncio.sleep(_GLANCE)


def answer_in(reply: Mapping[str, Any]) -> Any:
    """Return what an actor's method returned, or raise what it raised."""
    if reply["status"] != "OK":
        raise reply["exception"]
    return reply["result"]


def _raise_failure(future: Any) -> None:
    try:
        future.result(timeout=10 * TICK)
    except CancelledError as error:
        raise ClusterError(
            "Part of the table was lost, and Dask cannot compute it again. That happens to "
            "scattered data when its worker dies; read it from files that every worker can reach."
        ) from error
    except KilledWorker as error:
        raise ClusterError(
            "Workers keep dying on one partition, most likely for want of memory. Use smaller "
            "partitions or a higher memory limit."
        ) from error
