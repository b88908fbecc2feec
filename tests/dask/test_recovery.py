"""Clusters of other sizes, and workers that die, freeze or run short of memory."""

import os
import signal
import time
from collections import deque

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import woodlot as w
from woodlot.dask import coordinator, trainer
from woodlot.dask.cluster import ClusterError

CUTS = [0, 0, 37, 600, 600, 1100, 1470, 1500]
BOOSTER = w.GradientBoostingClassifier(n_estimators=5, n_folds=2, n_iter_no_change=5)


@pytest.fixture
def strike(monkeypatch, tmp_path):
    """Signal a worker once the client has a round, and give the rounds done at each start."""
    has_struck = tmp_path / "struck"

    class Stalling(deque):
        """Keeps the training from ending first."""

        def append(self, rounds):
            super().append(rounds)
            while not has_struck.exists():
                time.sleep(0.05)

    def stall():
        trainer.deque = Stalling
        return os.getpid()

    def arrange(client, rank, how=signal.SIGKILL):
        starts, hire = [], coordinator.Coordinator._start_trainers
        usual_rounds = coordinator.Coordinator.rounds
        _, pid = sorted(client.run(stall).items())[rank]

        def counted(self, shares):
            starts.append(len(self._done))
            return hire(self, shares)

        def struck(self):
            rounds = usual_rounds(self)
            yield next(rounds)
            os.kill(pid, how)
            has_struck.touch()
            yield from rounds

        monkeypatch.setattr(coordinator.Coordinator, "_start_trainers", counted)
        monkeypatch.setattr(coordinator.Coordinator, "rounds", struck)
        return starts

    return arrange


@pytest.fixture
def check(table, in_partitions, assert_same, assert_tidy):
    def both_ways(client, estimator, target):
        X, y = table[0], table[1][target]
        lazy = in_partitions(X.assign(**{target: y}), CUTS)
        fitted = w.dask.fit(clone(estimator), lazy[list(X)], lazy[target], client=client)
        assert_same(fitted._model, clone(estimator).fit(X, y)._model)
        assert_tidy(client)

    return both_ways


@pytest.mark.parametrize(
    "options",
    [
        {"n_workers": 1},
        {"n_workers": 2, "threads_per_worker": 2},
        {"n_workers": 7, "processes": False, "protocol": "tcp"},
    ],
    ids=["one", "two", "a deeper tree of workers, in one process"],
)
def test_any_number_of_workers(start_cluster, check, assert_same, options):
    X = np.random.default_rng(0).normal(size=(700, 3))
    with start_cluster(**options) as client:
        check(client, BOOSTER, "three")
        check(client, w.RandomForestRegressor(n_estimators=5, max_depth=5), "number")
        estimator, lazy = w.AdaBoostRegressor(n_estimators=3), da.from_array(X, (100, 3))
        fitted = w.dask.fit(clone(estimator), lazy, lazy[:, 0], client=client)
    assert_same(fitted._model, estimator.fit(X, X[:, 0])._model)


@pytest.fixture(scope="module")
def pair(start_cluster):
    """Two workers, which Dask replaces when they die."""
    with start_cluster(2) as client:
        yield client


@pytest.mark.parametrize(
    ("estimator", "target", "rank"),
    [
        (BOOSTER, "three", 0),
        (w.AdaBoostRegressor(n_estimators=5), "number", -1),
        (w.RandomForestRegressor(n_estimators=9, max_depth=7), "number", -1),
    ],
    ids=["boosting", "adaboost", "forest"],
)
def test_the_same_model_after_a_worker_is_killed(pair, strike, check, estimator, target, rank):
    pair.wait_for_workers(2, timeout=30)
    starts = strike(pair, rank)
    check(pair, estimator, target)
    assert starts[0] == 0 < starts[1] < estimator.n_estimators


def test_lost_scattered_data_is_an_error(pair, strike, table, assert_tidy):
    pair.wait_for_workers(2, timeout=30)
    frame = table[0].assign(y=table[1].three)
    pieces = [
        pair.scatter(frame.iloc[750 * i : 750 * (i + 1)], workers=[address])
        for i, address in enumerate(sorted(pair.nthreads()))
    ]
    lazy = dd.from_delayed(pieces, meta=frame.iloc[:0])
    strike(pair, 0)
    with pytest.raises(ClusterError, match="cannot compute it again"):
        w.dask.fit(clone(BOOSTER), lazy.drop(columns="y"), lazy.y, client=pair)
    pair.cancel(pieces)
    assert_tidy(pair)


def test_a_worker_that_is_not_replaced(start_cluster, strike, check, monkeypatch):
    monkeypatch.setattr(coordinator, "_RESTART_SECONDS", 0)
    with start_cluster(2) as client:
        for nanny in client.cluster.workers.values():
            nanny.process.on_exit = None
        starts = strike(client, 0)
        check(client, BOOSTER, "three")
        assert starts[1] > 0
        assert len(client.nthreads()) == 1


def test_a_frozen_worker(start_cluster, strike, check):
    with dask.config.set({"distributed.scheduler.worker-ttl": "4s"}), start_cluster(2) as client:
        starts = strike(client, 0, signal.SIGSTOP)
        check(client, BOOSTER, "three")
        assert starts[1] > 0


def test_no_workers(start_cluster):
    X = da.zeros((4, 2))
    with (
        start_cluster(0) as client,
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(ClusterError, match="no workers for 1 seconds"),
    ):
        w.dask.fit(w.DecisionTreeRegressor(), X, X[:, 0], client=client)


def test_a_table_larger_than_the_workers_memory(start_cluster, tmp_path):
    n_files, n_rows, n_columns, limit = 64, 50_000, 50, 600_000_000
    assert n_files * n_rows * n_columns * 8 > 2 * limit
    values = np.random.default_rng(0).integers(0, 4, (n_rows, n_columns)).astype(np.float64)
    frame = pd.DataFrame(values).add_prefix("x").assign(y=values[:, 7] > 1)
    frame.to_parquet(tmp_path / "part.0.parquet")
    for i in range(1, n_files):
        os.link(tmp_path / "part.0.parquet", tmp_path / f"part.{i}.parquet")
    lazy = dd.read_parquet(tmp_path)
    no_disk = {"distributed.worker.memory.target": False, "distributed.worker.memory.spill": False}
    with dask.config.set(no_disk), start_cluster(2, memory_limit=limit) as client:
        workers = client.nthreads()
        estimator = w.GradientBoostingClassifier(preset="textbook", n_estimators=2)
        w.dask.fit(estimator, lazy.drop(columns="y"), lazy.y, client=client)
        assert client.nthreads() == workers
    assert estimator._model.n_rows == n_files * n_rows
    assert estimator.score(frame, frame.y) == 1.0
