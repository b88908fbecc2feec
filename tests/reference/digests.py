"""Fits that between them reach every kernel, each boiled down to a digest of all its bits.

As a program, it prints the instruction set in use and the digests, as JSON.
"""

import hashlib
import json

import numpy as np
from reference.compare import arrays_of
from reference.tables import random_table

import woodlot
from woodlot import _core

SMALL = {"n_rows": 1500, "numbers": (4, 1500, 90), "levels": (3, 120)}
LONG = {"n_rows": 42_000, "numbers": (4, 9000, 90), "levels": (40,)}
WIDE = {"n_rows": 2500, "numbers": (300, 6) * 25, "levels": (5,)}
SPARSE = {"n_rows": 21_000, "numbers": (20,) + (14,) * 25, "usual": 0.93}

FITS = {
    "tree": ("DecisionTreeRegressor", LONG, 0, {"min_samples_leaf": 4}),
    "best-first tree": ("DecisionTreeClassifier", LONG, 2, {"max_leaf_nodes": 300}),
    "entropy": ("DecisionTreeClassifier", WIDE, 3, {"criterion": "entropy"}),
    "forest": ("RandomForestClassifier", LONG, 3, {"n_estimators": 3, "oob_score": True}),
    "median": ("RandomForestRegressor", SMALL, 0, {"n_estimators": 7, "aggregation": "median"}),
    "samme": ("AdaBoostClassifier", LONG, 3, {"n_estimators": 5}),
    "resample": ("AdaBoostClassifier", LONG, 2, {"n_estimators": 4, "sampling": "resample"}),
    "r2": ("AdaBoostRegressor", LONG, 0, {"n_estimators": 3, "loss": "exponential"}),
    "narrow": ("GradientBoostingClassifier", LONG, 2, {"n_estimators": 4}),
    "listed": ("GradientBoostingRegressor", SPARSE, 0, {"n_estimators": 3}),
    "wide": ("GradientBoostingRegressor", WIDE, 0, {"n_estimators": 4, "max_bins": 400}),
    "vectors": ("GradientBoostingClassifier", LONG, 5, {"n_estimators": 2, "n_iter_no_change": 2}),
    "classes": ("GradientBoostingClassifier", SMALL, 3, {"n_estimators": 5, "preset": "textbook"}),
    "folds": ("GradientBoostingRegressor", SMALL, 0, {"n_estimators": 8, "n_folds": 3}),
    "huber": ("GradientBoostingRegressor", LONG, 0, {"n_estimators": 2, "loss": "huber"}),
    "extra trees": ("ExtraTreesRegressor", LONG, 0, {"n_estimators": 1, "min_samples_leaf": 3}),
    "poisson": ("DecisionTreeRegressor", SMALL, 0, {"criterion": "poisson", "ccp_alpha": 1e-3}),
    "by gradient": (
        "GradientBoostingClassifier",
        LONG,
        2,
        {"n_estimators": 3, "sampling": "gradient", "subsample": 0.2},
    ),
    "quantiles": (
        "GradientBoostingRegressor",
        LONG,
        0,
        {"n_estimators": 2, "quantile": [0.2, 0.7]},
    ),
    "tweedie": (
        "GradientBoostingRegressor",
        SMALL,
        0,
        {"n_estimators": 5, "loss": "tweedie", "monotonic_cst": {1: 1}},
    ),
    "blend": ("GradientBoostingClassifier", SMALL, 3, {"learning_rate": 0.4, "n_folds": 2}),
}


def digest(name, n_jobs):
    kind, shape, n_classes, params = FITS[name]
    table = random_table(0, **shape)
    y = table.target(n_classes) if n_classes else (table.signal + 1) ** 2
    model = getattr(woodlot, kind)(categorical_features=table.categories, n_jobs=n_jobs, **params)
    model.fit(table.X, y, table.weights if list(FITS).index(name) % 2 else None)
    answers = (model.predict_proba if n_classes else model.predict)(table.X[:3001])
    arrays = [*arrays_of(model).values(), answers]
    return hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()


if __name__ == "__main__":
    print(json.dumps({"simd": _core.simd(), "digests": {name: digest(name, 2) for name in FITS}}))
