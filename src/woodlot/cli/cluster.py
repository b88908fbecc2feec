"""Training on a Dask cluster, from Parquet files that the workers read."""

import glob
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import polars as pl

from woodlot.cli.anomalies import score_piece, scores_of_pieces, without_labels
from woodlot.cli.inputs import announce_left_out, for_training, with_targets
from woodlot.cli.options import ColumnRoles
from woodlot.cli.task import task_of_targets
from woodlot.cli.training import Scores, scores_of
from woodlot.estimators.base import Estimator, model_of
from woodlot.estimators.families import MOST_NUMBERED_CLASSES
from woodlot.extras import needing
from woodlot.io.tables import ReadOptions, read_for_training
from woodlot.io.tables.formats.parquet import accepting_any_zone
from woodlot.tasks import Task

with needing("dask"):
    from dask.delayed import delayed
    from distributed import Client, KilledWorker, LocalCluster

    from woodlot.dask.cluster import ClusterError
    from woodlot.dask.fitting import fit_partitions

_MOST_SCORED = 100_000
_MOST_FLAGGED = 10_000_000
"""The most rows whose anomaly scores are fetched. Known anomalies are too rare for fewer."""
_MOST_GLANCED = 2_000


def fit_on_cluster(
    scheduler: str,
    pattern: str,
    reading: ReadOptions,
    roles: ColumnRoles,
    task: Task | None,
    estimator_for: Callable[[Task], Estimator],
) -> tuple[Estimator, Scores]:
    """Fit on Parquet files, taken in the order of their names. Each file is a partition."""
    files = _files(pattern)
    with _connected(scheduler) as client:
        if task is None or (roles.targets and roles.drop_missing_target):
            glances = [delayed(_glance)(file, reading, roles) for file in files]
            samples, n_left_out, n_kept = zip(*client.compute(glances, sync=True), strict=True)
            announce_left_out(sum(n_left_out), sum(n_kept))
            task = task or task_of_targets(pl.concat(samples, how="vertical_relaxed"))
        estimator = estimator_for(task)
        partitions = [delayed(_partition)(file, reading, roles, task) for file in files]
        if not task.learns_from_y:
            return estimator, _fit_and_flag(estimator, partitions, client)
        result = fit_partitions(estimator, partitions, client, _MOST_SCORED)
    return estimator, scores_of(estimator, result)


def _fit_and_flag(estimator: Estimator, partitions: list[Any], client: Any) -> Scores:
    result = fit_partitions(estimator, list(map(delayed(without_labels), partitions)), client)
    model = delayed(model_of(estimator), traverse=False)
    step = math.ceil(result.n_given / _MOST_FLAGGED)
    pieces = [delayed(score_piece)(model, partition, 1, step) for partition in partitions]
    return scores_of_pieces(estimator, client.compute(pieces, sync=True))


def _files(pattern: str) -> list[str]:
    """Return the Parquet files that match the pattern and have rows."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        names = [str(file) for file in path.glob("*.parquet")]
    else:
        names = [str(path)] if path.exists() else glob.glob(str(path))
    files = [str(Path(name).absolute()) for name in sorted(names) if _count_rows(name)]
    if not files:
        raise click.UsageError(f"No Parquet file with rows matches {pattern}.")
    return files


def _count_rows(name: str) -> int:
    if Path(name).is_dir():
        raise click.UsageError(f"{name} is a folder. Give a pattern that matches only files.")
    try:
        with accepting_any_zone():
            return pl.scan_parquet(name, glob=False).select(pl.len()).collect().item()
    except pl.exceptions.PolarsError:
        raise click.UsageError(f"--scheduler needs Parquet files, but {name} is not one.") from None


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    try:
        if scheduler == "local":
            how = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
            with LocalCluster(**how) as cluster, Client(cluster) as client:
                yield client
        else:
            with Client(scheduler) as client:
                yield client
    except (ClusterError, KilledWorker) as error:
        raise click.ClickException(str(error)) from None


def _partition(file: str, reading: ReadOptions, roles: ColumnRoles, task: Task) -> Any:
    return for_training(file, reading, roles, task).given


def _glance(file: str, reading: ReadOptions, roles: ColumnRoles) -> tuple[pl.DataFrame, int, int]:
    """Return enough targets to settle the task, and the numbers of rows left out and kept."""
    contents, is_kept = with_targets(
        read_for_training(file, reading, required=roles.names()), roles
    )
    y = contents.frame[list(roles.targets)]
    # A sample shows how common each value is, which tells counts from classes.
    is_sampled = pl.int_range(pl.len()).shuffle(seed=0) < _MOST_GLANCED
    is_new = pl.all().is_first_distinct()
    is_rare = pl.any_horizontal(is_new & (is_new.cum_sum() <= MOST_NUMBERED_CLASSES + 1))
    return y.filter(is_sampled | is_rare), len(is_kept) - y.height, y.height
