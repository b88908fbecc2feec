"""Compares Woodlot's time, peak memory and test loss with other libraries at the same settings.

Libraries take turns, in an order that reverses on each repeat. A time is the best of the repeats.
The test loss is compared with that of each peer, from the fastest on. Quantised LightGBM rounds
gradients at random to a few levels, which acts as a regulariser that the others lack.
"""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

import contestants as c
import sparse_tables
import tables
from measure import apart, fit_and_predict, print_header, print_row

_FAST = ("Woodlot", "XGBoost", "LightGBM quantised")
_LIGHT = ("Woodlot", "LightGBM", "LightGBM quantised")
_BINNING = ("Woodlot", "oneDAL")
_EXTRA = ("Woodlot", "scikit-learn")


def synthetic(*arguments, **keywords):
    return lambda folder: tables.synthetic(*arguments, **keywords)


def real(name):
    return lambda folder: tables.real(folder, name)


# Each case has a function that gives its table, a function that builds a model, and the libraries.
CASES = {
    "boosting-31": (synthetic(1_000_000), c.booster, _FAST),
    "boosting-255": (synthetic(1_000_000), partial(c.booster, leaves=255), _FAST),
    "boosting-flights": (real("flights"), c.booster, _LIGHT),
    "boosting-covertype": (real("covertype_100k"), c.booster, _LIGHT),
    "boosting-mnist": (real("mnist_5k"), c.booster, _LIGHT),
    "boosting-adult": (real("adult"), c.booster, _LIGHT),
    "boosting-titanic": (real("titanic"), c.booster, _LIGHT),
    "sparse-wide": (lambda folder: sparse_tables.like_words(100_000), c.booster, _LIGHT),
    "sparse-reviews": (sparse_tables.reviews, c.booster, _LIGHT),
    "forest-classes": (synthetic(200_000), c.forest, _BINNING),
    "forest-regression": (synthetic(200_000, task="regression"), c.forest, _BINNING),
    "forest-titanic": (real("titanic"), partial(c.forest, trees=100), c.FORESTS),
    "extra-classes": (synthetic(200_000), c.extra_trees, _EXTRA),
    "extra-regression": (synthetic(200_000, task="regression"), c.extra_trees, _EXTRA),
    "adaboost": (synthetic(20_000), c.adaboost, c.ADABOOSTS),
}


def run(case, library, folder, threads):
    warnings.simplefilter("ignore")
    read, make, _ = CASES[case]
    split = read(folder)
    if library != "Woodlot" and not case.startswith("sparse"):
        boosts = case.startswith("boosting")
        split = split.recoded("category") if boosts else split.recoded("codes").filled()
    return fit_and_predict(make(library, split.task, threads), split)


def contest(case, options):
    libraries = CASES[case][2]
    if options.all_peers and not case.startswith(("sparse", "extra")):
        # scikit-learn's boosting takes no category of more than 255 codes.
        everyone = {"boosting": c.BOOSTERS[:-1], "forest": c.FORESTS, "adaboost": c.ADABOOSTS}
        libraries = everyone[case.split("-")[0]]
    runs, threads = {library: [] for library in libraries}, options.threads
    for repeat in range(options.repeats):
        for library in libraries[:: -1 if repeat % 2 else 1]:
            runs[library].append(apart(run, case, library, options.data, threads, threads=threads))
    return {
        library: {figure: min(result[figure] for result in repeats) for figure in repeats[0]}
        for library, repeats in runs.items()
    }


HEADER = ["Case", "Fit", "Fastest peer", "Other peers", "Test loss", "Peak MB (lowest peer)"]
HEADER += ["Predict (fastest peer)", "One row (fastest peer)"]


def summary(case, results):
    ours = results["Woodlot"]
    peers = sorted((name for name in results if name != "Woodlot"), key=lambda n: results[n]["fit"])

    def least(key):
        return min(results[name][key] for name in peers)

    return [
        case,
        f"{ours['fit']:.3g} s",
        f"**{least('fit') / ours['fit']:.1f}×** {peers[0]}",
        ", ".join(f"{results[name]['fit'] / ours['fit']:.1f}× {name}" for name in peers[1:]),
        " / ".join(f"{100 * (ours['loss'] / results[name]['loss'] - 1):+.1f} %" for name in peers),
        f"{ours['memory']:.0f} ({least('memory'):.0f})",
        *(f"{least(key) / ours[key]:.1f}×" for key in ("predict", "one row")),
    ]


def draw(results, path):
    from matplotlib.figure import Figure

    names, ratios = [], []
    for case, by_library in results.items():
        seconds = {library: figures["fit"] for library, figures in by_library.items()}
        ours = seconds.pop("Woodlot")
        peer = min(seconds, key=seconds.get)
        names.append(f"{case}, against {peer}")
        ratios.append(seconds[peer] / ours)
    figure = Figure(figsize=(8, 0.33 * len(names) + 1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#3b7a57")
    axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlabel="The fastest peer's fit time ÷ Woodlot's", xmargin=0.15)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--data", help="a folder of real tables, with jobs/ inside")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--all-peers", action="store_true", help="also run the slower libraries")
    parser.add_argument("--json", type=Path, help="also write every library's figures here")
    parser.add_argument("--plot", type=Path, help="also draw the ratios here")
    options = parser.parse_args()
    if not options.data and not options.cases:
        parser.error("Give --data, or name cases that are synthetic.")
    results = {}
    print_header(HEADER)
    for case in options.cases or CASES:
        results[case] = contest(case, options)
        print_row(summary(case, results[case]))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
