"""Each family at its defaults, beside a peer at its own: test loss, fit time and intervals.

A table's ratio is the geometric mean over the splits. Both log losses get 0.01 added first, or a
nearly perfect model's ratio would be the luck of a few rows.
"""

import argparse
import time
import warnings
from statistics import fmean, geometric_mean, median

import numpy as np
import tables
from contestants import untuned
from measure import apart, print_header, print_row

PEERS = {"GradientBoosting": "CatBoost", "RandomForest": "scikit-learn", "AdaBoost": "scikit-learn"}
MOST_ROWS = 30_000
COVERAGE = 0.9


def run(library, family, folder, name, seed, threads):
    warnings.simplefilter("ignore")
    split = tables.real(folder, name, seed, MOST_ROWS)
    model, categories = untuned(library, family, split.task, threads)
    if categories:
        split = split.recoded(categories)
        if family == "AdaBoost":
            split = split.filled()
    text = {"cat_features": list(split.X.select_dtypes(exclude="number"))}
    start = time.perf_counter()
    model.fit(split.X, split.y, **text if library == "CatBoost" else {})
    result = {"time": time.perf_counter() - start}
    if split.task != "regression":
        chances = model.predict_proba(split.X_test)
        wrong = np.mean(chances.argmax(axis=1) != split.y_test)
        return result | {"loss": split.loss(chances), "wrong": wrong}
    predictions = model.predict(split.X_test)
    if library == "Woodlot" and family != "AdaBoost":
        result |= intervals(model, split, predictions)
    return result | {"loss": split.loss(predictions)}


def intervals(model, split, predictions):
    """Their coverage, and their mean width ÷ the one width that covers as many test rows."""
    low, high = model.predict_interval(split.X_test, COVERAGE).T
    covered = np.mean((low <= split.y_test) & (split.y_test <= high))
    constant = 2 * np.quantile(abs(split.y_test - predictions), covered)
    return {"covered": covered, "width": np.mean(high - low) / constant}


def contest(family, name, options):
    """Woodlot's results and the peer's, by split. They take turns to go first."""
    runs = {"Woodlot": [], PEERS[family]: []}
    for seed in range(options.splits):
        for library in list(runs)[:: -1 if seed % 2 else 1]:
            arguments = library, family, options.data, name, seed, options.threads
            runs[library].append(apart(run, *arguments, threads=options.threads))
    return tuple(runs.values())


def mean(runs, key):
    return fmean(run[key] for run in runs)


def ratio(ours, theirs):
    pad = 0.01 if "wrong" in ours[0] else 0.0
    pairs = zip(ours, theirs, strict=True)
    return geometric_mean((a["loss"] + pad) / (b["loss"] + pad) for a, b in pairs)


def row(name, ours, theirs):
    cells = [name, *(f"{mean(runs, 'loss'):.5g}" for runs in (ours, theirs))]
    cells += [f"{ratio(ours, theirs):.3f}", *(f"{mean(r, 'time'):.2f}" for r in (ours, theirs))]
    if "wrong" in ours[0]:
        return [*cells, f"{mean(ours, 'wrong'):.1%} / {mean(theirs, 'wrong'):.1%}", ""]
    if "covered" in ours[0]:
        return [*cells, "", f"{mean(ours, 'covered'):.1%}, {mean(ours, 'width'):.2f}"]
    return [*cells, "", ""]


def summarise(label, results):
    ratios = [ratio(ours, theirs) for ours, theirs in results]
    ours, theirs = (sum(mean(runs, "time") for runs in own) for own in zip(*results, strict=True))
    wrong = [mean(a, "wrong") - mean(b, "wrong") for a, b in results if "wrong" in a[0]]
    print(
        f"{label}: geometric mean {geometric_mean(ratios):.3f}, median {median(ratios):.3f}, "
        f"worst {max(ratios):.3f}; {ours:.1f} s against {theirs:.1f} s"
        + (f"; error rate {fmean(wrong) * 100:+.2f} points on average" if wrong else ""),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of real tables")
    parser.add_argument("--families", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--tables", nargs="+", help="by default, all")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for family in options.families:
        names, peer = options.tables or tables.catalogue(options.data), PEERS[family]
        results = {}
        print_header(
            [family, "loss", peer, "ratio", "fit (s)", f"{peer} (s)", "error rates", "intervals"]
        )
        for name in names:
            results[name] = contest(family, name, options)
            print_row(row(name, *results[name]))
        print()
        summarise("All tables", results.values())
        if len(results) > 1:
            slowest = max(results, key=lambda name: mean(results[name][1], "time"))
            summarise(f"Without {slowest}", [r for name, r in results.items() if name != slowest])
        for label, of_classes in (("Classes", True), ("Regression", False)):
            if chosen := [r for r in results.values() if ("wrong" in r[0][0]) == of_classes]:
                summarise(label, chosen)
        print()


if __name__ == "__main__":
    main()
