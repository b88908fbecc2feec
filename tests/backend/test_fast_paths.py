"""Tables of the sizes and shapes that reach each kernel in cpp/cpu/, against the NumPy grower.

Rows are cut into shards, and a large node's histogram into parts, only on several threads.
"""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from reference.compare import (
    arrays_of,
    assert_same_tree,
    check_boosting,
    check_forest,
    gradients,
    leaf_values,
)
from reference.grower import Grower, Limits
from reference.internals import prepared
from reference.tables import random_table
from reference.walk import columns_of, leaves_of, values_of
from sklearn.base import clone

import woodlot
from woodlot.algorithms.rounds import Progress
from woodlot.config.boosting import BoostingConfig

NARROW_ROWS = 20_000
SHAPES = {
    "one panel": {},
    "several panels": {"numbers": (5, 30) * 20},
    "16-bit bins": {"numbers": (900, 7, 257, 255, 256), "levels": (300,)},
    "few bins": {"numbers": (2, 3, 2, 5, 4, 2, 2, 90), "levels": (3, 2)},
    "mostly constant": {"numbers": (20, 4, 300) + (6,) * 5 + (14,) * 20, "usual": 0.93},
}


def table_of(shape, n_rows):
    return random_table(len(shape), n_rows, **SHAPES[shape])


def textbook(table, n_classes, **params):
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    return kind(
        preset="textbook",
        split_gain="newton",
        max_bins=1023,
        categorical_features=table.categories,
        **params,
    )


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 0), ("gini", 2), ("entropy", 3)]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_panels_with_subtraction(shape, criterion, n_classes):
    table = table_of(shape, 5000)
    kind = woodlot.DecisionTreeClassifier if n_classes else woodlot.DecisionTreeRegressor
    tree = kind(criterion=criterion, max_leaf_nodes=8, categorical_features=table.categories)
    check_forest(tree, table.X, table.target(n_classes), table.weights)


@pytest.mark.parametrize("n_jobs", [1, 5])
@pytest.mark.parametrize("shape", ["several panels", "16-bit bins", "mostly constant"])
def test_a_few_columns_of_large_nodes_in_sharded_rows(shape, n_jobs):
    table = table_of(shape, 35_000)
    forest = woodlot.RandomForestClassifier(
        n_estimators=1,
        max_depth=4,
        max_features=1,
        categorical_features=table.categories,
        n_jobs=n_jobs,
    )
    check_forest(forest, table.X, table.target(3))


def test_columns_beyond_the_quota_when_those_offered_are_constant():
    table = random_table(0, 12_000, numbers=(9, 9), levels=())
    X = np.column_stack([np.ones((12_000, 20)), table.X])
    check_forest(woodlot.DecisionTreeRegressor(max_features=1), X, table.signal)


def test_small_nodes_of_a_column_with_thousands_of_bins():
    table = random_table(0, 9000, numbers=(9000, 3), levels=())
    tree = woodlot.DecisionTreeRegressor(max_bins=9000, min_samples_leaf=40, max_depth=7)
    check_forest(tree, table.X, table.signal)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_rows", [2, 8, 9, 16, 17, 32, 33, 120])
def test_tiny_nodes_with_ties_and_without_gaps(n_rows, n_classes):
    rng = np.random.default_rng(n_rows)
    X = rng.integers([2, 5, 40, 1000], size=(n_rows, 4)).astype(float)
    y = rng.permutation(n_rows) % (n_classes or 4)
    kind = woodlot.DecisionTreeClassifier if n_classes else woodlot.DecisionTreeRegressor
    check_forest(kind(min_samples_leaf=1 + n_rows % 2), X, y)


