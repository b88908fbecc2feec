"""Combining an array from every worker, over the connections that Dask keeps between them."""

import asyncio
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from distributed.protocol import to_serialize
from numpy.typing import NDArray

from woodlot.dask.cluster import ALIVE, TICK, Contact, WorkerLostError, answer_in

Operation = Literal["sum", "max"]
Values = NDArray[np.int64]

FAN_OUT = 4
_COMBINE = {"sum": np.add, "max": np.maximum}
_MOST_INLINE_BYTES = 1 << 15
"""The size up to which an array is sent sooner inside the message than in a separate frame."""


class Exchange:
    """The workers form a tree. Each sends its branch's total up, and the answer is the reply.

    Nobody can begin an exchange before the last is answered, so one is open at a time.
    """

    def __init__(self, worker: Any, contacts: Sequence[Contact], rank: int) -> None:
        self._worker, self._key = worker, contacts[rank][1]
        self._parent = contacts[(rank - 1) // FAN_OUT] if rank else None
        self._n_parts = 1 + len(contacts[rank * FAN_OUT + 1 :][:FAN_OUT])
        self._parts: list[tuple[Operation, Values]] = []
        self._answer: asyncio.Future[Values] | None = None

    def check(self) -> None:
        """Raise `WorkerLostError` once the training has been called off."""
        worker = self._worker
        if self._key not in worker.state.actors or worker.status not in ALIVE:
            raise WorkerLostError(f"The worker at {worker.address} has left the training.")

    def reduce(self, operation: Operation, values: Values) -> Values:
        """Combine these values with every other worker's. The training thread calls this."""
        self.check()
        loop = self._worker.loop.asyncio_loop
        answer = asyncio.run_coroutine_threadsafe(self._contribute(operation, values), loop)
        while True:
            try:
                return answer.result(TICK)
            except TimeoutError:
                self.check()

    async def receive(self, operation: Operation, values: Values | bytes) -> Values | bytes:
        """Take the total of a worker below this one in the tree, and reply with the answer."""
        return _packed(await self._contribute(operation, _unpacked(values)))

    async def _contribute(self, operation: Operation, values: Values) -> Values:
        answer = self._answer = self._answer or asyncio.get_running_loop().create_future()
        self._parts.append((operation, values))
        if len(self._parts) == self._n_parts:
            parts, self._parts, self._answer = self._parts, [], None
            answer.set_result(await self._total(parts))
        while not answer.done():
            self.check()
            await asyncio.wait([answer], timeout=TICK)
        return answer.result()

    async def _total(self, parts: list[tuple[Operation, Values]]) -> Values:
        (operation, total), *others = parts
        for other, values in others:
            if (other, values.shape) != (operation, total.shape):
                raise RuntimeError(
                    "The workers are out of step. Do they all have the same version of Woodlot?"
                )
            _COMBINE[operation](total, values, out=total)
        if self._parent is None:
            return total
        (address, key), packed = self._parent, _packed(total)
        part = packed if isinstance(packed, bytes) else to_serialize(packed)
        try:
            reply = await self._worker.rpc(address).actor_execute(
                actor=key, function="receive", args=[operation, part]
            )
        except (OSError, KeyError) as error:
            raise WorkerLostError(f"The worker at {address} does not answer: {error!r}") from None
        return _unpacked(answer_in(reply))


def _packed(values: Values) -> Values | bytes:
    return values.tobytes() if values.nbytes <= _MOST_INLINE_BYTES else values


def _unpacked(values: Values | bytes) -> Values:
    array = values if isinstance(values, np.ndarray) else np.frombuffer(values, np.int64)
    return np.require(array, requirements=["A", "W"])
