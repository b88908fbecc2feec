"""Trees against scikit-learn's; a forest's draws, votes and out-of-bag rows against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.compare import arrays_of
from reference.internals import fit_result, started
from reference.tables import random_table
from reference.walk import columns_of, values_of
from sklearn import metrics, tree

import woodlot


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 0), ("gini", 2), ("gini", 4), ("entropy", 3)]
)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 14},
        {"min_samples_leaf": 25},
        {"min_samples_split": 120},
        {"min_impurity_decrease": 0.005},
    ],
    ids=str,
)
def test_a_tree_agrees_with_scikit_learn(criterion, n_classes, limits):
    table = random_table(n_classes, 800, numbers=(5, 9, 14, 20), levels=(), gaps=0)
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    ours, theirs = (
        getattr(library, name)(criterion=criterion, random_state=0, **limits).fit(
            table.X, table.target(n_classes), table.weights
        )
        for library in (woodlot, tree)
    )
    between = np.random.default_rng(0).normal(size=(500, 4))
    method = "predict_proba" if n_classes else "predict"
    for X in (table.X, between):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


RULES = {
    "soft": lambda values: values.mean(axis=0),
    "hard": lambda values: np.eye(3)[values.argmax(axis=-1)].mean(axis=0),
    "mean": lambda values: values.mean(axis=0),
    "median": lambda values: np.median(values, axis=0),
}


def forest_by(rule, **params):
    if rule in ("soft", "hard"):
        return woodlot.RandomForestClassifier(voting=rule, **params)
    return woodlot.RandomForestRegressor(aggregation=rule, **params)


@pytest.mark.parametrize("n_rows", [21, 603])
@pytest.mark.parametrize("rule", RULES)
def test_predictions_and_out_of_bag_ones_go_by_the_forests_own_rule(rule, n_rows):
    table, of_classes = random_table(0, n_rows), rule in ("soft", "hard")
    X, y = table.X, table.target(3 * of_classes)
    params = {"n_estimators": 4, "min_samples_leaf": 3, "categorical_features": table.categories}
    # The same trees, with shares in their leaves.
    plain = forest_by("soft" if of_classes else "mean", **params).fit(X, y)
    fold_model, columns = plain._model.fold_models[0], columns_of(plain, X)
    values = np.array([values_of(fold_model, t, columns) for t in range(4)])

    forest = forest_by(rule, oob_score=True, **params)
    bootstrap = fit_result(forest, X, y).trained.bootstrap
    answers = forest.predict_proba(X) if of_classes else forest.predict(X)[:, None]
    assert_allclose(answers, RULES[rule](values))

    unseen = np.array([bootstrap.sample(t).counts() == 0 for t in range(4)])
    known = unseen.any(axis=0)
    expected = np.array([RULES[rule](values[unseen[:, i], i]) for i in np.flatnonzero(known)])
    actual = forest.oob_decision_function_ if of_classes else forest.oob_prediction_[:, None]
    assert 0 < known.sum() < n_rows
    assert np.isnan(actual[~known]).all()
    assert_allclose(actual[known], expected)
    if of_classes:
        assert forest.oob_score_ == pytest.approx(np.mean(expected.argmax(axis=1) == y[known]))
    else:
        assert forest.oob_score_ == pytest.approx(metrics.r2_score(y[known], expected[:, 0]))


def test_an_out_of_bag_metric_may_need_probabilities():
    table = random_table(1, 300)
    y = table.target(2)
    forest = woodlot.RandomForestClassifier(n_estimators=6, oob_score="roc_auc").fit(table.X, y)
    chances = forest.oob_decision_function_[:, 1]
    known = ~np.isnan(chances)
    assert forest.oob_score_ == pytest.approx(metrics.roc_auc_score(y[known], chances[known]))


def draws_of(n_trees, weights, **params):
    X = np.arange(1000.0)[:, None]
    training = started(woodlot.RandomForestRegressor(**params), X, X[:, 0], weights)
    return np.array([training.bootstrap.sample(t).counts() for t in range(n_trees)])


def test_a_bootstrap_draws_every_row_alike_with_replacement():
    draws = draws_of(200, None)
    assert (draws.sum(axis=1) == 1000).all()
    shares = np.bincount(draws.ravel())[:4] / draws.size
    assert_allclose(shares, np.exp(-1) / np.array([1, 1, 2, 6]), atol=0.005)
    assert draws.sum(axis=0).std() == pytest.approx(np.sqrt(200), rel=0.1)


def test_a_bootstrap_draws_in_proportion_to_weight():
    draws = draws_of(200, np.tile([1.0, 4.0], 500), max_samples=0.3)
    assert (draws.sum(axis=1) == 300).all()
    assert draws[:, 1::2].sum() / draws.sum() == pytest.approx(0.8, abs=0.01)


def test_each_node_draws_its_own_columns_and_favours_none():
    x = np.random.default_rng(0).normal(size=400)
    forest = woodlot.RandomForestClassifier(n_estimators=30)
    trees = forest.fit(np.tile(x[:, None], 9), np.arange(400) % 2)._model.fold_models[0].trees
    assert forest.params_["max_features"] == 3
    assert len(set(trees.feature[trees.splits_of(0)])) == 9
    assert_allclose(np.bincount(trees.feature) / len(trees.feature), 1 / 9, atol=0.025)


@pytest.mark.parametrize("rule", RULES)
def test_a_warm_start_is_one_longer_fit(rule):
    table = random_table(2, 700, numbers=(5, 700))
    data = table.X, table.target(3 * (rule in ("soft", "hard"))), table.weights
    params = {"oob_score": True, "max_bins": 64, "categorical_features": table.categories}
    warm = forest_by(rule, n_estimators=3, warm_start=True, **params).fit(*data)
    warm.set_params(n_estimators=8).fit(*data)
    whole = arrays_of(forest_by(rule, n_estimators=8, **params).fit(*data))
    assert arrays_of(warm).keys() == whole.keys()
    for name, array in arrays_of(warm).items():
        assert_array_equal(array, whole[name], name)
