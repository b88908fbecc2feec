"""How Woodlot's time and memory change with the threads and with the size of the table.

The projection to 16 threads needs a core that can play the part of many threads on one. A wheel
leaves that out, so build it from a checkout:

    pip install . --config-settings cmake.define.WOODLOT_THREAD_MODEL=ON
"""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product

import contestants as c
import numpy as np
import pandas as pd
import sparse_tables
import tables
from measure import apart, best_time, fit_and_predict, print_table

FAMILIES = {
    "boosting": (c.booster, 1_000_000),
    "forest": (c.forest, 200_000),
    "adaboost": (c.adaboost, 200_000),
}


def fit_time(family, threads, at_once=1):
    make, n_rows = FAMILIES[family]
    split = tables.synthetic(n_rows)

    def fit(_):
        make("Woodlot", split.task, threads).fit(split.X, split.y)

    with ThreadPoolExecutor(at_once) as pool:
        return best_time(lambda: list(pool.map(fit, range(at_once))), 1)[0] / at_once


def by_threads(threads, repeats):
    """Print each family's speed-up, and the serial share that Amdahl's law infers from it."""
    rows = []
    for family in FAMILIES:
        ways = [(1, 1), (threads, 1), (4 * threads, 1), (threads, 2)]
        times = [[apart(fit_time, family, *way, threads=1) for way in ways] for _ in range(repeats)]
        one, usual, crowded, two_fits = np.min(times, axis=0)
        serial = (threads * usual / one - 1) / (threads - 1)
        ratios = (f"{ratio:.2f}×" for ratio in (one / usual, crowded / usual, two_fits / usual))
        rows.append([family, f"{one:.2f}", f"{usual:.2f}", *ratios, f"{serial:.0%}"])
    header = ["family", "1 thread (s)", f"{threads} threads (s)", "speed-up"]
    print_table([*header, f"{4 * threads} threads", "two fits, each", "serial share"], rows)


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


CORES = 16
SECONDS_A_JOB = 2e-6
"""The time that is assumed for handing a job to the threads and waiting for the last."""
PHASES = {"grow": "growing trees", "add_trees": "scores and gradients"}


def _tuned(task, threads):
    return c.untuned("Woodlot", "GradientBoosting", task, threads)[0].set_params(
        n_estimators=100, n_folds=5
    )


PROJECTED = {
    "boosting, 1,000,000 rows": (1_000_000, partial(c.booster, "Woodlot")),
    "five folds, 20,000 rows": (20_000, _tuned),
    "forest of 32, 200,000 rows": (200_000, partial(c.forest, "Woodlot", trees=32)),
}


def phases(case):
    """Time each phase, and its critical path when one thread plays the part of them all."""
    from woodlot import _core  # noqa: TID251

    def clocks():
        saved, n_jobs = _core.model_threads()
        now = time.perf_counter()
        return np.array([now, now - saved + n_jobs * SECONDS_A_JOB])

    def timed(method, phase):
        def call(*arguments):
            start, result = clocks(), method(*arguments)
            spent[phase] += clocks() - start
            return result

        return call

    n_rows, make = PROJECTED[case]
    split, spent = tables.synthetic(n_rows), defaultdict(float)
    for state, name in product((_core.BoostingBackend, _core.ForestState), PHASES):
        if hasattr(state, name):
            setattr(state, name, timed(getattr(state, name), PHASES[name]))
    model = make(split.task, CORES)
    timed(model.fit, "whole fit")(split.X, split.y)
    whole = spent.pop("whole fit")
    return {**spent, "binning and the rest": whole - sum(spent.values()), "whole fit": whole}


def projection():
    from woodlot import _core  # noqa: TID251

    if not hasattr(_core, "model_threads"):
        print("No projection: the core was built without WOODLOT_THREAD_MODEL. See --help.\n")
        return
    rows = [
        [case, phase, f"{seconds:.2f}", f"{path:.3f}", f"{seconds / path:.1f}×"]
        for case in PROJECTED
        for phase, (seconds, path) in apart(phases, case, threads=1).items()
    ]
    print_table(
        ["fit", "phase", "work (s)", f"critical path at {CORES} threads (s)", "ratio"], rows
    )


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
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    if options.threads > 1:
        by_threads(options.threads, options.repeats)
    projection()
    by_size(options.threads)
    print(f"A histogram cell on consecutive rows: {apart(cost_per_cell, threads=1):.2f} ns")


if __name__ == "__main__":
    main()
