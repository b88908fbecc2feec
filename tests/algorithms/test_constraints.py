"""Monotone constraints over a grid for every row, and interaction constraints on every path."""

import lightgbm
import numpy as np
import polars as pl
import pytest
from reference.tables import random_table

import woodlot

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"]


def changes_along(model, X, column):
    """Return how each row's prediction moves as the column passes each threshold in turn."""
    cuts = [m.trees.threshold[m.trees.feature == column] for m in model._model.fold_models]
    grid = np.unique(np.concatenate([*cuts, [-np.inf, np.inf]]))
    rows = np.repeat(X, len(grid), axis=0)
    rows[:, column] = np.tile(grid, len(X))
    answers = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    return np.diff(answers.reshape(len(X), -1), axis=1)


@pytest.mark.parametrize("preset", ["textbook", "tuned"])
@pytest.mark.parametrize(("seed", "loss"), list(enumerate(["log_loss", *LOSSES])))
def test_predictions_are_monotone_for_every_row(seed, loss, preset):
    table = random_table(seed, 500, numbers=(30, 40, 500, 9), levels=(4, 30))
    X = table.X
    wavy = table.signal + np.nan_to_num(X[:, 0] - X[:, 1]) * np.nan_to_num(1 + X[:, 3])
    params = {
        "preset": preset,
        "loss": loss,
        "n_estimators": 15,
        "learning_rate": 0.4,
        "max_leaf_nodes": 20,
        "n_folds": 1 + seed % 2,
        "categorical_features": table.categories,
    } | ({"quantile": 0.8} if loss == "quantile" else {})
    is_binary = loss == "log_loss"
    kind = woodlot.GradientBoostingClassifier if is_binary else woodlot.GradientBoostingRegressor
    y = wavy > 0 if is_binary else np.exp(wavy / 3)
    held = kind(monotonic_cst={0: 1, 1: -1}, **params).fit(X, y, table.weights)
    free = kind(**params).fit(X, y, table.weights)
    for column, direction in ((0, 1), (1, -1)):
        changes = direction * changes_along(held, X, column)
        assert changes.min() >= 0
        assert changes.max() > 0
        assert (direction * changes_along(free, X[:50], column)).min() < 0


def test_a_monotone_model_is_as_accurate_as_lightgbms():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (4000, 3))
    truth = np.tanh(3 * X[:, 0]) * (1.5 + X[:, 2]) - X[:, 1]
    y = truth + rng.normal(size=4000) / 2
    model = woodlot.GradientBoostingRegressor(
        preset="textbook", min_samples_leaf=20, monotonic_cst=[1, -1, 0]
    )
    peer = lightgbm.LGBMRegressor(
        max_depth=3, monotone_constraints=[1, -1, 0], n_jobs=1, verbose=-1
    )
    ours, theirs = (
        np.mean((each.fit(X[:1000], y[:1000]).predict(X[1000:]) - y[1000:]) ** 2)
        for each in (model, peer)
    )
    assert ours < 1.02 * theirs


def dated_table():
    rng = np.random.default_rng(1)
    days, shops = rng.integers(900, size=1500), rng.integers(40, size=1500)
    a, b, c = rng.normal(size=(3, 1500))
    X = pl.DataFrame(
        {"a": a, "b": b, "c": c, "day": pl.Series(days).cast(pl.Date), "shop": shops.astype(str)}
    )
    effect, weekend = rng.normal(size=40)[shops], days % 7 > 4
    return X, (a + weekend) * (b + effect) + a * c + b * effect + 2 * weekend + days / 900


def test_a_monotone_date_has_no_calendar_parts_to_get_round_it():
    X, y = dated_table()
    model = woodlot.GradientBoostingRegressor(n_estimators=20, monotonic_cst={"day": 1}).fit(X, y)
    rows = X[:20].drop("day").join(X.select(pl.col("day").unique().sort()), how="cross")
    changes = np.diff(model.predict(rows).reshape(20, -1), axis=1)
    assert changes.min() >= 0
    assert changes.max() > 0


def columns_on_paths(model):
    names, paths = model.feature_names_in_, set()
    for fold_model in model._model.fold_models:
        trees = fold_model.trees
        for first, end in zip(trees.split_start[:-1], trees.split_start[1:], strict=True):
            above = {0: frozenset()}
            for split in range(first, end):
                path = above[split - first] | {
                    names[fold_model.features[trees.feature[split]].column]
                }
                above |= dict.fromkeys(trees.children[split].tolist(), path)
                paths.add(path)
    return paths


@pytest.mark.parametrize("preset", ["textbook", "tuned"])
@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    ("constraint", "groups"),
    [
        ([["a", "day"], ["b", "shop"]], [{"a", "day"}, {"b", "shop"}, {"c"}]),
        ([["a", "b"], ["a", "c"]], [{"a", "b"}, {"a", "c"}, {"day", "shop"}]),
        ("no_interactions", [{"a"}, {"b"}, {"c"}, {"day"}, {"shop"}]),
    ],
    ids=["apart", "overlapping", "none"],
)
def test_every_path_stays_within_one_group(constraint, groups, n_classes, preset):
    X, y = dated_table()
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    model = kind(preset=preset, n_estimators=25, max_leaf_nodes=12, interaction_cst=constraint)
    paths = columns_on_paths(model.fit(X, np.digitize(y, [0, 2]) if n_classes else y))
    assert all(any(path <= group for group in groups) for path in paths)
    assert max(map(len, paths)) == max(map(len, groups))


def test_pairwise_allows_any_two_columns_and_no_more():
    model = woodlot.GradientBoostingRegressor(n_estimators=25, interaction_cst="pairwise")
    paths = columns_on_paths(model.fit(*dated_table()))
    assert max(map(len, paths)) == 2
    assert sum(len(path) == 2 for path in paths) > 4
