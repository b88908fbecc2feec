"""Fitting an estimator on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from distributed import get_client

from woodlot.algorithms.rounds import Progress
from woodlot.dask.cluster import Cluster
from woodlot.dask.compatibility import check_internals
from woodlot.dask.coordinator import Coordinator
from woodlot.dask.local_graphs import as_local_graphs
from woodlot.dask.partitions import split
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.pieces import Piece, R, T
from woodlot.estimators.base import Estimator, fit_estimator
from woodlot.estimators.families import check_fit_arguments
from woodlot.fit import FitResult, Job

E = TypeVar("E", bound=Estimator)


def fit(
    estimator: E,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    client: Any = None,
    *,
    offset: Any = None,
    groups: Any = None,
    time: Any = None,
    treatment: Any = None,
    callbacks: Any = None,
    checkpoint: None = None,
) -> E:
    """Fit an estimator on a Dask cluster, to the very model that its own `fit` would give.

    Training goes on if a worker dies. If it fails or is interrupted, the estimator stays as it
    was.

    Parameters
    ----------
    estimator
        Any of Woodlot's, without `warm_start`. Its `n_jobs` counts among each worker's threads.
    X
        A Dask data frame or array. Each partition is computed more than once, and must be the
        same each time.
    y, sample_weight
        Dask series or arrays, whose rows are divided into partitions as those of `X` are. An
        `IsolationForest` needs no `y`, and ignores one.
    client
        A `dask.distributed.Client`; by default, the current one.
    offset, groups, time, treatment
        As for the estimator's own `fit`: a column's name, or a Dask series or array like `y`.
    callbacks
        As for the estimator's own `fit`. They run on the client.
    checkpoint
        It is refused, since it is for a fit on one machine.

    Returns
    -------
    estimator
        The one that was given, now fitted. It no longer needs the cluster.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of Woodlot's, not {estimator!r:.80}.")
    if checkpoint is not None:
        raise ValueError(
            "checkpoint is not available on a cluster, which goes on by itself if a worker dies. "
            "Leave it out."
        )
    by_row = {"offset": offset, "groups": groups, "time": time, "treatment": treatment}
    check_fit_arguments(estimator, **by_row, callbacks=callbacks)
    if not estimator._task.learns_from_y:
        y = None
    elif y is None:
        raise TypeError(f"{type(estimator).__name__} needs y, as a Dask series or array.")
    partitions = split(X, y, sample_weight=sample_weight, **by_row)
    fit_partitions(estimator, partitions, client, callbacks=callbacks)
    return estimator


def fit_partitions(
    estimator: Estimator,
    partitions: Sequence[Any],
    client: Any = None,
    n_out_of_sample: int = 0,
    callbacks: Any = None,
) -> FitResult:
    """Fit on a delayed `FitArguments` for each partition."""
    if getattr(estimator, "warm_start", False):
        raise ValueError("warm_start is not available on a cluster. Set warm_start=False.")
    if getattr(estimator, "cv", None) is not None:
        raise ValueError("cv is not available on a cluster. Use groups=, time= or n_folds.")
    if getattr(estimator, "device", "cpu") != "cpu":
        raise ValueError("A GPU is not available on a cluster. Set device='cpu'.")
    if not partitions:
        raise ValueError("X has no partitions, so there is nothing to learn from.")
    with Cluster(_usable(client)) as cluster:
        return fit_estimator(estimator, _Workers(cluster, partitions), callbacks, n_out_of_sample)


class _Workers:
    """A cluster's workers, as `woodlot.fit` sees them."""

    validation = None

    def __init__(self, cluster: Cluster, partitions: Sequence[Any]) -> None:
        self._cluster, self._partitions = cluster, as_local_graphs(partitions)

    def __len__(self) -> int:
        return len(self._partitions)

    def count_threads(self, n_jobs: int | None) -> int:
        """Return 1, since Dask already runs a task on each of its threads."""
        return 1

    def map(self, tasks: Mapping[int, Callable[[Piece], T]], combine: Callable[[list[T]], R]) -> R:
        cluster = self._cluster
        futures = cluster.start((task, self._partitions[i]) for i, task in tasks.items())
        combined = cluster.submit(combine, futures)
        [answer] = cluster.results([combined])
        cluster.release([*futures, combined])
        return answer

    def run(self, job: Job, progress: Progress) -> FitResult:
        coordinator = Coordinator(self._cluster, self._partitions, job)
        done = progress.follow(coordinator.rounds())
        if not coordinator.results:
            coordinator.end_after(len(done))
        results = coordinator.results
        return replace(
            results[0],
            out_of_sample=_joined([result.out_of_sample for result in results]),
            beside_copies=_joined([result.beside_copies for result in results]),
        )


def _joined(by_worker: Sequence[OutOfSample | None]) -> OutOfSample | None:
    parts = [part for part in by_worker if part]
    return OutOfSample.concatenate(parts) if parts else None


def _usable(client: Any) -> Any:
    check_internals()
    try:
        client = client or get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one with dask.distributed.Client(), or pass client=."
        ) from None
    if getattr(client, "status", None) != "running" or client.asynchronous:
        raise ValueError(f"client must be an open, synchronous Dask Client, not {client!r:.80}.")
    return client
