"""Compares the test loss and time of extra trees with scikit-learn's, both at their defaults.

    python benchmarks/extra_trees.py FOLDER [--tables NAME ...] [--rows N] [--threads N]

Both get the same table, with categories as codes. On one thread, the times are CPU time. On more
threads, they are elapsed time.
"""

import argparse
import time

import numpy as np
from sklearn import ensemble
from tables import catalogue, real

import woodlot


def measure(library, split, trees, threads):
    is_regression = split.task == "regression"
    cls = library.ExtraTreesRegressor if is_regression else library.ExtraTreesClassifier
    model = cls(trees, n_jobs=threads, random_state=0)
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    model.fit(split.X, split.y)
    fitted = clock()
    answers = (model.predict if is_regression else model.predict_proba)(split.X_test)
    return fitted - start, clock() - fitted, split.loss(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--rows", type=int, help="the most rows to take from a table")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    print(
        "| Table | Rows | Fit, s | scikit-learn's ÷ ours | The same, predicting | Loss ÷ theirs |"
    )
    print("|---|---|---|---|---|---|")
    for name in options.tables or catalogue(options.folder):
        split = real(options.folder, name, most_rows=options.rows).recoded("codes")
        ours, theirs = (
            measure(library, split, options.trees, options.threads)
            for library in (woodlot, ensemble)
        )
        fit, predict, loss = np.divide(theirs, ours)
        figures = f"{ours[0]:.2f} | {fit:.1f} | {predict:.1f} | {1 / loss:.3f}"
        print(f"| {name} | {len(split.y):,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
