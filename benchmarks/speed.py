"""Woodlot beside its peers at the same settings: time, peak memory and test loss.

Libraries take turns, in an order that reverses on each repeat. A time is the best of the repeats.
"""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

import contestants as c
import tables
from measure import apart, fit_and_predict, print_table

# scikit-learn's boosting takes no category of more than 255 levels.
_WITH_CATEGORIES = c.BOOSTERS[:-1]

# A case is a table (synthetic, or a real one's name), an estimator and the libraries.
CASES = {
    "boosting-31": ({"n_rows": 1_000_000}, c.booster, c.BOOSTERS),
    "boosting-255": ({"n_rows": 1_000_000}, partial(c.booster, leaves=255), _WITH_CATEGORIES),
    "boosting-flights": ("flights", c.booster, _WITH_CATEGORIES),
    "boosting-covertype": ("covertype_100k", c.booster, _WITH_CATEGORIES),
    "boosting-mnist": ("mnist_5k", c.booster, _WITH_CATEGORIES),
    "boosting-adult": ("adult", c.booster, _WITH_CATEGORIES),
    "forest-classes": ({"n_rows": 200_000}, c.forest, c.FORESTS),
    "forest-regression": ({"n_rows": 200_000, "task": "regression"}, c.forest, c.FORESTS),
    "adaboost": ({"n_rows": 200_000}, c.adaboost, c.ADABOOSTS),
    "boosting-titanic": ("titanic", c.booster, _WITH_CATEGORIES),
    "forest-titanic": ("titanic", partial(c.forest, trees=100), c.FORESTS),
    "adaboost-titanic": ("titanic", c.adaboost, c.ADABOOSTS),
}


def run(case, library, folder, threads):
    warnings.simplefilter("ignore")
    table, make, _ = CASES[case]
    split = tables.real(folder, table) if isinstance(table, str) else tables.synthetic(**table)
    if library != "Woodlot":
        boosts = case.startswith("boosting")
        split = split.recoded("category") if boosts else split.recoded("codes").filled()
    return fit_and_predict(make(library, split.task, threads), split)


def contest(case, folder, threads, repeats):
    libraries = CASES[case][2]
    runs = {library: [] for library in libraries}
    for repeat in range(repeats):
        for library in libraries[:: -1 if repeat % 2 else 1]:
            # A fit of over a minute is long enough to average out the machine's noise.
            if not runs[library] or runs[library][0]["fit"] < 60:
                runs[library].append(apart(run, case, library, folder, threads, threads=threads))
    return {name: {k: min(r[k] for r in own) for k in own[0]} for name, own in runs.items()}


def show(case, results):
    ours = results["Woodlot"]

    def cell(result, key, unit):
        ratio = "" if result is ours else f" ({result[key] / ours[key]:.1f}×)"
        return f"{result[key] * unit:,.{0 if result[key] * unit > 100 else 1}f}{ratio}"

    print_table(
        [case, "fit (ms)", "peak (MB)", "test loss", "predict (ms)", "one row (µs)", "model (MB)"],
        [
            [
                name,
                cell(r, "fit", 1e3),
                f"{r['memory']:.0f}",
                f"{r['loss']:.5g}",
                cell(r, "predict", 1e3),
                cell(r, "one row", 1e6),
                f"{r['size']:.1f}",
            ]
            for name, r in results.items()
        ],
    )


def draw(results, path):
    from matplotlib.figure import Figure

    names, ratios = [], []
    for case, own in results.items():
        peer = min((name for name in own if name != "Woodlot"), key=lambda name: own[name]["fit"])
        names.append(f"{case}, against {peer}")
        ratios.append(own[peer]["fit"] / own["Woodlot"]["fit"])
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
    parser.add_argument("--data", help="a folder of real tables; without one, they are left out")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--plot", type=Path, help="also draw the ratios here")
    options = parser.parse_args()
    results = {}
    for case in options.cases or CASES:
        if options.data or not isinstance(CASES[case][0], str):
            results[case] = contest(case, options.data, options.threads, options.repeats)
            show(case, results[case])
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
