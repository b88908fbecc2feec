"""A cluster learns the same distribution as a local fit."""

import pytest
from sklearn.base import clone

import woodlot as w

CUTS = [0, 0, 37, 600, 1100, 1500]
FEATURES = ["smooth", "patchy", "town", "exposure"]


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(2, processes=False, protocol="tcp") as client:
        yield client


@pytest.mark.parametrize(("loss", "n_folds"), [("negative_binomial", 2), ("lognormal", 1)])
def test_the_same_model(loss, n_folds, client, frame, in_partitions, assert_same):
    model = w.GradientBoostingRegressor(
        loss=loss, n_estimators=3, n_folds=n_folds, max_leaf_nodes=4
    )
    lazy = in_partitions(frame, CUTS)
    expected = clone(model).fit(frame[FEATURES], frame.lasted, frame.weight, offset="exposure")
    w.dask.fit(
        model,
        lazy[FEATURES],
        lazy.lasted,
        sample_weight=lazy.weight,
        offset="exposure",
        client=client,
    )
    assert_same(model._model, expected._model)