LANES = {
    "many bins": {"numbers": (250, 900, 200, 90, 250)},
    "few bins and ties": {"numbers": (2, 3, 2, 5, 4, 2, 2)},
    "groups of unlike bins": {"numbers": (2,) * 14 + (250, 250)},
}


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize(("gaps", "min_samples_leaf"), [(0.0, 1), (0.1, 1), (0.1, 4)])
@pytest.mark.parametrize("shape", LANES)
def test_features_in_lanes(shape, gaps, min_samples_leaf, n_classes):
    table = random_table(1, 400, levels=(), gaps=gaps, **LANES[shape])
    kind = woodlot.RandomForestClassifier if n_classes else woodlot.RandomForestRegressor
    forest = kind(n_estimators=1, max_features=0.9, min_samples_leaf=min_samples_leaf)
    check_forest(forest, table.X, table.target(n_classes))


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("offset", [0.0, 1e9])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_subtrees_match_a_tree_that_is_grown_node_by_node(n_jobs, offset, splitter):
    """A limit on the leaves turns subtrees off, and so the copies of their rows.

    The offset leaves few bits for the differences between targets.
    """
    table = random_table(2, 33_000, numbers=(3, 2, 40, 250, 900), levels=(7,))
    y = table.signal + offset * (table.X[:, 0] > table.X[:, 0].min())
    kind = woodlot.ExtraTreesRegressor if splitter == "random" else woodlot.RandomForestRegressor
    forest = kind(1, max_features=3, categorical_features=table.categories, n_jobs=n_jobs)
    trees, expected = (
        clone(forest).set_params(max_leaf_nodes=most).fit(table.X, y)._model.fold_models[0].trees
        for most in (None, len(y))
    )
    for name in ("feature", "threshold", "children", "missing_left", "values", "deviation"):
        assert_array_equal(getattr(trees, name), getattr(expected, name))


