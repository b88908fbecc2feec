"""Compares one model of six targets with six separate models. Ratios are means over the targets."""

from functools import partial

import numpy as np
import pandas as pd
from measure import print_table

import woodlot
from tasks import fit_time, over_splits


def synthetic(n_rows=10_000):
    """Make six targets on different scales. Each has four shared effects and a separate one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 16))
    shared = np.column_stack([X[:, 0] * X[:, 1], np.sin(2 * X[:, 2]), abs(X[:, 3]), X[:, 4]])
    y = shared @ rng.normal(size=(4, 6)) + X[:, 5:11] / 2 + rng.normal(size=(n_rows, 6))
    return X, y * 10.0 ** np.arange(6)


def measure(kind, X, X_test, y, y_test):
    if kind is woodlot.RandomForestRegressor:
        y, y_test = y / y.std(axis=0), y_test / y.std(axis=0)
    together, apart = kind(n_jobs=1), [kind(n_jobs=1) for _ in y.T]
    share = fit_time(together, X, y) / sum(map(fit_time, apart, [X] * len(apart), y.T))
    answers = together.predict(X_test), np.column_stack([model.predict(X_test) for model in apart])
    ours, theirs = (np.sqrt(np.mean((predicted - y_test) ** 2, axis=0)) for predicted in answers)
    return np.mean(ours / theirs), share


def run(folder):
    budgets = pd.read_parquet(folder / "jobs" / "budget_shares.parquet")
    shares = budgets.filter(regex="^w")
    cases = {
        "budget_shares": (budgets.drop(columns=shares.columns), shares.to_numpy()),
        "synthetic, 10,000 rows": synthetic(),
    }
    rows = []
    for name, case in cases.items():
        for kind in (woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor):
            error, share = over_splits(partial(measure, kind), *case)
            rows.append([name, kind.__name__, f"{error:.3f}", f"{share:.2f}"])
    print_table(["One model ÷ six", "", "RMSE", "Fit time"], rows)
