"""Compares the predictions and speed of imported models with the libraries that trained them.

    python benchmarks/imports.py FOLDER [--tables adult ames] [--trees 50] [--rows 2000]

FOLDER holds datasets.json and a Parquet file for each table. Each source trains on a sample, and is
compared with its import on every row, and on a copy with missing values and unseen categories. A
cell of the result has the largest difference and Woodlot's speed as a multiple of the source's, in
processor time on one thread. The exit status is 1 if a difference is past its limit.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import sys
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, tree
from tables import catalogue

import woodlot

N_TIMED_ROWS = 20_000
LIMITS = {"XGBoost": 1e-5}
"""The largest allowed difference is 1e-6, except for XGBoost, which adds in float32."""


def sources(task, n_trees, rounds):
    """Return each source estimator by name, with the form of table that it takes."""
    kind = "Regressor" if task == "regression" else "Classifier"

    def make(library, name, **params):
        return getattr(library, name + kind)(random_state=0, **params)

    forest = {"n_estimators": n_trees, "max_features": "sqrt"}
    return {
        "LightGBM": (make(lightgbm, "LGBM", n_estimators=rounds, n_jobs=1, verbose=-1), "frame"),
        "XGBoost": (
            make(xgboost, "XGB", n_estimators=rounds, n_jobs=1, enable_categorical=True),
            "frame",
        ),
        "HistGradientBoosting": (
            make(ensemble, "HistGradientBoosting", max_iter=rounds, early_stopping=False),
            "few categories",
        ),
        "GradientBoosting": (
            make(ensemble, "GradientBoosting", n_estimators=rounds, max_features="sqrt"),
            "filled",
        ),
        "RandomForest": (make(ensemble, "RandomForest", **forest), "array"),
        "ExtraTrees": (make(ensemble, "ExtraTrees", **forest), "array"),
        "DecisionTree": (make(tree, "DecisionTree"), "array"),
    }


def as_frame(X):
    """Convert each column to numbers or pandas categories, which is all that the sources take."""

    def convert(column):
        if pd.api.types.is_datetime64_any_dtype(column):
            return (column - column.min()).dt.total_seconds()
        is_number = pd.api.types.is_numeric_dtype(column)
        return column.astype(float if is_number else "category")

    return pd.DataFrame({name: convert(column) for name, column in X.items()})


def with_missing_values(X, rng, with_unseen):
    """Make a tenth of the cells missing, and optionally rename each column's first category."""

    def convert(column):
        if with_unseen and column.dtype == "category":
            first = column.cat.categories[0]
            column = column.cat.rename_categories({first: "?!" if isinstance(first, str) else -99})
        return column.mask(rng.random(len(column)) < 0.1)

    return pd.DataFrame({name: convert(column) for name, column in X.items()})


def in_form(X, form):
    def is_coded(column):
        most = {"frame": np.inf, "few categories": 255}.get(form, 0)
        return column.dtype == "category" and len(column.cat.categories) > most

    X = X.assign(**{k: v.cat.codes.mask(v.isna()) for k, v in X.items() if is_coded(v)})
    if form in ("array", "filled"):
        return X.to_numpy(np.float64, na_value=np.nan if form == "array" else 0)
    return X


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def difference(model, source, X):
    """Return the largest difference. For a regressor, it is relative to the largest prediction."""
    ours, theirs = answers(model, X), answers(source, X)
    return np.abs(ours - theirs).max() / (1 if ours.ndim == 2 else np.abs(theirs).max())


def seconds(model, X):
    """Return the CPU time of a prediction, as the shorter of two runs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        answers(model, X)
        times.append(time.process_time() - start)
    return min(times)


def compare(folder, entry, options):
    X, rng = pd.read_parquet(folder / f"{entry['name']}.parquet"), np.random.default_rng(0)
    y, X = X.pop(entry["target"]).to_numpy(), as_frame(X)
    rows = rng.permutation(len(X))[: options.rows]
    y, rounds = y[rows], options.trees
    if entry["task"] != "regression":
        classes, y = np.unique(y, return_inverse=True)
        rounds = rounds if len(classes) == 2 else max(5, rounds // len(classes))
    sample, results = X.iloc[rng.integers(len(X), size=N_TIMED_ROWS)], {}
    for name, (source, form) in sources(entry["task"], options.trees, rounds).items():
        whole = in_form(X, form)
        source.fit(whole[rows] if isinstance(whole, np.ndarray) else whole.iloc[rows], y)
        model = woodlot.import_model(source).set_params(n_jobs=1)
        # XGBoost raises an error for a name that it has not seen.
        incomplete = in_form(
            with_missing_values(sample[:5000], rng, with_unseen=name != "XGBoost"), form
        )
        timed = in_form(sample, form)
        results[name] = (
            max(difference(model, source, table) for table in (whole, incomplete)),
            seconds(source, timed) / seconds(model, timed),
        )
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--trees", type=int, default=50, help="about how many in an ensemble")
    parser.add_argument("--rows", type=int, default=2000, help="the most rows to train on")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "In column .* not seen in training")
    tables, names, found = catalogue(options.folder), list(sources("regression", 1, 1)), []
    print("| Table | " + " | ".join(names) + " |\n" + "|---" * (len(names) + 1) + "|")
    for table in options.tables or tables:
        found.append(list(compare(options.folder, tables[table], options).values()))
        print(f"| {table} |", *(f"{d:.0e}, {r:.1f}× |" for d, r in found[-1]), flush=True)
    differences, ratios = np.moveaxis(found, 2, 0)
    print("| Largest difference |", *(f"{d:.0e} |" for d in differences.max(axis=0)))
    print("| Median speed |", *(f"{r:.1f}× |" for r in np.median(ratios, axis=0)))
    print("| Least speed |", *(f"{r:.1f}× |" for r in ratios.min(axis=0)))
    return int(not (differences <= [LIMITS.get(name, 1e-6) for name in names]).all())


if __name__ == "__main__":
    sys.exit(main())
