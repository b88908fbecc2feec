"""Sharing the work among the workers, and again among those that are left when one dies."""

import pickle
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from woodlot.algorithms.rounds import Round
from woodlot.dask.cluster import Cluster, ClusterError, Contact, Worker, WorkerLostError
from woodlot.dask.trainer import Trainer
from woodlot.fit import FitResult, Job
from woodlot.tuning.forest_method import ForestMethod

_MOST_FAILURES = 3
"""The most workers that may be lost in a row, with no round gained between them."""
_RESTART_SECONDS = 5
"""The time that Dask gets to replace a dead worker, whose rows the others may have no room for."""
_COPIES = 3
"""The bins' copies: the table by columns, the table by rows, and room for its padding."""
_STATE_BYTES = 64
"""The bytes that a row needs for its target and weight, and again in each thread's tree."""
_MEMORY_SHARE = 0.4
"""The share of a worker's memory for rows. Dask starts to spill at 0.6, and trees need room too."""


class Coordinator:
    """The client's side of a fit. It keeps the rounds, which are all that a new start needs."""

    def __init__(self, cluster: Cluster, partitions: Sequence[Any], job: Job) -> None:
        self.results: list[FitResult] = []
        """The result from each worker that finished the model, once the rounds are over."""
        self._cluster, self._partitions, self._job = cluster, partitions, job
        self._places = job.binning.survey.places
        self._is_forest = isinstance(job.plan.method, ForestMethod)
        self._n_rounds: int | None = None
        """The number of rounds to end at, once a callback has ended the fit."""
        self._done: list[Round] = []
        self._parts: list[Any] = []
        self._actors: list[Any] = []

    def rounds(self) -> Iterator[Round]:
        """Yield each round once. A forest's may come in any order."""
        failures = 0
        while True:
            n_done = len(self._done)
            self._bin()
            workers = self._cluster.running_workers()
            try:
                yield from (self._by_trees if self._fits_each(workers) else self._by_rows)(workers)
                return
            except WorkerLostError as error:
                failures = 1 if len(self._done) > n_done else failures + 1
                if failures > _MOST_FAILURES:
                    raise ClusterError(
                        f"Training lost a worker {failures} times without gaining a round. "
                        f"{error} The workers may be short of memory, or unable to reach each "
                        "other."
                    ) from error
            self._cluster.release(self._actors)
            self._cluster.await_replacements(workers, _RESTART_SECONDS)

    def end_after(self, n_rounds: int) -> None:
        """End the fit where a callback did. The workers are further on, so they start again."""
        self._cluster.release(self._actors)
        self._n_rounds = n_rounds
        if self._is_forest:
            self._done = [round_ for round_ in self._done if round_.number < n_rounds]
        del self._done[n_rounds:]
        for _ in self.rounds():
            pass

    def _bin(self) -> None:
        bin_at, places = self._job.binning.bin, self._places.items()
        tasks = ((partial(bin_at, place), self._partitions[number]) for number, place in places)
        self._parts = self._cluster.start(tasks)
        self._cluster.wait(self._parts)

    def _by_rows(self, workers: list[Worker]) -> Iterator[Round]:
        sizes = [place.n_rows for place in self._places.values()]
        runs = share_out(sizes, [self._threads(worker) for worker in workers])
        shares = {w: self._parts[run] for w, run in zip(workers, runs, strict=True)}
        contacts = self._start_trainers({w: parts for w, parts in shares.items() if parts})
        self._cluster.ask("join", {at: (contacts, rank) for rank, at in enumerate(contacts)})
        yield from self._train(contacts)

    def _by_trees(self, workers: list[Worker]) -> Iterator[Round]:
        """Give each worker all the rows and some of the trees. The first then makes the model."""
        grown = {round_.number for round_ in self._done}
        missing = sorted(set(range(self._n_rounds or self._job.plan.method.n_rounds)) - grown)
        workers = workers[: max(1, len(missing))]
        contacts = self._start_trainers(dict.fromkeys(workers, self._parts))
        self._cluster.ask("join", {at: ([at], 0) for at in contacts})
        threads = [self._threads(worker) for worker in workers]
        shares = zip(contacts, share_out([1] * len(missing), threads), threads, strict=True)
        self._cluster.ask("grow", {at: (_batches(missing[run], n),) for at, run, n in shares})
        yield from self._follow(contacts)
        self._cluster.release(self._actors[1:])
        yield from self._train(contacts[:1])

    def _start_trainers(self, shares: dict[Worker, list[Any]]) -> list[Contact]:
        """Start an actor on each of these workers, with its share of the partitions."""
        addresses, self._actors = [worker.address for worker in shares], []
        self._cluster.hold(addresses)
        for worker, parts in shares.items():
            trainer = partial(Trainer, self._job, n_threads=self._threads(worker))
            actor = self._cluster.submit(trainer, parts, workers=[worker.address], actor=True)
            self._actors.append(actor)
        # Binning again after a loss is cheaper than holding every row once more all along.
        self._cluster.release(self._parts)
        self._cluster.wait(self._actors, addresses)
        return [(at, actor.key) for at, actor in zip(addresses, self._actors, strict=True)]

    def _train(self, contacts: list[Contact]) -> Iterator[Round]:
        # Other rounds come in order, and a blend's numbers begin again with each candidate.
        if self._is_forest:
            self._done.sort(key=lambda round_: round_.number)
        arguments = pickle.dumps(self._done), self._n_rounds
        self._cluster.ask("train", dict.fromkeys(contacts, arguments))
        self.results = yield from self._follow(contacts)

    def _follow(self, contacts: list[Contact]) -> Generator[Round, None, list[FitResult]]:
        """Yield the new rounds until every actor has its result, and return the results."""
        ends: dict[Contact, Any] = dict.fromkeys(contacts)
        while busy := {contact: () for contact, end in ends.items() if end is None}:
            for contact, news in zip(busy, self._cluster.ask("news", busy), strict=True):
                batches, end = pickle.loads(news)
                ends[contact] = end and pickle.loads(end)
                for rounds in map(pickle.loads, batches):
                    self._done += rounds
                    yield from rounds
            if errors := [end for end in ends.values() if isinstance(end, Exception)]:
                raise min(errors, key=lambda error: isinstance(error, WorkerLostError))
        return list(ends.values())

    def _threads(self, worker: Worker) -> int:
        """Count `n_jobs` among the threads that Dask gives the worker."""
        n_jobs = self._job.plan.config.n_jobs or 1
        return (
            max(1, worker.n_threads + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, worker.n_threads)
        )

    def _fits_each(self, workers: list[Worker]) -> bool:
        """Tell whether this is a forest, and every worker has room for all its rows."""
        matrix, n_rows = self._job.binning.empty_matrix(0), self._job.binning.survey.shape.n_rows
        bins = _COPIES * sum(matrix.column(j).itemsize for j in range(len(matrix.features)))
        return self._is_forest and all(
            n_rows * (bins + _STATE_BYTES * (1 + self._threads(worker)))
            <= _MEMORY_SHARE * worker.memory
            for worker in workers
        )


def share_out(sizes: Sequence[int], shares: Sequence[int]) -> list[slice]:
    """Return a run of the items for each share. An item goes where its middle falls."""
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    ends = middles.searchsorted(np.cumsum(shares) / sum(shares) * sum(sizes)).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _batches(numbers: Sequence[int], size: int) -> list[Sequence[int]]:
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]
