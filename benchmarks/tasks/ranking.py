"""Compares the ranker with LightGBM's and XGBoost's, on a held-out quarter of the queries."""

import numpy as np
import pandas as pd
import tables
from lightgbm import LGBMRanker
from measure import print_table
from sklearn.metrics import ndcg_score
from xgboost import XGBRanker

import woodlot
from tasks import SEEDS, fit_time

SAME_SETTINGS = {
    "Woodlot": {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "max_leaf_nodes": 31,
        "min_samples_leaf": 20,
        "subsample": 1.0,
        "max_features": 1.0,
    },
    "LightGBM": {"reg_lambda": 1.0},
    "XGBoost": {
        "learning_rate": 0.1,
        "max_leaves": 31,
        "max_depth": 0,
        "grow_policy": "lossguide",
        "max_bin": 255,
        "lambdarank_num_pair_per_sample": 30,
    },
}


def relevance(values):
    return np.quantile(values, [0.5, 0.75, 0.9, 0.97]).searchsorted(values)


def synthetic(n_rows, query_size):
    split = tables.synthetic(n_rows, task="regression", n_test=0)
    return split.X, relevance(split.y), query_size


def real(folder, name, query_size):
    """Make queries of random rows, with levels of relevance from the target's quantiles."""
    X = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=0)
    y = X.pop(tables.catalogue(folder)[name]["target"])
    return pd.get_dummies(X).to_numpy(float), relevance(y), query_size


def measure(library, X, y, query_size, seed, **settings):
    queries = np.arange(len(y) // query_size * query_size).reshape(-1, query_size)
    test, train = np.split(np.random.default_rng(seed).permutation(queries), [len(queries) // 4])
    codes = np.arange(train.size) // query_size
    model, arguments = {
        "Woodlot": (woodlot.GradientBoostingRanker(), {"groups": codes}),
        "LightGBM": (LGBMRanker(verbose=-1), {"group": np.bincount(codes)}),
        "XGBoost": (XGBRanker(), {"qid": codes}),
    }[library]
    model.set_params(n_jobs=1, **settings)
    seconds = fit_time(model, X[train.ravel()], y[train.ravel()], **arguments)
    scores = model.predict(X[test.ravel()]).reshape(test.shape)
    return ndcg_score(2.0 ** y[test] - 1, scores, k=10), seconds


def cell(ndcg, seconds):
    return f"{ndcg:.4f} in {seconds:.1f} s"


def run(folder):
    cases = {
        "synthetic, 1,000 queries of 30": synthetic(30_000, 30),
        "wine_quality, queries of 20": real(folder, "wine_quality", 20),
        "california_housing, queries of 50": real(folder, "california_housing", 50),
    }
    rows = []
    for name, case in cases.items():
        runs = ([measure(library, *case, seed) for seed in SEEDS] for library in SAME_SETTINGS)
        rows.append([name, *(cell(*np.mean(by_seed, axis=0)) for by_seed in runs)])
    large = synthetic(666_650, 50)
    runs = (measure(library, *large, 0, **params) for library, params in SAME_SETTINGS.items())
    rows.append(["synthetic, 500,000 rows, the same settings", *(cell(*result) for result in runs)])
    print_table(["NDCG@10", *SAME_SETTINGS], rows)