@pytest.mark.parametrize("n_jobs", [1, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_narrow_sums_are_exact_on_small_whole_residuals(shape, n_jobs):
    table = table_of(shape, NARROW_ROWS + 1001)
    y = np.round(table.signal * 100)
    y -= y.sum() // len(y)
    y[: int(y.sum())] -= 1
    model = textbook(table, 0, n_estimators=1, max_leaf_nodes=6, subsample=0.9, n_jobs=n_jobs)
    check_boosting(model, table.X, y)


@pytest.mark.parametrize("n_rows", [6000, NARROW_ROWS + 1001])
@pytest.mark.parametrize("shape", SHAPES)
def test_nodes_that_are_shared_by_rows_by_features_or_in_batches(shape, n_rows):
    table = table_of(shape, n_rows)
    model = textbook(table, 2, n_estimators=2, max_leaf_nodes=40, max_features=0.6)
    one, *others = (
        arrays_of(model.set_params(n_jobs=n_jobs).fit(table.X, table.target(2)))
        for n_jobs in (1, 2, 3, 8)
    )
    assert_equal(others, [one] * 3)


@pytest.mark.parametrize("advantage", [0.0, 0.9, 0.98, 1.02, 1.1])
def test_a_column_of_many_categories_is_skipped_only_where_it_would_lose(advantage):
    """Half of its categories differ from the rest alike, so the bound on their gain is close."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(40, size=9000), rng.integers(60, size=9000)]).astype(float)
    # The gain of a set counts for 3 / 60 of itself.
    y = (X[:, 0] < 20) + advantage * 20**0.5 * (X[:, 1] % 2) + rng.normal(0, 0.05, 9000)
    model = woodlot.GradientBoostingRegressor(
        preset="textbook", max_leaf_nodes=6, categorical_features=[1]
    )
    job, data = prepared(model, X, y)
    method = job.plan.method
    tree = replace(method.settings.tree, cautious_sets=True)
    method = replace(method, settings=replace(method.settings, tree=tree, n_rounds=1))
    fold_model = method.train(data, Progress()).model.fold_models[0]
    columns, ones = columns_of(model.fit(X, y), X), np.ones(9000)
    rules = "newton", Limits(None, 6), False, True
    grower = Grower(columns, fold_model.is_category, (y - y.mean())[:, None], ones, *rules)
    assert_same_tree(fold_model, 0, grower.grow(np.arange(9000)), columns, ones)


def wide_table(n_rows):
    """Make 80 columns: signed numbers, counts that are mostly zero, flags, and one with gaps."""
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 80)).round(1)
    X[:, 40:70] = rng.integers(200, size=(n_rows, 30)) * (rng.random((n_rows, 30)) < 0.3)
    X[:, 70:79] = rng.random((n_rows, 9)) < 0.4
    signal = np.tanh(X) @ rng.normal(size=80) + rng.normal(size=n_rows)
    X[signal > 4, 79] = np.nan
    return X, signal


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("n_classes", "params"),
    [
        (0, {"l2_regularization": 0.0}),
        (2, {"l2_regularization": 1.0, "min_samples_leaf": 20, "subsample": 0.8}),
        (3, {"l2_regularization": 30.0, "min_samples_leaf": 3, "learning_rate": 1.0}),
    ],
)
def test_a_wide_table_is_searched_by_bounds(n_classes, params, n_jobs):
    X, signal = wide_table(500)
    y = np.digitize(signal, [0, 3][: n_classes - 1]) if n_classes else signal
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    model = kind(preset="textbook", split_gain="newton", n_estimators=2, max_leaf_nodes=16)
    weights = np.random.default_rng(0).lognormal(size=500)
    check_boosting(model.set_params(n_jobs=n_jobs, **params), X, y, weights)


def test_bounds_hold_in_nodes_whose_mean_is_far_from_their_parents():
    X, signal = wide_table(400)
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=1, max_depth=5)
    check_boosting(model, X, signal + 300 * X[:, 70])


def test_narrow_sums_do_not_overflow_when_every_row_of_a_bin_is_at_the_limit():
    x = np.arange(40_000) // 20_000
    y = (2.0 * x - 1) * (1 - 2**-20)
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=1, learning_rate=1.0)
    assert_allclose(model.fit(x[:, None], y).predict(x[:, None]), y)
    assert model._model.fold_models[0].trees.gain[0] == pytest.approx(40_000, rel=1e-3)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_narrow_sums_lose_almost_no_gain_and_nothing_of_the_leaf_steps(n_classes):
    table = table_of("one panel", NARROW_ROWS)
    y, w = table.target(n_classes), table.weights / table.weights.mean()
    model = textbook(table, n_classes, n_estimators=3, max_leaf_nodes=8).fit(table.X, y, w)
    member, columns = model._model.fold_models[0], columns_of(model, table.X)
    scores = np.tile(member.base, (len(y), 1))
    for tree in range(3):
        r, h = (terms[:, 0] * w for terms in gradients(y, scores, model._model.classes))
        grower = Grower(columns, member.is_category, r[:, None], h, "newton", Limits(None, 8))
        best = sum(n.split.gain for n in grower.grow(np.arange(len(y))).preorder() if n.children)
        leaves = leaves_of(member, tree, columns)
        R, H = np.bincount(leaves, r), np.bincount(leaves, h)
        assert (R**2 / H).sum() - r.sum() ** 2 / h.sum() == pytest.approx(best, rel=2e-3)
        assert_allclose(leaf_values(member, tree)[:, 0], R / H, atol=1e-6)
        scores += 0.1 * values_of(member, tree, columns)


def test_one_huge_target_does_not_hide_the_splits_among_the_others():
    table = table_of("one panel", NARROW_ROWS)
    X, y = table.X.copy(), table.signal.copy()
    X[0, 0], y[0] = 99.0, 1e6
    model = textbook(table, 0, n_estimators=1, max_leaf_nodes=8, learning_rate=1.0)
    without = clone(model).set_params(max_leaf_nodes=7).fit(X[1:], y[1:])
    assert model.fit(X, y).score(X[1:], y[1:]) == pytest.approx(without.score(X[1:], y[1:]), 1e-2)


@pytest.mark.parametrize("n_classes", [3, 4, 9])
@pytest.mark.parametrize("shape", ["one panel", "16-bit bins", "few bins", "mostly constant"])
def test_vector_leaves(shape, n_classes, monkeypatch):
    """The settings are the textbook's, but with one tree a round for all classes."""
    usual = BoostingConfig._settings
    monkeypatch.setattr(
        BoostingConfig, "_settings", lambda *given: replace(usual(*given), vector_leaves=True)
    )
    table = table_of(shape, 3000)
    model = textbook(table, n_classes, n_estimators=2, max_leaf_nodes=6, subsample=0.8)
    check_boosting(model, table.X, table.target(n_classes), table.weights)
    assert model._model.fold_models[0].trees.values.shape[1] == n_classes
