"""The actor that holds a worker's rows and runs the fit's job on them."""

import asyncio
import pickle
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import cloudpickle
from distributed import get_worker

from woodlot.algorithms.rounds import Progress, Round
from woodlot.backend.communicator import Communicator
from woodlot.dask.cluster import TICK, Contact
from woodlot.dask.exchange import Exchange, Operation, Values
from woodlot.dataset.building import BinnedRows, build_dataset
from woodlot.dataset.dataset import Dataset
from woodlot.fit import FitResult, Job
from woodlot.tuning.forest_method import ForestMethod


class Trainer:
    """An actor that trains in a separate thread, which ends soon after Dask lets go of the actor.

    Its public methods are coroutines: they need no thread of Dask's, so they answer at once even
    while other fits share the worker. What passes to and from the client is pickled whole.
    """

    def __init__(self, job: Job, parts: Sequence[BinnedRows], n_threads: int) -> None:
        self._worker, self._job, self._n_threads = get_worker(), job, n_threads
        self._parts = parts
        self._data: Dataset | None = None
        self._rounds: deque[bytes] = deque()
        self._end: bytes | None = None

    async def join(self, contacts: Sequence[Contact], rank: int) -> None:
        """Take a place among those who share the rows. Each must join before any trains."""
        self._rank, self._size = rank, len(contacts)
        self._exchange = Exchange(self._worker, contacts, rank)

    async def receive(self, operation: Operation, values: Values | bytes) -> Values | bytes:
        return await self._exchange.receive(operation, values)

    async def train(self, done: bytes, n_rounds: int | None) -> None:
        """Begin to train, from these rounds to the finished model, or to `n_rounds` in all."""
        self._launch(lambda: self._train(pickle.loads(done), n_rounds))

    async def grow(self, batches: Sequence[Sequence[int]]) -> None:
        """Begin to grow some of a forest's trees, a batch of their numbers at a time."""
        self._launch(lambda: self._grow(batches))

    async def news(self) -> bytes:
        """Return the rounds since the last call, and at the end, the result or the error too."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), TICK)
        end = self._end
        return pickle.dumps(([self._rounds.popleft() for _ in range(len(self._rounds))], end))

    def _launch(self, task: Callable[[], FitResult | bool]) -> None:
        def run() -> None:
            try:
                self._end = pickle.dumps(task())
            except BaseException as error:  # The client waits for an end, whatever it is.
                self._end = _pickled_error(error)
            self._worker.loop.add_callback(self._ended.set)

        self._end, self._ended = None, asyncio.Event()
        threading.Thread(target=run, name="woodlot-training", daemon=True).start()

    def _dataset(self) -> Dataset:
        if self._data is None:
            binning, communicator = self._job.binning, None
            if self._size > 1:
                place = self._parts[0].place.first_row, self._rank, self._size
                n_rows = binning.survey.shape.n_rows
                communicator = Communicator(n_rows, *place, self._exchange.reduce)
            self._data = build_dataset(binning, self._parts, self._n_threads, communicator)
            self._parts = []
        return self._data

    def _grow(self, batches: Sequence[Sequence[int]]) -> bool:
        method = self._job.plan.method
        assert isinstance(method, ForestMethod)
        forest = method.start(self._dataset())
        for numbers in batches:
            self._exchange.check()
            self._rounds.append(pickle.dumps(forest.grow(numbers)))
        return True

    def _train(self, done: list[Round], n_rounds: int | None) -> FitResult:
        counter, is_first = count(1), self._rank == 0

        def on_round(round_: Round) -> bool:
            self._exchange.check()
            number = next(counter)
            if is_first and number > len(done):
                self._rounds.append(pickle.dumps([round_]))
            return number == n_rounds

        result = self._job.run(self._dataset(), Progress(on_round, done))
        if not is_first:  # The client needs only one copy of the trees.
            model = replace(
                result.model, fold_models=(), intervals=(), later_intervals=None, dispersion=None
            )
            result = replace(result, model=model)
        return replace(result, trained=None)


def _pickled_error(error: BaseException) -> bytes:
    """Pickle an error. A user's loss or scorer may raise one that cannot be sent."""
    with suppress(Exception):
        if isinstance(pickle.loads(pickled := cloudpickle.dumps(error)), Exception):
            return pickled
    return pickle.dumps(RuntimeError(f"Training failed on a worker with {error!r}."))
