"""The demands that training makes of the scheduler, and of the version of Dask."""

import time

import dask.array as da
import distributed
import pytest

import woodlot as w
from woodlot.dask.cluster import Cluster

X = da.random.default_rng(0).normal(size=(300, 2), chunks=(100, 2))


def test_an_adaptive_cluster_keeps_its_workers_until_the_fit_ends(start_cluster):
    counts = []

    def adapt(round_):
        client.cluster.adapt(minimum=1, maximum=3, interval="20ms", wait_count=1)
        for _ in range(10):
            time.sleep(0.1)
            counts.append(len(client.nthreads()))
        raise InterruptedError

    with start_cluster(3, processes=False, protocol="tcp") as client:
        estimator = w.GradientBoostingRegressor(preset="textbook", n_estimators=10**6)
        with pytest.raises(InterruptedError):
            w.dask.fit(estimator, X, X[:, 0], client=client, callbacks=[adapt])
        assert counts == [3] * 10
        end = time.monotonic() + 30
        while len(client.nthreads()) > 1 and time.monotonic() < end:
            time.sleep(0.1)
        assert len(client.nthreads()) == 1


def test_workers_do_not_come_from_the_clients_cache(start_cluster, monkeypatch):
    with (
        start_cluster(2, processes=False, protocol="tcp") as client,
        monkeypatch.context() as patch,
    ):
        patch.setattr(client, "scheduler_info", lambda **_: {"workers": {}})
        assert [worker.address for worker in Cluster(client).workers()] == sorted(client.nthreads())


@pytest.mark.parametrize("changed", [None, lambda self, key, method: None])
def test_a_dask_without_what_training_calls_is_refused(monkeypatch, changed):
    monkeypatch.setattr(distributed.Worker, "actor_execute", changed)
    with pytest.raises(RuntimeError, match=r"Worker\.actor_execute is not as it expects.*install"):
        w.dask.fit(w.DecisionTreeRegressor(), X, X[:, 0])
