"""A short tour of the whole core, on several threads, for `.ci/sanitize`.

Usage: workload.py CORE, where CORE is the compiled module to use in place of the installed one.
"""

import importlib.util
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

import woodlot

THREADS = 3
rng = np.random.default_rng(0)


def use_core(path):
    spec = importlib.util.spec_from_file_location("woodlot._core", path)
    sys.modules[spec.name] = core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)


def numbers(n_rows, n_columns=4, n_categories=20):
    """Make a table: column 0 is a category, 1 has NaN and infinities, and 2 has few values."""
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 0], X[:, 2] = rng.integers(n_categories, size=n_rows), X[:, 2].round()
    y = X[:, 0] % 3 + X[:, 1] + X[:, 2] * X[:, 3] + rng.normal(size=n_rows)
    X[::7, 1], X[::11, 0], X[1, 1], X[2, 1] = np.nan, np.nan, np.inf, -np.inf
    return X, y


def labels(y, n_classes):
    return y.argsort().argsort() * n_classes // len(y)


def exercise(name, X, y, sample_weight=None, arguments=None, **params):
    """Fit a model, and then predict by each route: one row, a few, and several blocks."""
    print(name, X.shape, params, flush=True)
    params = {"categorical_features": [0], "n_jobs": THREADS} | params
    model = getattr(woodlot, name)(**params).fit(X, y, sample_weight, **arguments or {})
    answer = getattr(model, "predict_proba", model.predict) if y.ndim == 1 else model.predict
    many = answer(X[:1100])
    for n_rows in (1, 31):
        np.testing.assert_array_equal(answer(X[:n_rows]), many[:n_rows])
    model.apply(X[:70])
    predictor = model._predictor
    if predictor.model.combine in ("sum", "mean"):
        predictor.shap_values(predictor.encode(X[:70]))
    return model


def small_tables():
    X, y = numbers(300)
    weights = rng.uniform(0.1, 10, len(y))
    exercise("DecisionTreeRegressor", X, y, weights)
    exercise("DecisionTreeClassifier", X, labels(y, 12), criterion="entropy")
    forest = {"n_estimators": 4, "oob_score": True}
    exercise("RandomForestClassifier", X, labels(y, 2), weights, voting="hard", **forest)
    exercise("RandomForestClassifier", X, labels(y, 3), class_weight="balanced", **forest)
    model = exercise("RandomForestRegressor", X, y, aggregation="median", **forest)
    model.predict_quantiles(X, [0.1, 0.9])
    for sampling in ("reweight", "resample"):
        adaboost = {"n_estimators": 3, "sampling": sampling}
        exercise("AdaBoostClassifier", X, labels(y, 3), weights, **adaboost)
        for loss in ("linear", "square", "exponential"):
            exercise("AdaBoostRegressor", X, y, loss=loss, **adaboost)

    boosting = {"n_estimators": 2, "max_leaf_nodes": 6}
    for loss in ("absolute_error", "huber", "poisson", "gamma", "tweedie"):
        exercise("GradientBoostingRegressor", X, np.exp(y / 4), weights, loss=loss, **boosting)
    exercise("GradientBoostingRegressor", X, y, loss="quantile", quantile=0.9, **boosting)
    constraints = {"monotonic_cst": {1: 1}, "interaction_cst": [[0, 1], [2, 3]]}
    exercise("GradientBoostingRegressor", X, y, **constraints, **boosting)
    for n_classes in (2, 5):
        target = labels(y, n_classes)
        exercise("GradientBoostingClassifier", X, target, preset="textbook", **boosting)
        folds = {"n_folds": 3, "n_iter_no_change": 1}
        model = exercise("GradientBoostingClassifier", X, target, weights, **folds, **boosting)
        list(model.staged_predict_proba(X))
    model = exercise("GradientBoostingRegressor", X, y, warm_start=True, **boosting)
    model.set_params(n_estimators=3).fit(X, y, X_val=X[:50] + 1, y_val=y[:50])
    exercise("GradientBoostingRegressor", X[:1], y[:1], **boosting)


