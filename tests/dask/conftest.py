"""Clusters of real processes, an awkward table, and the comparison of two models."""

import dataclasses
import logging
import threading
import time
from collections.abc import Mapping
from contextlib import contextmanager
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

from woodlot.tuning.trials import Trials


def differences(a, b, path="model"):
    if dataclasses.is_dataclass(a) and type(a) is type(b):
        for field in dataclasses.fields(a):
            name = field.name
            yield from differences(getattr(a, name), getattr(b, name), f"{path}.{name}")
    elif isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys():
        for key in a:
            yield from differences(a[key], b[key], f"{path}[{key!r}]")
    elif isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        for i, pair in enumerate(zip(a, b, strict=True)):
            yield from differences(*pair, f"{path}[{i}]")
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        bits = (lambda x: x.tolist()) if a.dtype == object else (lambda x: x.tobytes())
        if (a.dtype, a.shape, bits(a)) != (b.dtype, b.shape, bits(b)):
            yield path
    elif type(a) is not type(b) or a != b:
        yield path


@pytest.fixture(scope="session")
def assert_same():
    """Every field of two models, down to each array's bytes."""

    def check(model, expected):
        assert list(differences(model, expected)) == []

    return check


@pytest.fixture(scope="session")
def table():
    """Return a table in which only the last rows have one category and one class."""
    rng, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "smooth": rng.normal(size=n),
            "patchy": np.where(rng.random(n) < 0.2, np.nan, rng.exponential(size=n)),
            "few": rng.integers(0, 5, n),
            "sorted": np.arange(n) // 3,
            "flag": rng.random(n) < 0.3,
            "town": pd.array([f"town {i}" for i in rng.integers(0, 30, n)], dtype="string"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    X.loc[n - 40 :, "town"] = "far away"
    signal = X.smooth + X.few * X.flag + X.town.str.len() % 3 + X.day.dt.month / 6
    number = (signal + rng.normal(size=n)).astype(float)
    three = np.where(X.index >= n - 25, "rare", np.where(number > 3, "high", "low"))
    targets = pd.DataFrame(
        {
            "number": number,
            "positive": np.exp(number / 3),
            "two": number > 3,
            "three": pd.array(three, dtype="string"),
            "weight": rng.exponential(size=n),
        }
    )
    return X, targets


@pytest.fixture(scope="session")
def frame(table):
    """Some queries lie across a cut, and the others are scattered over every partition."""
    (X, targets), rng = table, np.random.default_rng(1)
    n, number = len(X), targets.number
    words = np.array(["good", "bad", "fine", "poor", "late", "cheap", "warm", "slow", "new", "old"])
    notes = [" ".join(rng.choice(words, 6)) + (" great" if y > 4 else " dull") for y in number]
    return pd.concat([X, targets], axis=1).assign(
        exposure=rng.normal(size=n) / 3,
        query=np.where(X.index % 5, X.index // 17, 1000 + X.index % 15),
        shop=pd.array([f"shop {i}" for i in rng.integers(0, 60, n)], dtype="string"),
        relevance=number.clip(0, 4).astype(int),
        event=rng.random(n) < 0.7,
        lasted=np.ceil(50 / targets.positive),
        last_rows=X.index >= 1480,
        note=pd.array(notes, dtype="string"),
    )


@pytest.fixture(scope="session")
def start_cluster():
    """Start a cluster. Its workers are forked after the imports, which take seconds."""
    settings = {
        "distributed.worker.multiprocessing-method": "forkserver",
        "distributed.worker.profile.enabled": False,
    }
    with dask.config.set(settings):
        modules = ["woodlot.dask", "woodlot.estimators.loading", "pyarrow.dataset"]
        get_mp_context().set_forkserver_preload(modules)

    @contextmanager
    def start(n_workers, **options):
        any_port = {"dashboard_address": "127.0.0.1:0"}
        address = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": any_port}
        options = {"threads_per_worker": 1, "silence_logs": logging.CRITICAL} | address | options
        with (
            dask.config.set(settings),
            LocalCluster(n_workers=n_workers, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client

    return start


@pytest.fixture
def short_trials(monkeypatch):
    """End trial models after a few rounds, not hundreds. The workers must be in this process."""
    usual = Trials._quick

    def short(self, splitter, n_rounds, patience):
        return usual(self, splitter, min(n_rounds, 6), patience and 2)

    monkeypatch.setattr(Trials, "_quick", short)


@pytest.fixture(scope="session")
def in_partitions():
    """Return a pandas table as a Dask one, cut at these rows."""

    def cut(frame, cuts):
        pieces = [dask.delayed(frame.iloc[start:end]) for start, end in pairwise(cuts)]
        return dd.from_delayed(pieces, meta=frame.iloc[:0])

    return cut


@pytest.fixture(scope="session")
def assert_tidy():
    """Return a check that no task, actor or training thread is left."""

    def on_worker(dask_worker):
        threads = [t.name for t in threading.enumerate() if t.name.startswith("woodlot")]
        return [*dask_worker.state.tasks, *dask_worker.state.actors, *threads]

    def check(client):
        end = time.monotonic() + 20
        while any((left := client.run(on_worker)).values()) and time.monotonic() < end:
            time.sleep(0.1)
        assert not any(left.values()), left

    return check
