"""A table with every kind of column, for the tests of drift."""

import numpy as np
import pandas as pd

WORDS = ["good", "bad", "late", "cheap", "fresh", "small", "kind", "slow", "clean", "loud"]


def shops(n_rows, seed):
    rng = np.random.default_rng(seed)

    def mostly(usual, share, values):
        return np.where(rng.random(n_rows) < share, usual, values)

    X = pd.DataFrame(
        {
            "price": rng.normal(100, 15, n_rows),
            "area": rng.lognormal(3, 1, n_rows),
            "floors": rng.integers(1, 4, n_rows),
            "bonus": mostly(0, 0.93, rng.integers(1, 50, n_rows) * 100),
            "depth": mostly(-999, 0.2, rng.random(n_rows)),
            "rating": mostly(np.nan, 0.8, rng.random(n_rows)),
            "is_open": rng.random(n_rows) < 0.7,
            "town": rng.choice(["Ash", "Elm", "Oak"], n_rows, p=[0.5, 0.3, 0.2]),
            "street": [f"street {k}" for k in rng.zipf(1.3, n_rows)],
            "day": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(rng.integers(365, size=n_rows), "D"),
            "note": [" ".join(rng.choice(WORDS, 4)) for _ in range(n_rows)],
            "noise": rng.random(n_rows),
        }
    )
    y = X.price / 5 + 4 * (X.town == "Ash") + 4 * X.note.str.contains("good") + X.floors
    y += 5 * X.rating.notna() + X.day.dt.day_of_year / 50
    return X, y.to_numpy()
