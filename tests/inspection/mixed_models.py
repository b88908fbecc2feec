"""A table with every kind of column, and a small model of every kind fitted on it."""

from datetime import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import woodlot

N_ROWS = 240


@cache
def tax():
    table = pl.read_csv(Path(__file__).parents[2] / "examples" / "tax.csv")
    return table.drop("Evade"), table["Evade"]


@cache
def mixed():
    """Return a table, and targets by name that depend on every column."""
    rng = np.random.default_rng(0)
    size, member = rng.normal(size=N_ROWS), rng.random(N_ROWS) < 0.5
    town, days = rng.integers(30, size=N_ROWS), rng.integers(900, size=N_ROWS)
    minutes, wait = rng.integers(1440, size=N_ROWS), rng.integers(-500, 5000, size=N_ROWS)
    X = pd.DataFrame(
        {
            "size": size,
            "town": [f"t{code}" for code in town],
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "member": member,
            "opens": [time(*divmod(int(m), 60)) for m in minutes],
            "wait": pd.to_timedelta(wait, "s"),
        }
    )
    signal = (
        size + town % 3 + 2 * (X["day"].dt.day_of_week > 4) + member + minutes / 700 + wait / 2500
    )
    number = signal.to_numpy() + rng.normal(0, 0.3, N_ROWS)
    for name in ("size", "town", "day"):
        X.loc[rng.random(N_ROWS) < 0.08, name] = None
    targets = {
        "number": number,
        "amount": np.exp(number / 3),
        "two": np.where(number > np.median(number), "high", "low"),
        "three": np.array(["a", "b", "c"])[np.digitize(number, np.quantile(number, [0.3, 0.7]))],
    }
    return X, targets


_TEXTBOOK = {"preset": "textbook", "n_estimators": 4}
_FOLDS = {"n_estimators": 4, "n_folds": 3, "max_features": 1.0}
SUMS = {
    "tree": ("DecisionTreeClassifier", "three", {}),
    "regression tree": ("DecisionTreeRegressor", "number", {}),
    "forest": ("RandomForestClassifier", "three", {"n_estimators": 5, "min_samples_leaf": 3}),
    "hard forest": ("RandomForestClassifier", "two", {"n_estimators": 5, "voting": "hard"}),
    "regression forest": ("RandomForestRegressor", "number", {"n_estimators": 4}),
    "adaboost": ("AdaBoostClassifier", "two", {"n_estimators": 6}),
    "samme": ("AdaBoostClassifier", "three", {"n_estimators": 5, "max_depth": 2}),
    "resampled": ("AdaBoostClassifier", "two", {"n_estimators": 6, "sampling": "resample"}),
    "textbook": ("GradientBoostingClassifier", "two", _TEXTBOOK),
    "textbook classes": ("GradientBoostingClassifier", "three", _TEXTBOOK),
    "poisson": ("GradientBoostingRegressor", "amount", _TEXTBOOK | {"loss": "poisson"}),
    "huber": ("GradientBoostingRegressor", "number", _TEXTBOOK | {"loss": "huber"}),
    "tuned": ("GradientBoostingClassifier", "two", {"n_estimators": 4}),
    "tuned classes": ("GradientBoostingClassifier", "three", _FOLDS),
    "tuned numbers": ("GradientBoostingRegressor", "number", _FOLDS),
}
MEDIANS = {
    "median": ("RandomForestRegressor", "number", {"n_estimators": 4, "aggregation": "median"}),
    "adaboost.r2": ("AdaBoostRegressor", "number", {"n_estimators": 5}),
}
MODELS = SUMS | MEDIANS


@cache
def fitted(name):
    kind, target, params = MODELS[name]
    X, targets = mixed()
    return getattr(woodlot, kind)(**params, n_jobs=1).fit(X, targets[target]), X, targets[target]


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
