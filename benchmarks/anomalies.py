"""Compares IsolationForest with scikit-learn's on real tables that have a rare class.

Usage: python benchmarks/anomalies.py FOLDER... [--splits 3]

The anomalies of a table are its rarest classes, up to 8 % of its rows. If no class is that rare,
the rarest is thinned to 5 %. Both forests are fitted without labels on three quarters of the rows,
and score the other quarter. They run at their defaults, on one thread. scikit-learn gets codes for
categories and days for dates, and making those is not timed.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import sklearn.ensemble
from measure import print_header, print_row
from sklearn.metrics import roc_auc_score
from tables import catalogue, real

import woodlot

RARE_SHARE, THINNED_SHARE = 0.08, 0.05


def with_anomalies(split, seed):
    """Return the split with True as the y of each anomaly."""
    counts = np.bincount(np.r_[split.y, split.y_test])
    rarest = np.argsort(counts, kind="stable")
    rare = rarest[: max(1, np.sum(counts[rarest].cumsum() <= RARE_SHARE * counts.sum()))]
    share = counts[rare].sum() / counts.sum()
    kept = 1 if share <= RARE_SHARE else THINNED_SHARE / (1 - THINNED_SHARE) * (1 - share) / share
    rng, parts = np.random.default_rng(seed), {}
    for part in "", "_test":
        is_anomaly = np.isin(getattr(split, f"y{part}"), rare)
        rows = ~is_anomaly | (rng.random(len(is_anomaly)) < kept)
        parts |= {f"X{part}": getattr(split, f"X{part}")[rows], f"y{part}": is_anomaly[rows]}
    return replace(split, **parts)


def least_time(work):
    """Return the least processor time of three runs, and the last result."""
    times = []
    for _ in range(3):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def measure(model, split):
    """Return the AUC, and the seconds to fit and to score."""
    fitting, _ = least_time(lambda: model.fit(split.X))
    scoring, scores = least_time(lambda: model.score_samples(split.X_test))
    return roc_auc_score(split.y_test, -scores), fitting, scoring


def compare(folder, name, seed):
    split = with_anomalies(real(folder, name, seed), seed)
    ours = woodlot.IsolationForest(random_state=seed, n_jobs=1)
    theirs = sklearn.ensemble.IsolationForest(random_state=seed)
    return measure(ours, split), measure(theirs, split.recoded("codes"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    print_header(["Table", "AUC", "scikit-learn's", "Fits faster", "Scores faster"])
    rows = []
    for folder in arguments.folders:
        for name, entry in catalogue(folder).items():
            if entry["task"] == "regression" or name in ("penguins", "tax"):
                continue
            results = [compare(folder, name, seed) for seed in range(arguments.splits)]
            ours, theirs = np.mean(results, axis=0)
            rows.append([ours[0], theirs[0], *(theirs[1:] / ours[1:])])
            print_figures(name, rows[-1])
    print_figures("mean AUC, and median speed", [*np.mean(rows, 0)[:2], *np.median(rows, 0)[2:]])


def print_figures(name, figures):
    print_row([name, *(f"{x:.3f}" for x in figures[:2]), *(f"{x:.1f}" for x in figures[2:])])


if __name__ == "__main__":
    main()