def other_tasks():
    X, y = numbers(300)
    weights, several = rng.uniform(0.1, 10, len(y)), np.column_stack([y, y**2, -y, X[:, 3], y > 0])
    boosting, forest = {"n_estimators": 2, "max_leaf_nodes": 6}, {"n_estimators": 2}
    exercise("ExtraTreesRegressor", X, np.exp(y / 4), criterion="poisson", **forest)
    exercise("ExtraTreesClassifier", X, labels(y, 2), monotonic_cst={1: 1}, **forest)
    model = exercise(
        "GradientBoostingRegressor", X, y, sampling="gradient", subsample=0.5, **boosting
    )
    predictor = model._predictor
    predictor.shap_interactions(predictor.encode(X[:70]), [0, 1, 3])
    blend = {"n_folds": 2, "n_iter_no_change": 1, "learning_rate": 0.9, "max_leaf_nodes": 3}
    exercise("GradientBoostingClassifier", X, labels(y, 2), **blend)
    for name, params in {"GradientBoosting": boosting, "RandomForest": forest}.items():
        exercise(f"{name}Regressor", X, several, weights, **params)
        exercise(f"{name}Classifier", X, several[:, :3] > 1, **params)
    exercise("GradientBoostingRegressor", X, y, loss="quantile", quantile=[0.1, 0.9], **boosting)
    outcomes = np.rec.fromarrays([rng.random(len(y)) < 0.7, np.exp(y / 4).round(1) + 1])
    exercise("GradientBoostingSurvival", X, outcomes, weights, **boosting).predict_survival(X, [2])

    def custom_loss(y, score):
        return score - y, np.ones(len(y))

    exercise("GradientBoostingRegressor", X, y, weights, loss=custom_loss, **boosting)
    # Queries of 1 to 100 rows end in every lane, and are enough for threads to share.
    queries = np.repeat(np.arange(100), np.arange(1, 101))
    X, y = numbers(len(queries))
    ranking = {"groups": rng.permutation(queries)}
    exercise("GradientBoostingRanker", X, labels(y, 4), None, ranking, subsample=0.8, **boosting)


def groups_time_copies_and_text():
    X, y = numbers(300)
    boosting, rows = {"n_estimators": 2, "max_leaf_nodes": 4}, np.arange(len(y))
    for arguments in {"groups": rows % 40}, {"time": rows}:
        exercise("GradientBoostingRegressor", X, y, None, arguments, n_iter_no_change=1, **boosting)
        exercise("RandomForestRegressor", X, y, None, arguments, n_estimators=2)
    exercise("RandomForestRegressor", X[rows % 100], y[rows % 100], n_estimators=2)
    model = woodlot.GradientBoostingClassifier(n_jobs=THREADS, **boosting)
    model.fit(X, labels(y, 2), offset=y / 9).predict_proba(X, offset=y / 9)
    X, words = X.astype(object), ["good", "bad", "late", "cheap", "warm", "slow", "new", "old"]
    X[:, 3] = [" ".join([*rng.choice(words, row % 9), words[int(y[row] > 1)]]) for row in rows]
    exercise("GradientBoostingRegressor", X, y, text_features=[3], **boosting)


def large_nodes():
    """Fit on enough rows for shards, quantized sums, and threads that share one tree."""
    X, y = numbers(30_000, n_categories=300)
    boosting = {"n_estimators": 1, "max_leaf_nodes": 4}
    exercise("GradientBoostingRegressor", X, y, subsample=0.9, **boosting)
    exercise("GradientBoostingClassifier", X, labels(y, 2), preset="textbook", **boosting)
    exercise("GradientBoostingClassifier", X, labels(y, 3), subsample=1.0, **boosting)
    exercise("RandomForestClassifier", X, labels(y, 3), n_estimators=1, max_depth=3, max_features=1)
    exercise("AdaBoostClassifier", X, labels(y, 2), n_estimators=2)
    few_bins = np.column_stack([X[:, 0] % 3, X[:, 1:] > 0, X[:, 2]])
    exercise("GradientBoostingRegressor", few_bins, y, sampling="gradient", **boosting)
    exercise("GradientBoostingRegressor", few_bins, y, quantile=[0.1, 0.5], **boosting)
    exercise("DecisionTreeRegressor", X, y, max_depth=2, max_bins=9000)


