"""The classifiers and regressors, small enough to be quick, and a table for them to learn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import woodlot

SMALL = {
    "DecisionTree": {},
    "RandomForest": {"n_estimators": 15},
    "ExtraTrees": {"n_estimators": 15},
    "AdaBoost": {"n_estimators": 20},
    "GradientBoosting": {
        "n_estimators": 40,
        "learning_rate": 0.3,
        "n_folds": 3,
        "n_iter_no_change": 10,
    },
}
ONE_TREE = {
    "DecisionTree": {},
    "RandomForest": {"n_estimators": 1, "bootstrap": False, "max_features": None},
    "AdaBoost": {"n_estimators": 1},
    "GradientBoosting": {"preset": "textbook", "n_estimators": 1, "learning_rate": 1.0},
}


@dataclass(frozen=True)
class Case:
    family: str
    task: str

    def __str__(self):
        return self.family + self.task

    @property
    def cls(self):
        return getattr(woodlot, str(self))

    @property
    def of_classes(self):
        return self.task == "Classifier"

    def default(self, **params):
        return self.cls(**{"n_jobs": 1} | params)

    def small(self, **params):
        return self.default(**SMALL[self.family] | params)

    def one_tree(self, **params):
        """Grown on every row and column."""
        return self.default(**ONE_TREE[self.family] | {"max_depth": 1} | params)

    def target(self, signal):
        signal = np.asarray(signal, float)
        return (signal > 0).astype(int) if self.of_classes else signal


CASES = [Case(family, task) for family in ONE_TREE for task in ("Classifier", "Regressor")]
EXTRA_TREES = [Case("ExtraTrees", task) for task in ("Classifier", "Regressor")]
"""Extra trees share all their code with random forests, so most tests leave them out."""
CLASSIFIERS = [case for case in CASES if case.of_classes]
REGRESSORS = [case for case in CASES if not case.of_classes]


def of_family(*families):
    return [case for case in CASES + EXTRA_TREES if case.family in families]


def answers(model, X):
    """Return the finest answer that a model gives, with a row for each row."""
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def assert_same(model, X, other_model, other_X):
    np.testing.assert_array_equal(answers(model, X), answers(other_model, other_X))


def numbers(n_rows=200, seed=0):
    """Three columns, of which the last is noise, and a signal that is about half positive."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.1 * random.normal(size=n_rows)


def mixed(n_rows=200, seed=0):
    """Return a frame with whole numbers, text and dates, all of which bear on its signal."""
    random = np.random.default_rng(seed)
    count, colour, day = (random.integers(0, top, n_rows) for top in (10, 4, 300))
    frame = pd.DataFrame(
        {
            "count": count,
            "colour": np.array(["red", "green", "blue", "grey"])[colour],
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    return frame, (count - 4.5) / 3 + np.array([1, -1, 1.5, -1.5])[colour] + (day - 150) / 100
