"""A GPU trains the mean of a distribution, and the model is the CPU's."""

import numpy as np
from numpy.testing import assert_array_equal

import woodlot


def test_the_same_distribution(driver):
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    y = rng.negative_binomial(2, 0.1 + X[:, 0] / 2)
    params = {"loss": "negative_binomial", "n_estimators": 2, "n_folds": 2, "max_leaf_nodes": 3}
    on_card, on_cpu = (
        woodlot.GradientBoostingRegressor(**params, device=device).fit(X, y).predict_distribution(X)
        for device in ("cuda", "cpu")
    )
    assert_array_equal(on_card.stats(), on_cpu.stats())
