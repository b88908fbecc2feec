"""Compares the time of SHAP values with XGBoost's and LightGBM's, on models of the same size.

    python benchmarks/shapley.py [--rows 50000 --explained 2000 --trees 100 --threads 2]
    python benchmarks/shapley.py --interactions --explained 128 --threads 1

Each library fits its own trees to the same synthetic regression table. On one thread, the time is
CPU time, which other work on the machine disturbs less. LightGBM has no interaction values.
"""

import argparse
import time

import numpy as np
from measure import apart, best_time, print_table


def timed(work, threads):
    def processor_time():
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)

    spent = []
    elapsed, _ = best_time(processor_time)
    return min(spent) if threads == 1 else elapsed


def seconds(library, n_leaves, options):
    X = np.random.default_rng(0).normal(size=(options.rows, 28))
    y, rows = X[:, 0] + np.sin(X[:, :14] * X[:, 14:]).sum(axis=1), X[: options.explained]
    shared = {"n_estimators": options.trees, "learning_rate": 0.1, "n_jobs": options.threads}
    if library == "Woodlot":
        import woodlot

        model = woodlot.GradientBoostingRegressor(
            preset="textbook", max_leaf_nodes=n_leaves, min_samples_leaf=5, **shared
        ).fit(X, y)
        return timed(
            lambda: woodlot.shap_values(model, rows, interactions=options.interactions),
            options.threads,
        )
    if library == "LightGBM":
        import lightgbm

        model = lightgbm.LGBMRegressor(
            num_leaves=n_leaves, min_child_samples=5, verbose=-1, **shared
        ).fit(X, y)
        return timed(lambda: model.predict(rows, pred_contrib=True), options.threads)
    import xgboost

    model = xgboost.XGBRegressor(
        max_leaves=n_leaves, max_depth=0, grow_policy="lossguide", min_child_weight=5, **shared
    ).fit(X, y)
    booster, matrix = model.get_booster(), xgboost.DMatrix(rows)
    wanted = {"pred_interactions" if options.interactions else "pred_contribs": True}
    return timed(lambda: booster.predict(matrix, **wanted), options.threads)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"rows": 50_000, "explained": 2000, "trees": 100, "threads": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--leaves", type=int, nargs="+", default=[8, 31, 255])
    parser.add_argument("--interactions", action="store_true")
    options = parser.parse_args()
    libraries = ["Woodlot", "XGBoost", *([] if options.interactions else ["LightGBM"])]

    def line(n_leaves):
        times = [apart(seconds, n, n_leaves, options, threads=options.threads) for n in libraries]
        return [n_leaves, *(f"{t:.3f} s" for t in times), f"{min(times[1:]) / times[0]:.1f}×"]

    print_table(["leaves", *libraries, "lead"], map(line, options.leaves))


if __name__ == "__main__":
    main()
