"""The prediction kernels against a NumPy walk over the model's arrays.

Blocks of 32 rows or more are swept if no tree has over 256 leaves. Everything else is walked.
"""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.internals import fit_result
from reference.tables import random_table
from reference.walk import columns_of, leaves_of, summed_scores

import woodlot

MODELS = {
    "small trees": (woodlot.GradientBoostingRegressor, {"max_leaf_nodes": 40}),
    "256 leaves": (woodlot.GradientBoostingRegressor, {"max_leaf_nodes": 256, "n_estimators": 8}),
    "257 leaves": (woodlot.GradientBoostingRegressor, {"max_leaf_nodes": 257, "n_estimators": 8}),
    "one leaf": (woodlot.GradientBoostingRegressor, {"min_samples_leaf": 2500, "n_estimators": 2}),
    "a tree for each class": (woodlot.GradientBoostingClassifier, {"n_estimators": 8}),
    "small vector leaves": (woodlot.RandomForestClassifier, {"max_depth": 5, "n_estimators": 8}),
    "deep vector leaves": (woodlot.RandomForestClassifier, {"n_estimators": 4}),
}


@cache
def fitted(name, with_categories=True):
    table = random_table(0, 3000, numbers=(3000, 3000, 4), levels=(3, 400) * with_categories)
    X, rng = table.X.copy(), np.random.default_rng(0)
    X[rng.choice(3000, 60), 0] = rng.choice([-np.inf, np.inf], 60)
    kind, params = MODELS[name]
    if "Boosting" in kind.__name__:
        params = {"preset": "textbook", "n_estimators": 60, "max_features": 2} | params
    model = kind(max_bins=2000, categorical_features=table.categories, **params)
    y = table.signal + np.sin(30 * np.nan_to_num(table.X[:, 0]))
    return model.fit(X, np.digitize(y, [-1, 1]) if "Classifier" in kind.__name__ else y), X


def awkward_rows(model, X, n_rows, gaps=True):
    """Make rows of values on and beside the thresholds, with extremes and new categories."""
    trees, rng = model._model.fold_models[0].trees, np.random.default_rng(n_rows)
    rows = np.empty((n_rows, X.shape[1]))
    for j, is_category in enumerate(model._model.fold_models[0].is_category):
        on = trees.threshold[trees.feature == j]
        extremes = np.repeat([np.inf, -np.inf, 1e308, -1e308, -0.0, np.nan], 60)
        pool = [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf), extremes, X[:300, j]]
        pool = np.append(X[:, j], [777] * 100) if is_category else np.concatenate(pool)
        rows[:, j] = rng.choice(pool if gaps else pool[~np.isnan(pool)], n_rows)
    return rows


def assert_as_walked(model, rows):
    member, columns = model._model.fold_models[0], columns_of(model, rows)
    n_trees = len(member.trees)
    leaves = np.column_stack([leaves_of(member, t, columns) for t in range(n_trees)])
    scores = summed_scores(member, columns) / (n_trees if model._model.combine == "mean" else 1)
    for n_jobs, n in [(1, 1), (1, 31), (2, 32), (1, 257), (3, 511), (1, 513), (5, len(rows))]:
        model.set_params(n_jobs=n_jobs)
        assert_array_equal(model.apply(rows[-n:]), leaves[-n:])
        assert_array_equal(model._scores(rows[-n:]), scores[-n:])
    return scores


@pytest.mark.parametrize("name", MODELS)
def test_leaves_and_scores_are_those_of_a_plain_walk(name):
    model, X = fitted(name)
    rows = awkward_rows(model, X, 4999)
    scores = assert_as_walked(model, rows)
    *_, last = model._predictor.staged_scores(model._predictor.encode(rows))
    assert_array_equal(last, scores)


@pytest.mark.parametrize("name", ["small trees", "deep vector leaves"])
def test_rows_with_no_gap_and_no_category(name):
    model, X = fitted(name, False)
    assert_as_walked(model, awkward_rows(model, X, 1025, gaps=False))


@pytest.mark.filterwarnings("ignore:In column .* not seen in training")
@pytest.mark.parametrize("with_categories", [False, True])
@pytest.mark.parametrize("name", ["small trees", "deep vector leaves"])
def test_rows_one_at_a_time(name, with_categories):
    model, X = fitted(name, with_categories)
    rows = np.asfortranarray(awkward_rows(model, X, 200))
    predictor, scores = model._predictor, model._scores(rows)
    table = predictor.encode(rows)
    for i in range(len(rows)):
        assert_array_equal(model._scores(rows[i : i + 1])[0], scores[i])
        assert_array_equal(predictor.scores(table.take(np.array([i])))[0], scores[i])


def test_the_models_have_the_shapes_that_they_are_meant_to():
    trees = {name: fitted(name)[0]._model.fold_models[0].trees for name in MODELS}
    most_leaves = {name: np.diff(arrays.split_start).max() + 1 for name, arrays in trees.items()}
    assert [most_leaves[name] for name in ("one leaf", "256 leaves", "257 leaves")] == [1, 256, 257]
    assert most_leaves["deep vector leaves"] > 256
    small = trees["small trees"]
    assert len(set(small.threshold[small.feature == 0])) > 255
    assert (small.feature == 4).sum() > 8


@pytest.mark.parametrize("name", ["small trees", "257 leaves"])
def test_training_rows_are_predicted_as_training_scored_them(name):
    """Training routes bins, sampled or not, and prediction compares values."""
    model, X = fitted(name)
    model = type(model)(**model.get_params() | {"n_estimators": 6, "subsample": 0.5})
    result = fit_result(model, X, np.arange(3000) % 17 + np.isinf(X[:, 0]) * 9.0, None)
    assert_array_equal(model.predict(X), result.trained.run.booster.backend.scores(0).ravel())


@pytest.mark.parametrize("kind", ["GradientBoostingClassifier", "AdaBoostClassifier"])
def test_the_stages_of_a_wide_model_are_the_same_for_many_rows_as_for_few(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 200)), rng.integers(3, size=1000)
    model = getattr(woodlot, kind)(n_estimators=15, max_depth=4, random_state=0).fit(X, y)
    assert np.count_nonzero(model.feature_importances_) > 100
    many, few = (np.array(list(model.staged_decision_function(rows))) for rows in (X, X[:50]))
    np.testing.assert_array_equal(many[:, :50], few)
    np.testing.assert_array_equal(many[-1], model.decision_function(X))
