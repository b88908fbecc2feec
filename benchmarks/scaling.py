"""How Woodlot's time and memory change with the threads and with the size of the table.

The projection to 16 threads needs a core that can play the part of many threads on one. A wheel
leaves that out, so build it from a checkout:

    pip install . --config-settings cmake.define.WOODLOT_THREAD_MODEL=ON
"""

import argparse
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest import mock

import contestants as c
import numpy as np
import pandas as pd
import sparse_tables
import tables
from measure import apart, best_time, fit_and_predict, print_header, print_row, print_table

DEFAULT_FITS = "adult", "california_housing", "flights"
FIXED_FITS = {
    "boosting, 1,000,000 × 28": (1_000_000, partial(c.booster, "Woodlot")),
    "forest of 32, 200,000 × 28": (200_000, partial(c.forest, "Woodlot", trees=32)),
}
CORES = 16
SECONDS_A_LOOP = 2e-6
"""The time that is assumed for handing a loop to the threads and waiting for the last."""


def fit_of(case, folder):
    """Return a function that fits the case on a number of threads."""
    if case in FIXED_FITS:
        n_rows, make = FIXED_FITS[case]
        split = tables.synthetic(n_rows)
        return lambda threads: make(split.task, threads).fit(split.X, split.y)
    split = tables.real(folder, case)
    make = partial(c.untuned, "Woodlot", "GradientBoosting", split.task)
    return lambda threads: make(threads)[0].fit(split.X, split.y)


def measured(fit, threads, at_once=1):
    """Return the seconds that a fit takes, or that each of several takes from their total."""
    with ThreadPoolExecutor(at_once) as pool:
        return best_time(lambda: list(pool.map(fit, [threads] * at_once)), 0)[0] / at_once


def projected(fit, threads):
    """Return the fit's critical path, when one thread plays the part of this many."""
    from woodlot import _core  # noqa: TID251

    if not hasattr(_core, "model_threads"):
        return np.nan
    _core.model_threads(SECONDS_A_LOOP)
    with mock.patch.dict(os.environ, WOODLOT_THREAD_LIMIT=str(threads)):
        seconds = best_time(lambda: fit(threads), 0)[0]
    return seconds - _core.model_threads(-1)


def time_each_way(case, options):
    """Return the best time of each way. The ways take turns, since a machine's speed drifts."""
    warnings.simplefilter("ignore")
    fit, threads = fit_of(case, options.data), options.threads
    ways = [
        partial(measured, fit, 1),
        partial(measured, fit, threads),
        partial(projected, fit, threads),
        partial(projected, fit, CORES),
    ]
    if options.crowded:
        ways += [partial(measured, fit, 8 * threads), partial(measured, fit, threads, 2)]
    return np.min([[way() for way in ways] for _ in range(options.repeats)], axis=0)


def by_threads(options):
    threads = options.threads
    header = ["Fit", "1 thread (s)", f"Speed-up on {threads}", f"Projected on {threads}"]
    header += ["Error in time", f"Projected on {CORES}"]
    print_header(header + [f"{8 * threads} threads", "Two fits, each"] * options.crowded)
    for case in options.cases or [*DEFAULT_FITS * bool(options.data), *FIXED_FITS]:
        one, usual, foreseen, on_many, *crowded = apart(
            time_each_way, case, options, threads=threads
        )
        figures = [f"{one:.2f}", f"{one / usual:.2f}×", f"{one / foreseen:.2f}×"]
        figures += [f"{100 * (foreseen / usual - 1):+.0f} %", f"{one / on_many:.1f}×"]
        print_row([case, *figures, *(f"{seconds / usual:.2f}×" for seconds in crowded)])
    print()


def with_categories(n_categories):
    """Make a table with four more columns, of categories that each shift the target."""
    split, rng = tables.synthetic(200_000, task="regression"), np.random.default_rng(1)
    X, y = pd.DataFrame(np.vstack([split.X, split.X_test])), np.append(split.y, split.y_test)
    for j in range(28, 32):
        codes = rng.integers(n_categories, size=len(y))
        X[j] = pd.Categorical(codes)
        y += rng.normal(size=n_categories)[codes] / 2
    n = len(split.y)
    return replace(split, X=X[:n], y=y[:n], X_test=X[n:], y_test=y[n:])


GROWTH = {
    "rows": (200_000, lambda n: tables.synthetic(n)),
    "columns": (28, lambda n: tables.synthetic(100_000, n)),
    "sparse columns": (1_000, sparse_tables.scattered),
    "sparse columns, again": (10_000, sparse_tables.scattered),
    "classes": (3, lambda n: tables.synthetic(30_000, task="multiclass", n_classes=n)),
    "categories": (100, with_categories),
}


def grown(what, size, threads):
    split = GROWTH[what][1](size)
    return fit_and_predict(c.booster("Woodlot", split.task, threads), split)


def by_size(threads):
    rows = []
    for what, (size, _) in GROWTH.items():
        small, large = (apart(grown, what, n, threads, threads=1) for n in (size, 10 * size))
        rows.append([what, f"{size:,} → {10 * size:,}"])
        for key, digits in (("fit", 2), ("memory", 0)):
            a, b = small[key], large[key]
            rows[-1].append(f"{a:.{digits}f} → {b:.{digits}f} ({b / a:.1f}×)")
    print_table(["boosting", "size", "fit (s)", "peak (MB)"], rows)


def cost_per_cell():
    """Measure the nanoseconds that one cell of a histogram takes.

    A stump sums every cell once. More columns add only cells, so the rest of a round cancels.
    """
    import woodlot

    def seconds(n_columns, n_rounds):
        model = woodlot.GradientBoostingRegressor(
            preset="textbook", max_depth=1, n_estimators=n_rounds, n_jobs=1
        )
        X = np.ascontiguousarray(split.X[:, :n_columns])
        return best_time(lambda: model.fit(X, split.y), 2)[0]

    split = tables.synthetic(1_000_000, 32, "regression")
    narrow, wide = (seconds(n, 110) - seconds(n, 10) for n in (8, 32))
    return (wide - narrow) / (100 * 24 * len(split.y)) * 1e9


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="real tables to fit by default, or fixed fits")
    parser.add_argument("--data", help="a folder of real tables")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--crowded", action="store_true", help="also a high n_jobs, and two fits")
    parser.add_argument("--sizes", action="store_true", help="vary the table, and not the threads")
    options = parser.parse_args()
    if options.sizes:
        by_size(options.threads)
        print(f"A histogram cell on consecutive rows: {apart(cost_per_cell, threads=1):.2f} ns")
    else:
        by_threads(options)


if __name__ == "__main__":
    main()
