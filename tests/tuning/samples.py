"""Small tables whose noise is known."""

import numpy as np
import polars as pl

DAY = np.timedelta64(1, "D")
NEW_YEAR = np.datetime64("2024-01-01")


def noisy(n_rows, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, 3 * X[:, 0] + 2 * np.sin(2 * X[:, 1]) + noise * rng.normal(size=n_rows)


def customers(n_customers, seed=0, n_visits=6):
    """Return rows of customers, whose `age` gives them away and whose level no column explains."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(n_customers), n_visits))
    age, level = rng.uniform(size=n_customers), 2 * rng.normal(size=n_customers)
    size = rng.normal(size=len(who))
    X = pl.DataFrame({"customer": [f"c{seed}-{k}" for k in who], "age": age[who], "size": size})
    return X, size + level[who] + 0.3 * rng.normal(size=len(who))


def daily(n_days, seed=0, shock=2.0, a_day=8):
    """Return rows in order of time. Each day has a shock that says nothing of any later day."""
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(n_days), a_day)
    size, shocks = rng.normal(size=len(day)), shock * rng.normal(size=n_days)
    X = pl.DataFrame({"day": NEW_YEAR + day * DAY, "size": size})
    return X, 2 * size + shocks[day] + 0.5 * rng.normal(size=len(day))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))
