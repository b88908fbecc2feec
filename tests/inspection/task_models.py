"""A table with a text column, and a small model of each further task fitted on it."""

from functools import cache

import numpy as np
import pandas as pd

import woodlot

N_ROWS = 400


@cache
def rows(seed=0):
    """Return a table, and targets by name that depend on every column but "noise"."""
    rng = np.random.default_rng(seed)
    size, is_stale = rng.normal(size=N_ROWS), rng.random(N_ROWS) < 0.4
    filler = ["the", "bread", "was", "a", "bit", "very", "and", "with", "my", "some", "came", "ate"]
    reviews = [" ".join([*rng.choice(filler, 6), *["stale"] * int(flag)]) for flag in is_stale]
    X = pd.DataFrame({"size": size, "review": reviews, "noise": rng.normal(size=N_ROWS)})
    signal = size - 2 * is_stale
    number = signal + rng.normal(0, 0.5, N_ROWS)
    lasts, followed = rng.exponential(np.exp(-signal)), rng.exponential(6, N_ROWS)
    return X, {
        "two": np.where(number > -0.5, "good", "bad"),
        "number": pd.Series(number, name="price"),
        "grades": np.digitize(number, [-1, 0, 1]),
        "times": pd.DataFrame({"died": lasts < followed, "years": np.minimum(lasts, followed)}),
        "numbers": pd.DataFrame(
            {"price": number, "cost": 1000 * (signal + rng.normal(size=N_ROWS))}
        ),
        "labels": pd.DataFrame({"cheap": number < -1, "large": size + rng.normal(size=N_ROWS) > 0}),
    }


QUERIES = np.arange(N_ROWS) % 40
_BOOSTING = {"n_estimators": 8, "learning_rate": 0.4, "n_folds": 2, "max_features": 1.0}
_FOREST = {"n_estimators": 6, "min_samples_leaf": 8, "max_features": 1.0}
MODELS = {
    "text": ("GradientBoostingClassifier", "two", _BOOSTING),
    "ranking": ("GradientBoostingRanker", "grades", _BOOSTING),
    "survival": ("GradientBoostingSurvival", "times", _BOOSTING),
    "quantiles": ("GradientBoostingRegressor", "number", _BOOSTING | {"quantile": [0.1, 0.5, 0.9]}),
    "distribution": ("GradientBoostingRegressor", "number", _BOOSTING | {"loss": "normal"}),
    "targets": ("GradientBoostingRegressor", "numbers", _BOOSTING),
    "labels": ("GradientBoostingClassifier", "labels", _BOOSTING),
    "forest of targets": ("RandomForestRegressor", "numbers", _FOREST),
    "forest of labels": ("RandomForestClassifier", "labels", _FOREST),
}


@cache
def fitted(name):
    """Return the model, and rows that it has not seen."""
    kind, target, params = MODELS[name]
    (X, targets), (new_X, new_targets), more = rows(), rows(1), {}
    if name == "ranking":
        X, new_X, more = X.assign(query=QUERIES), new_X.assign(query=QUERIES), {"groups": "query"}
    model = getattr(woodlot, kind)(**params, n_jobs=1).fit(X, targets[target], **more)
    return model, new_X, new_targets[target]


def answers(model, X):
    """Return the predictions, with a column for each class or output if there are several."""
    if not hasattr(model, "classes_"):
        return model.predict(X)
    chances = model.predict_proba(X)
    return np.column_stack([p[:, 1] for p in chances]) if isinstance(chances, list) else chances


@cache
def payments():
    """Return an isolation forest, its rows, and their labels. The first 20 amounts are frauds."""
    rng = np.random.default_rng(0)
    is_fraud = np.arange(N_ROWS) < 20
    X = pd.DataFrame(
        {
            "amount": (rng.normal(size=N_ROWS) + 3.5 * is_fraud).round(2),
            "hour": rng.uniform(0, 24, N_ROWS),
            "shop": rng.choice(["east", "west"], N_ROWS),
        }
    )
    model = woodlot.IsolationForest(20, contamination=0.06, random_state=0, n_jobs=1)
    return model.fit(X), X, np.where(is_fraud, "fraud", "ok")


@cache
def offers(seed):
    """Return rows and their sales. Loyal people get more offers, which add 2 only for the young."""
    rng, n_rows = np.random.default_rng(seed), 2 * N_ROWS
    is_young, loyalty = rng.random(n_rows) < 0.5, rng.normal(size=n_rows)
    has_offer = rng.random(n_rows) < 1 / (1 + np.exp(-0.7 * loyalty))
    X = pd.DataFrame(
        {"age": np.where(is_young, "young", "old"), "loyalty": loyalty, "offer": has_offer}
    )
    sales = 2 * loyalty + 2 * is_young * has_offer + rng.normal(0, 0.5, n_rows)
    return X, pd.Series(sales, name="sales")


@cache
def forest_of_offers():
    return woodlot.CausalForest(36, random_state=0, n_jobs=1).fit(*offers(0), treatment="offer")
