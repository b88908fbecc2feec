"""Compares the CPU time to predict one row with LightGBM's time for a data frame of one row.

python benchmarks/serving.py
"""

import time

import lightgbm
import numpy as np
import pandas as pd
from measure import print_table

import woodlot

N_ROWS, N_TREES, N_CALLS = 5000, 100, 200


def mixed_table():
    """Make six float columns (one has missing values), three counts, two flags, four categories."""
    rng = np.random.default_rng(0)
    columns = {f"size_{j}": rng.normal(size=N_ROWS) for j in range(6)}
    columns["size_0"][::10] = np.nan
    columns |= {f"count_{j}": rng.poisson(5, N_ROWS) for j in range(3)}
    columns |= {f"flag_{j}": rng.random(N_ROWS) < 0.3 for j in range(2)}
    codes = {f"kind_{n}": rng.integers(n, size=N_ROWS) for n in (3, 8, 20, 100)}
    signal = sum(np.nan_to_num(np.sin(values * 1.0)) for values in (columns | codes).values())
    columns |= {name: pd.Categorical([f"k{code}" for code in codes[name]]) for name in codes}
    return pd.DataFrame(columns), signal + rng.normal(size=N_ROWS) > np.median(signal)


def microseconds(predict, rows):
    """Return the mean CPU time for one row, from the fastest of five passes over the rows."""
    times = []
    for _ in range(5):
        start = time.process_time()
        for row in rows:
            predict(row)
        times.append(time.process_time() - start)
    return min(times) / len(rows) * 1e6


def main():
    X, y = mixed_table()
    peer = lightgbm.LGBMClassifier(n_estimators=N_TREES, n_jobs=1, verbose=-1).fit(X, y)
    settings = {"n_estimators": N_TREES, "max_leaf_nodes": 31, "max_depth": None, "n_jobs": 1}
    model = woodlot.GradientBoostingClassifier(preset="textbook", **settings).fit(X, y)
    frames = [X.iloc[[row]] for row in range(N_CALLS)]
    cases = {
        "LightGBM, frame": (peer.predict_proba, frames),
        "LightGBM's Booster, frame": (lambda X: peer.booster_.predict(X, num_threads=1), frames),
        "Woodlot, dict": (model.predict_proba, X.head(N_CALLS).to_dict("records")),
        "Woodlot, pandas row": (model.predict_proba, [X.iloc[row] for row in range(N_CALLS)]),
        "Woodlot, frame": (model.predict_proba, frames),
    }
    times = {name: microseconds(*case) for name, case in cases.items()}
    base = times["LightGBM, frame"]
    print_table(
        ["One row of 15 columns", "µs", "Share of LightGBM's"],
        [[name, f"{spent:.0f}", f"{spent / base:.3f}"] for name, spent in times.items()],
    )


if __name__ == "__main__":
    main()
