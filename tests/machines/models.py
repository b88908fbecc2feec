"""A quick estimator of each family, and a table large enough for threads to share."""

import numpy as np

import woodlot

FAMILIES = {
    "tree": ("DecisionTreeRegressor", {"max_depth": 6}),
    "forest": ("RandomForestClassifier", {"n_estimators": 4, "max_depth": 5}),
    "adaboost": ("AdaBoostRegressor", {"n_estimators": 3}),
    "boosting": ("GradientBoostingClassifier", {"n_estimators": 3, "n_folds": 2}),
}


def estimator(family, **params):
    name, defaults = FAMILIES[family]
    return getattr(woodlot, name)(**defaults | {"n_jobs": 3} | params)


def table(n_rows=30_000, n_columns=5):
    """Make a table whose target is 0 or 1, which suits regressors too."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_columns))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.random(n_rows) > 1.25).astype(int)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def fitted_answers(family, X, y, **params):
    return answers(estimator(family, **params).fit(X, y), X)
