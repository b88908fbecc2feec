"""The benchmarks that jobs.py runs, one in each module, and the measurements that they share."""

import time

import numpy as np
from sklearn.model_selection import train_test_split

SEEDS = range(3)


def fit_time(model, *arguments, **named):
    start = time.process_time()
    model.fit(*arguments, **named)
    return time.process_time() - start


def over_splits(measure, X, y):
    """Average measure(X, X_test, y, y_test) over splits that hold out a quarter of the rows."""
    splits = (train_test_split(X, y, test_size=0.25, random_state=seed) for seed in SEEDS)
    return np.mean([measure(*split) for split in splits], axis=0)
