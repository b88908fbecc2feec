"""The actor that holds a worker's rows and runs the algorithm's own loop on them."""

from __future__ import annotations

import asyncio
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import cloudpickle
import numpy as np
from distributed import get_worker

from woodlot.algorithms.forest import ForestTraining
from woodlot.backend.communicator import Communicator
from woodlot.dask.binning import BinnedPart, Binning
from woodlot.dask.cluster import TICK, Contact
from woodlot.dask.exchange import Exchange, Operation, Traffic, Values
from woodlot.data.text.words import join_words
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.targets import Targets
from woodlot.finishing.finishing import finish
from woodlot.model.ensemble import Model
from woodlot.training.plan import OutOfSample, Plan, Round, Training


@dataclass(frozen=True, eq=False)
class Job:
    """What every worker is told."""

    plan: Plan
    binning: Binning
    n_rounds: int
    """The plan's, or fewer once a callback has ended the fit."""
    n_out_of_sample: int | None
    """How many out-of-bag or validation rows to send back, over all workers; None for all."""


@dataclass(eq=False)
class Outcome:
    model: Model | None = None
    """From the first worker only, as are the warnings."""
    warnings: list[str] = field(default_factory=list)
    out_of_sample: OutOfSample | None = None
    """Its rows are positions among all the rows given."""
    traffic: Traffic = field(default_factory=Traffic)


class Trainer:
    """It trains in a thread of its own, which ends soon after Dask lets go of the actor.

    Its public methods are coroutines: they need no thread of Dask's, so they answer at once even
    while other fits share the worker. What passes to and from the client is pickled whole.
    """

    def __init__(self, job: Job, parts: Sequence[BinnedPart], n_threads: int) -> None:
        self._worker, self._job, self._n_threads = get_worker(), job, n_threads
        self._places = [(part.place, part.rows) for part in parts]
        self._targets = Targets.concatenate([part.targets for part in parts])
        self._texts = join_words([part.texts for part in parts])
        self._matrix = job.binning.empty_matrix(len(self._targets))
        for j in range(len(self._matrix.features)):
            np.concatenate([part.columns[j] for part in parts], out=self._matrix.column(j))
        self._rounds: deque[bytes] = deque()
        self._end: bytes | None = None

    async def join(self, contacts: Sequence[Contact], rank: int) -> None:
        """Takes its place among those who share the rows. Each must join before any trains."""
        self._rank, self._size = rank, len(contacts)
        self._exchange = Exchange(self._worker, contacts, rank)

    async def receive(self, operation: Operation, values: Values | bytes) -> Values | bytes:
        return await self._exchange.receive(operation, values)

    async def train(self, done: bytes) -> None:
        """Begins to train, from these rounds to the finished model."""
        self._launch(lambda: self._train(pickle.loads(done)))

    async def grow(self, batches: Sequence[Sequence[int]]) -> None:
        """Begins to grow some of a forest's trees, a batch of their numbers at a time."""
        self._launch(lambda: self._grow(batches))

    async def news(self) -> bytes:
        """Lists of the rounds since it was last asked; at the end, its `Outcome` or error too."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), TICK)
        end = self._end
        return pickle.dumps(([self._rounds.popleft() for _ in range(len(self._rounds))], end))

    def _launch(self, work: Callable[[], Outcome]) -> None:
        def run() -> None:
            try:
                self._end = pickle.dumps(work())
            except BaseException as error:  # The client waits for an end, whatever it is.
                self._end = _pickled_error(error)
            self._worker.loop.add_callback(self._ended.set)

        self._end, self._ended = None, asyncio.Event()
        threading.Thread(target=run, name="woodlot-training", daemon=True).start()

    def _start(self) -> Training:
        survey, communicator = self._job.binning.survey, None
        if self._size > 1:
            place = self._places[0][0].first_row, self._rank, self._size
            communicator = Communicator(survey.n_rows, *place, self._exchange.reduce)
        data = Dataset.of(
            self._matrix,
            self._targets,
            self._n_threads,
            class_weight=survey.reader.class_weight,
            communicator=communicator,
            texts=self._texts,
        )
        return self._job.plan.start(data)

    def _grow(self, batches: Sequence[Sequence[int]]) -> Outcome:
        training = self._start()
        assert isinstance(training, ForestTraining)
        for numbers in batches:
            self._exchange.check()
            self._rounds.append(pickle.dumps(training.grow(numbers)))
        return Outcome()

    def _train(self, rounds: list[Round]) -> Outcome:
        training, is_first = self._start(), self._rank == 0
        training.resume(rounds)
        for round_ in islice(training.rounds(), self._job.n_rounds - len(rounds)):
            self._exchange.check()
            rounds.append(round_)
            if is_first:
                self._rounds.append(pickle.dumps([round_]))
        with warnings.catch_warnings(record=True) if is_first else nullcontext() as caught:
            model = finish(training, rounds, self._job.plan.seed)
        return Outcome(
            model=model if is_first else None,
            warnings=[str(w.message) for w in caught or () if w.category is UserWarning],
            out_of_sample=self._out_of_sample(training, model),
            traffic=self._exchange.traffic,
        )

    def _out_of_sample(self, training: Training, model: Model) -> OutOfSample | None:
        size = self._job.n_out_of_sample
        found = None if size == 0 else training.out_of_sample(model, size)
        if found is None:
            return None
        given = np.concatenate(
            [at.first_given + (np.arange(at.n_rows) if r is None else r) for at, r in self._places]
        )
        return replace(found, rows=given[found.rows])


def _pickled_error(error: BaseException) -> bytes:
    """A user's loss or scorer may raise anything, even what cannot be sent."""
    with suppress(Exception):
        if isinstance(pickle.loads(pickled := cloudpickle.dumps(error)), Exception):
            return pickled
    return pickle.dumps(RuntimeError(f"Training failed on a worker with {error!r}."))
