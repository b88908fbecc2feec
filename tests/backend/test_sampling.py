"""Sampling by gradient: splits go by estimates of all the rows' sums, and leaves by the sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.tables import random_table

import woodlot


def first_tree(X, y, weights=None, **params):
    model = woodlot.GradientBoostingRegressor(
        preset="textbook", n_estimators=1, learning_rate=1.0, sampling="gradient", **params
    )
    return model.fit(X, y, weights), model._model.fold_models[0].trees


@pytest.mark.parametrize("n_rows", [5000, 30_000])
def test_leaves_are_those_of_all_the_rows(n_rows):
    table = random_table(0, n_rows)
    model, trees = first_tree(table.X, table.signal, table.weights, subsample=0.1)
    leaves, w = model.apply(table.X).ravel(), table.weights / table.weights.mean()
    assert trees.row_count.tolist() == np.bincount(leaves).tolist()
    assert_allclose(trees.cover, np.bincount(leaves, w), rtol=1e-6)
    means = np.bincount(leaves, w * table.signal) / np.bincount(leaves, w)
    assert_allclose(model.predict(table.X), means[leaves], atol=1e-6)


@pytest.mark.parametrize("n_rows", [15_000, 40_000])
def test_the_gain_of_a_weighted_sample_is_that_of_all_the_rows(n_rows):
    rng = np.random.default_rng(0)
    x = (rng.random(n_rows) < 0.1).astype(float)
    y = 3 * x + rng.standard_t(4, n_rows)
    exact = x.var() * n_rows * (y[x == 1].mean() - y[x == 0].mean()) ** 2
    fits = (first_tree(x[:, None], y, subsample=0.2, random_state=seed) for seed in range(10))
    gains = np.array([trees.gain[0] for _, trees in fits])
    assert gains.std() > 1e-3 * exact
    assert gains.mean() == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize(("min_samples_leaf", "n_leaves"), [(1800, 2), (2200, 1)])
def test_the_sample_has_about_the_share_asked_for(min_samples_leaf, n_leaves):
    x = np.arange(20_000) % 2
    y = x + np.random.default_rng(0).standard_t(3, len(x))
    _, trees = first_tree(x[:, None], y, subsample=0.2, min_samples_leaf=min_samples_leaf)
    assert len(trees.cover) == n_leaves
