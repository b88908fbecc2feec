"""A cluster grows the same isolation forest and the same causal forest as a local fit."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import woodlot as w
from woodlot.config import causal, isolation
from woodlot.dask import coordinator

CUTS = [0, 0, 1, 37, 600, 1100, 1500]
FEATURES = ["smooth", "patchy", "town", "day", "flag"]


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(2, processes=False, protocol="tcp") as client:
        yield client


@pytest.fixture(params=["by trees", "by rows"])
def _sharing(request, monkeypatch):
    if request.param == "by rows":
        monkeypatch.setattr(coordinator, "_MEMORY_SHARE", 0.0)


@pytest.mark.usefixtures("_sharing")
@pytest.mark.parametrize("is_weighted", [False, True])
def test_isolation(is_weighted, client, frame, in_partitions, assert_same, monkeypatch):
    # The sample then has no row of the smallest partition.
    monkeypatch.setattr(isolation, "_ROWS_BINNED_PER_DRAW", 1)
    model = w.IsolationForest(3, max_samples=32, contamination=0.1, max_features=0.8)
    lazy = in_partitions(frame, CUTS)
    expected = clone(model).fit(frame[FEATURES], None, frame.weight if is_weighted else None)
    weights = lazy.weight if is_weighted else None
    w.dask.fit(model, lazy[FEATURES], sample_weight=weights, client=client)
    assert_same(model._model, expected._model)


@pytest.mark.usefixtures("_sharing")
def test_effects(client, frame, in_partitions, assert_same, monkeypatch):
    # Each round of the centring takes many round trips.
    few = {"n_rounds": 2, "rate": 0.3}
    monkeypatch.setattr(causal, "_faster", lambda settings: replace(settings, **few))
    monkeypatch.setattr(causal, "_N_FOLDS", 2)
    rng, rows = np.random.default_rng(0), frame[:150]
    # The first partitions hold one treatment each.
    offer = np.r_[["yes"] * 5, ["no"] * 5, rng.choice(["no", "yes"], 140)]
    rows = rows.assign(
        offer=pd.array(offer, "string"), gain=rng.normal(size=150) + (offer == "yes")
    )
    model, lazy = w.CausalForest(4, max_depth=2), in_partitions(rows, [0, 0, 5, 10, 80, 150])
    columns, roles = ["smooth", "flag", "offer", "shop"], {"treatment": "offer", "groups": "shop"}
    expected = clone(model).fit(rows[columns], rows.gain, rows.weight, **roles)
    w.dask.fit(model, lazy[columns], lazy.gain, lazy.weight, client, **roles)
    assert_same(model._model, expected._model)
    assert_array_equal(client.compute(w.dask.predict(model, lazy)).result(), model.predict(rows))


def test_an_array_is_fitted_and_scored(client, assert_same):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model, lazy = w.IsolationForest(3), da.from_array(X, (100, 3))
    w.dask.fit(model, lazy, client=client)
    assert_same(model._model, clone(model).fit(X)._model)
    assert_array_equal(client.compute(w.dask.predict(model, lazy)).result(), model.predict(X))
    scores = client.compute(w.dask.score_samples(model, lazy)).result()
    assert_array_equal(scores, model.score_samples(X))


def test_a_frame_is_scored(client, frame, in_partitions):
    model = w.IsolationForest(3).fit(frame[FEATURES])
    scores = client.compute(w.dask.score_samples(model, in_partitions(frame, CUTS))).result()
    assert_array_equal(scores, model.score_samples(frame))


def test_refusals(client, frame, in_partitions):
    lazy = in_partitions(frame, CUTS)
    with pytest.raises(TypeError, match="CausalForest needs y"):
        w.dask.fit(w.CausalForest(), lazy[FEATURES], treatment="flag", client=client)
    with pytest.raises(ValueError, match="needs treatment="):
        w.dask.fit(w.CausalForest(), lazy[FEATURES], lazy.number, client=client)
    with pytest.raises(ValueError, match="takes no treatment"):
        w.dask.fit(w.IsolationForest(), lazy[FEATURES], treatment="flag", client=client)
    with pytest.raises(TypeError, match="score_samples needs a Woodlot isolation forest"):
        w.dask.score_samples(w.CausalForest(), lazy)
