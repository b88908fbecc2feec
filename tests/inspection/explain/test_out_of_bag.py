"""A forest's permutation importance on its training rows."""

import numpy as np
import pytest

import woodlot


def table(n_columns=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, n_columns))
    return X, X[:, 0] + random.normal(size=300)


@pytest.mark.parametrize(
    ("n_columns", "settings"),
    [
        (4, {"n_estimators": 3}),
        (4, {"n_estimators": 9, "aggregation": "median"}),
        (150, {"n_estimators": 30, "max_depth": 3, "max_features": 5}),
    ],
)
def test_each_row_is_scored_by_the_trees_that_never_drew_it(n_columns, settings):
    X, y = table(n_columns)
    model = woodlot.RandomForestRegressor(**settings).fit(X, y)
    rounds = woodlot.trace(model, X, y, rounds=range(1, model.n_estimators + 1), rows=range(1, 301))
    was_drawn = np.array([round_.columns["draws"] > 0 for round_ in rounds.rounds])
    average = np.ma.median if "aggregation" in settings else np.ma.mean

    def loss(rows):
        by_tree = np.ma.array([tree.predict(rows) for tree in model.estimators_], mask=was_drawn)
        return np.sqrt(np.mean((average(by_tree, axis=0) - y) ** 2))

    result = woodlot.importance(model, X, y, n_repeats=1)
    assert result.out_of_bag
    assert "shuffled, out of bag" in repr(result)
    for j in range(4):
        shuffled = X.copy()
        shuffled[:, j] = X[np.random.default_rng(0).permutation(300), j]
        assert result.values[j] == pytest.approx(loss(shuffled) - loss(X), abs=1e-9)


@pytest.mark.parametrize("weights_in", ["neither", "both", "the score"])
@pytest.mark.parametrize("task", ["number", "classes", "labels"])
def test_noise_is_unimportant(task, weights_in):
    X, y = table()
    weights = None if weights_in == "neither" else np.arange(300) % 5
    y = {"number": y, "classes": np.digitize(y, [-1, 1]), "labels": y[:, None] > [0, 1]}[task]
    forest = woodlot.RandomForestRegressor if task == "number" else woodlot.RandomForestClassifier
    model = forest(40, n_jobs=1).fit(X, y, weights if weights_in == "both" else None)
    result = woodlot.importance(model, X, y, weights, max_rows=220)
    assert result.out_of_bag
    assert np.abs(result.values[1:]).max() < 0.2 * result.values[0]


def test_other_rows_are_scored_by_every_tree_and_seen_rows_get_a_warning():
    X, y = table()
    model = woodlot.RandomForestRegressor(5).fit(X[:150], y[:150])
    new = woodlot.importance(model, X[150:], y[150:])
    assert (new.out_of_bag, new.like_training) == (False, False)
    reordered = woodlot.importance(model, X[149::-1], y[149::-1])
    no_bootstrap = woodlot.importance(woodlot.ExtraTreesRegressor(5).fit(X, y), X, y)
    for seen in (reordered, no_bootstrap):
        assert not seen.out_of_bag
        assert "These look like the training rows" in repr(seen)
