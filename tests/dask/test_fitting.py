"""Fits on real worker processes, against the estimators' own."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import woodlot as w
from woodlot.dask import crew, exchange
from woodlot.dask.fitting import fit_partitions
from woodlot.dask.partitions import split

CUTS = [0, 0, 37, 600, 600, 1100, 1470, 1500]
EARLY = {"n_estimators": 8, "n_iter_no_change": 2, "learning_rate": 0.9}
FAMILIES = [
    (w.GradientBoostingClassifier(**EARLY, n_folds=2), "three"),
    (w.GradientBoostingRegressor(preset="textbook", n_estimators=4), "number"),
    (w.AdaBoostClassifier(n_estimators=4), "three"),
    (w.RandomForestRegressor(n_estimators=5, max_depth=6, oob_score=True), "number"),
]


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(3) as client:
        yield client


@pytest.fixture
def check(client, table, in_partitions, assert_same):
    """Fits both ways, and compares everything."""

    def both_ways(estimator, target, weights=None):
        X, targets = table
        frame = X.assign(y=targets[target], weight=weights)
        lazy = in_partitions(frame, CUTS)
        expected = clone(estimator).fit(X, frame.y, weights)
        lazy_weights = None if weights is None else lazy.weight
        fitted = w.dask.fit(clone(estimator), lazy[list(X)], lazy.y, lazy_weights, client)
        assert_same(fitted._model, expected._model)
        assert fitted.params_ == expected.params_
        return fitted

    return both_ways


@pytest.fixture
def by_rows(monkeypatch):
    monkeypatch.setattr(crew, "_MEMORY_SHARE", 0.0)


@pytest.mark.parametrize(("estimator", "target"), FAMILIES, ids=lambda case: str(case)[:24])
def test_three_workers_give_the_local_model(check, client, assert_tidy, estimator, target):
    check(estimator, target)
    assert_tidy(client)


@pytest.mark.usefixtures("by_rows")
def test_a_forest_too_large_for_a_worker(check):
    check(w.RandomForestClassifier(n_estimators=3, max_depth=6, oob_score="f1_macro"), "three")