def teams():
    """Fit fold models and candidates as chains of jobs, and on teams within teams."""
    X, y = numbers(21_000, 20, n_categories=80)
    folds = {"n_estimators": 3, "n_folds": 2, "max_leaf_nodes": 12, "n_jobs": 8}
    exercise("GradientBoostingRegressor", X, y, **folds)
    exercise("GradientBoostingClassifier", X[:, :4], labels(y, 3), preset="textbook", **folds)
    quick = {"learning_rate": 0.5, "n_iter_no_change": 2, "n_folds": 2, "n_jobs": 7}
    exercise("GradientBoostingRegressor", X[:300, :4], y[:300], **quick)


def wide_and_sparse_tables():
    X, y = numbers(2500, 40)
    exercise("DecisionTreeClassifier", X, labels(y, 4), max_leaf_nodes=5)
    exercise("RandomForestRegressor", X[:, :4].astype("f4"), y, n_estimators=1, max_bins=3000)
    X[rng.random(X.shape) < 0.95] = 0
    X = sparse.csr_array(X)
    exercise("GradientBoostingRegressor", X, y, n_estimators=2, max_leaf_nodes=5, max_features=1.0)
    exercise("RandomForestClassifier", X, labels(y, 2), np.arange(len(y)) % 3, n_estimators=2)
    # A row has enough entries for threads to share, and there are features for a keyed order.
    X = sparse.random_array((400, 1100), density=0.04, rng=rng, format="csr")
    y = X @ rng.normal(size=1100)
    plain = {"categorical_features": [], "n_estimators": 1}
    exercise("GradientBoostingRegressor", X, y, max_leaf_nodes=6, max_features=0.9, **plain)
    exercise("RandomForestRegressor", X, y, max_features=1.0, oob_score=True, **plain)


def dates_and_intervals():
    X, y = numbers(600)
    X = X.astype(object)
    X[:, 3] = (np.datetime64("2020-01-01T00") + rng.integers(20_000, size=len(y))).tolist()
    model = exercise("GradientBoostingRegressor", X, y, n_estimators=3, max_leaf_nodes=4)
    model.calibrate(X, y).predict_interval(X)


def anomalies_and_effects():
    X, y = numbers(4500)
    exercise("IsolationForest", X, y, n_estimators=4, max_features=3, contamination=0.1)
    exercise("IsolationForest", X, y, rng.random(len(y)), n_estimators=1, max_samples=1.0)
    X[rng.random(X.shape) < 0.95] = 0
    exercise("IsolationForest", sparse.csr_array(X), y, n_estimators=2)
    rows = {"treatment": np.arange(60) % 2, "groups": np.arange(60) // 3}
    exercise("CausalForest", *numbers(60), rng.random(60), rows, n_estimators=4, min_samples_leaf=1)


def callers_on_several_threads():
    X, y = numbers(1200)
    fitted = exercise("GradientBoostingRegressor", X, y, n_estimators=20, max_leaf_nodes=3)
    # The copy has not yet built its tables, so the callers race to do that too.
    model, expected = pickle.loads(pickle.dumps(fitted)), fitted.predict(X)
    with ThreadPoolExecutor(3) as callers:
        for answer in callers.map(model.predict, [X] * 6):
            np.testing.assert_array_equal(answer, expected)
        trees = [woodlot.RandomForestRegressor(n_estimators=2, max_depth=2, n_jobs=2) for _ in "ab"]
        list(callers.map(lambda tree: tree.fit(X[:400], y[:400]), trees))


if __name__ == "__main__":
    use_core(sys.argv[1])
    small_tables()
    other_tasks()
    groups_time_copies_and_text()
    large_nodes()
    teams()
    wide_and_sparse_tables()
    dates_and_intervals()
    anomalies_and_effects()
    callers_on_several_threads()
