"""The sparse matrices that the benchmarks run on."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from tables import Split


def _split(X, y, n_test):
    return Split("binary", X[:-n_test], y[:-n_test], X[-n_test:], y[-n_test:])


def _with_target(columns, n_columns, rng, n_test=10_000):
    """Fill each row's `columns` at random. The target is a noisy sum of a tenth of all columns."""
    n_rows, n_values = columns.shape
    arrays = rng.random(columns.size), columns.ravel(), np.arange(n_rows + 1) * n_values
    X = sparse.csr_matrix(arrays, (n_rows, n_columns))
    X.sum_duplicates()
    signal = X @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.1))
    signal += rng.normal(size=n_rows) * 0.3
    return _split(X, (signal > np.median(signal)).astype(int), n_test)


def scattered(n_columns):
    """Make 50,000 training rows of 50 values, in columns that are equally likely."""
    rng, step = np.random.default_rng(0), n_columns // 50
    return _with_target(
        np.arange(50) * step + rng.integers(step, size=(60_000, 50)), n_columns, rng
    )


def like_words(n_columns):
    """Make 50,000 training rows that each draw 50 columns by Zipf's law, with replacement."""
    rng = np.random.default_rng(0)
    ranks = (rng.zipf(1.2, size=(60_000, 50)) - 1) % n_columns
    return _with_target(rng.permutation(n_columns)[ranks], n_columns, rng)


def reviews(folder):
    """Make the TF-IDF matrix of the words in food_reviews."""
    table = pd.read_parquet(Path(folder, "jobs", "food_reviews.parquet"))
    y = np.unique(table["score"], return_inverse=True)[1]
    return _split(TfidfVectorizer().fit_transform(table["review"]), y, len(y) // 4)
