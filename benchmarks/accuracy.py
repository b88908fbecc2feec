"""Compares libraries at their defaults: test loss, CPU time on one thread, size and intervals.

A table's ratio is the geometric mean over the splits. Both log losses are first increased by 0.01.
Otherwise a few rows would decide the ratio of two nearly perfect models. A whole run takes hours,
so each result is added to a file, and a result that is already there is not measured again.
"""

import argparse
import json
import pickle
import time
import timeit
import warnings
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np
import tables
from measure import apart, print_table
from untuned import CONTESTANTS

MOST_ROWS = 30_000
COVERAGE = 0.9


def measure(contestant, split):
    model, split, arguments = CONTESTANTS[contestant](split)
    start = time.process_time()
    model.fit(split.X, split.y, **arguments)
    result = {"fit": time.process_time() - start}
    predict = model.predict if split.task == "regression" else model.predict_proba
    # The first call also prepares the model, which a server does only once.
    answers = predict(split.X_test)
    seconds = timeit.repeat(lambda: predict(split.X_test), number=1, timer=time.process_time)
    result |= {"predict": median(seconds), "loss": split.loss(answers)}
    # A Woodlot model's pickle holds its model file.
    result["size"] = len(pickle.dumps(model))
    if split.task != "regression":
        return result | {"wrong": np.mean(answers.argmax(axis=1) != split.y_test)}
    return result | (
        intervals(model, split, answers) if contestant in ("default", "forest") else {}
    )


def intervals(model, split, predictions):
    """Return the intervals' coverage, and their width ÷ a constant width of equal coverage."""
    low, high = model.predict_interval(split.X_test, COVERAGE).T
    covered = np.mean((low <= split.y_test) & (split.y_test <= high))
    constant = 2 * np.quantile(abs(split.y_test - predictions), covered)
    return {"covered": covered, "width": np.mean(high - low) / constant}


def read(path):
    """Read the saved results, keyed by contestant, table and split."""
    lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {tuple(line["key"]): line for line in lines}


def run(contestant, folders, options):
    warnings.simplefilter("ignore")
    done = read(options.results)
    for seed, (name, folder) in product(range(options.splits), folders.items()):
        if (key := (contestant, name, seed)) not in done:
            result = measure(contestant, tables.real(folder, name, seed, MOST_ROWS))
            with options.results.open("a") as file:
                print(json.dumps({"key": key, **result}), file=file)


def pairs(results, ours, peer, name):
    """Pair two contestants' results on each split of a table that both were measured on."""
    keys = [key for key in results if key[:2] == (ours, name) and (peer, *key[1:]) in results]
    return [(results[key], results[peer, *key[1:]]) for key in keys]


def ratio(both):
    pad = 0.01 if "wrong" in both[0][0] else 0.0
    return geometric_mean((a["loss"] + pad) / (b["loss"] + pad) for a, b in both)


def summary(results, ours, peer, names):
    by_table = {name: both for name in names if (both := pairs(results, ours, peer, name))}
    ratios = {name: ratio(both) for name, both in by_table.items()}
    worst = max(ratios, key=ratios.get)

    def total(figure, side):
        return sum(fmean(pair[side][figure] for pair in both) for both in by_table.values())

    return [
        f"{ours} ÷ {peer}",
        f"{sum(r < 1 for r in ratios.values())} of {len(ratios)}",
        *(f"{average(ratios.values()):.3f}" for average in (geometric_mean, median)),
        f"{ratios[worst]:.3f}, {worst}",
        *(f"{total(figure, 0) / total(figure, 1):.3f}" for figure in ("fit", "predict", "size")),
    ]


def report(results, contests, names):
    header = ["", "Lower loss on", "Geometric mean", "Median", "Worst", "Fit time", "Prediction"]
    print_table([*header, "Size"], [summary(results, *contest, names) for contest in contests])
    rows = [
        [name, *(f"{ratio(b):.3f}" if (b := pairs(results, *c, name)) else "" for c in contests)]
        for name in names
    ]
    print_table(["Table", *map(" ÷ ".join, contests)], rows)
    for ours in dict.fromkeys(ours for ours, _ in contests):
        if runs := [r for key, r in results.items() if key[0] == ours and "covered" in r]:
            covered, width = ([r[figure] for r in runs] for figure in ("covered", "width"))
            print(
                f"{ours}: intervals cover {fmean(covered):.1%} ({min(covered):.1%} to "
                f"{max(covered):.1%}), at {fmean(width):.2f} of a constant width"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of real tables")
    parser.add_argument("--ours", nargs="*", choices=CONTESTANTS, default=["default", "best"])
    parser.add_argument("--peers", nargs="*", choices=CONTESTANTS, default=["CatBoost"])
    parser.add_argument("--tables", nargs="+", help="by default, all")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--results", type=Path, default=Path("accuracy.jsonl"))
    options = parser.parse_args()
    folders = {name: folder for folder in options.folders for name in tables.catalogue(folder)}
    folders = {name: folders[name] for name in options.tables or folders}
    for contestant in (*options.ours, *options.peers):
        apart(run, contestant, folders, options, threads=1)
    report(read(options.results), list(product(options.ours, options.peers)), list(folders))


if __name__ == "__main__":
    main()
