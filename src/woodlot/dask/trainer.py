"""The actor that holds a worker's rows and runs the algorithm's own loop on them."""

from __future__ import annotations

import asyncio
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import get_worker
from numpy.typing import NDArray

from woodlot.algorithms.conclusion import conclude
from woodlot.algorithms.forest import ForestTraining
from woodlot.algorithms.training import Plan, Round, Training
from woodlot.dask.binning import BinnedPart, Binning
from woodlot.dask.cluster import TICK, Contact
from woodlot.dask.exchange import Exchange, Operation, Traffic, Values
from woodlot.engine.dataset import Dataset, balance_classes, scale_weights
from woodlot.engine.peers import Peers
from woodlot.model.ensemble import Model


@dataclass(frozen=True, eq=False)
class Job:
    """What every worker is told."""

    plan: Plan
    binning: Binning
    balanced: bool
    n_unseen: int | None
    """How many out-of-bag or held-out rows to send back, over all workers; None for all."""


@dataclass(frozen=True, eq=False)
class UnseenRows:
    """Raw scores from trees that were not grown on these rows."""

    rows: NDArray[np.int64]
    """Positions among all the rows given."""
    scores: NDArray[np.float64]
    target: NDArray[Any]
    weights: NDArray[np.float64] | None


@dataclass(eq=False)
class Outcome:
    model: Model | None = None
    """From the first worker only, as are the warnings."""
    warnings: list[str] = field(default_factory=list)
    unseen: UnseenRows | None = None
    traffic: Traffic = field(default_factory=Traffic)


class Trainer:
    """It trains in a thread of its own, which ends soon after Dask lets go of the actor.

    Its public methods are coroutines: they need no thread of Dask's, so they answer at once even
    while other fits share the worker. What passes to and from the client is pickled whole.
    """

    def __init__(self, job: Job, parts: Sequence[BinnedPart], n_threads: int) -> None:
        self._worker, self._job, self._n_threads = get_worker(), job, n_threads
        self._places = [(part.place, part.targets.rows) for part in parts]
        self._target = np.concatenate([part.targets.target for part in parts])
        weights = [part.targets.weights for part in parts if part.targets.weights is not None]
        self._weights = np.concatenate(weights) if weights else None
        self._table = job.binning.empty_table(len(self._target))
        for j in range(len(self._table.features)):
            np.concatenate([part.columns[j] for part in parts], out=self._table.column(j))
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
        """Begins to grow some of a forest's trees: for each batch, the first and how many."""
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
            except Exception as error:
                self._end = pickle.dumps(error)
            self._worker.loop.add_callback(self._ended.set)

        self._end, self._ended = None, asyncio.Event()
        threading.Thread(target=run, name="woodlot-training", daemon=True).start()

    def _start(self) -> Training:
        survey, n_threads = self._job.binning.survey, self._n_threads
        classes, peers = survey.reader.classes, Peers(survey.n_rows)
        if self._size > 1:
            first_row = self._places[0][0].first_row
            peers = Peers(survey.n_rows, first_row, self._rank, self._size, self._exchange.reduce)
        if self._job.balanced and classes is not None:
            weights = balance_classes(self._weights, self._target, len(classes), peers, n_threads)
        else:
            weights = scale_weights(self._weights, peers, n_threads)
        data = Dataset(
            table=self._table,
            target=self._target,
            classes=classes,
            target_name=survey.target_name,
            weights=weights,
            peers=peers,
            n_threads=n_threads,
        )
        return self._job.plan.start(data)

    def _grow(self, batches: Sequence[Sequence[int]]) -> Outcome:
        training = self._start()
        assert isinstance(training, ForestTraining)
        for first, n in batches:
            self._exchange.check()
            self._rounds.append(pickle.dumps(training.grow(first, n)))
        return Outcome()

    def _train(self, rounds: list[Round]) -> Outcome:
        training, is_first = self._start(), self._rank == 0
        for round_ in training.rounds(tuple(rounds)):
            self._exchange.check()
            rounds.append(round_)
            if is_first:
                self._rounds.append(pickle.dumps([round_]))
        with warnings.catch_warnings(record=True) if is_first else nullcontext() as caught:
            model = conclude(training, rounds, self._job.plan.seed)
        return Outcome(
            model=model if is_first else None,
            warnings=[str(w.message) for w in caught or () if w.category is UserWarning],
            unseen=self._unseen(training, model),
            traffic=self._exchange.traffic,
        )

    def _unseen(self, training: Training, model: Model) -> UnseenRows | None:
        size, data = self._job.n_unseen, training.data
        unseen = None if size == 0 else training.unseen(model, size)
        if unseen is None:
            return None
        given = np.concatenate(
            [at.first_given + (np.arange(at.n_rows) if r is None else r) for at, r in self._places]
        )
        weights = None if data.weights is None else data.weights[unseen.rows]
        return UnseenRows(given[unseen.rows], unseen.scores, data.target[unseen.rows], weights)
