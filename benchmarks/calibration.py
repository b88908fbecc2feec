"""What `calibrate` does to the test log loss on real tables, with few rows and with many."""

import argparse
import copy
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from measure import print_header, print_row
from tables import catalogue, real

import woodlot

MOST_ROWS, N_TRAINING, SIZES, N_DRAWS = 10_000, 2_000, (30, 100, 1_000), 10
MODELS = {
    "boosting": lambda: woodlot.GradientBoostingClassifier(preset="compact"),
    'boosting, `class_weight="balanced"`': lambda: woodlot.GradientBoostingClassifier(
        preset="compact", class_weight="balanced"
    ),
    "random forest": woodlot.RandomForestClassifier,
    "AdaBoost": woodlot.AdaBoostClassifier,
    "one tree": woodlot.DecisionTreeClassifier,
}
CHANGED_RATE = "boosting, where half of the classes become 5 times as rare"


def log_loss(model, X, y):
    """Return the log loss, with probabilities clipped at 1e-6 as in the other benchmarks."""
    of_truth = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return -np.log(np.maximum(of_truth, 1e-6)).mean()


def changes(model, X, y, rng):
    """Yield each size with the mean change in the loss. Half of the rows only ever test."""
    pool, test = np.array_split(rng.permutation(len(y)), 2)
    before = log_loss(model, X.iloc[test], y[test])
    for size in (size for size in SIZES if size <= len(pool)):
        draws = (rng.choice(pool, size, replace=False) for _ in range(N_DRAWS))
        after = [
            log_loss(model.calibrate(X.iloc[rows], y[rows]), X.iloc[test], y[test])
            for rows in draws
            if len(set(y[rows])) > 1
        ]
        if after:
            yield size, np.mean(after) / before - 1


def measure(folder, name):
    """Yield each case with a size and its change, for one table."""
    split = real(folder, name, most_rows=MOST_ROWS)
    n = min(N_TRAINING, len(split.y) // 2)
    X, y = pd.concat([split.X[n:], split.X_test]), np.r_[split.y[n:], split.y_test]
    is_known = np.isin(y, split.y[:n])
    X, y = X[is_known], y[is_known]
    for case, make in MODELS.items():
        rng = np.random.default_rng(0)
        model = make().set_params(n_jobs=1, random_state=0).fit(split.X[:n], split.y[:n])
        yield from ((case, *found) for found in changes(copy.copy(model), X, y, rng))
        if case == "boosting":
            kept = (y % 2 == 0) | (rng.random(len(y)) < 0.2)
            yield from ((CHANGED_RATE, *found) for found in changes(model, X[kept], y[kept], rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="Folders of tables, each with datasets.json.")
    results = defaultdict(lambda: defaultdict(list))
    for folder in parser.parse_args().folders:
        for name, entry in catalogue(folder).items():
            for case, size, change in (
                measure(folder, name) if entry["task"] != "regression" else ()
            ):
                results[case][size].append(change)
                print(f"{name}; {case}; {size:,} rows: {change:+.1%}", file=sys.stderr)
    print("The median and the worst change over the tables, and the number of tables.")
    print_header(["Model", *(f"{size:,} rows" for size in SIZES)])
    for case, by_size in results.items():
        cells = (by_size[size] for size in SIZES)
        print_row([case, *(f"{np.median(c):+.1%} ({max(c):+.1%}), {len(c)}" for c in cells)])


if __name__ == "__main__":
    main()
