"""Boosting on a local Dask cluster, against as many threads in one process and xgboost.dask.

    python benchmarks/cluster.py [--rows 4000000] [--workers 2] [--repeats 3] [--traffic]

Both libraries start from the same array, already in the workers' memory. Times include binning.
"""

import argparse
import time
from unittest import mock

import dask.array as da
import numpy as np
import xgboost
import xgboost.dask
from contestants import booster
from distributed import Client, LocalCluster, wait
from tables import synthetic

import woodlot
from woodlot.dask import coordinator
from woodlot.dask.exchange import Exchange

HOST = "127.0.0.1"


def on_workers(client, array, n_partitions):
    """Spread an array over the cluster, with a run of its partitions on each worker."""
    workers, blocks = sorted(client.nthreads()), []
    for i, block in enumerate(np.array_split(array, n_partitions)):
        future = client.scatter(block, workers=[workers[i * len(workers) // n_partitions]])
        blocks.append(da.from_delayed(future, block.shape, block.dtype))
    whole = da.concatenate(blocks).persist()
    wait(whole)
    return whole


def woodlot_on_cluster(client, X, y, trees):
    estimator = booster("Woodlot", "binary", 1).set_params(n_estimators=trees)
    return woodlot.dask.fit(estimator, X, y, client=client)


def xgboost_on_cluster(client, X, y, trees):
    params = booster("XGBoost", "binary", 1).get_params() | {"n_estimators": trees}
    tracker = xgboost.collective.Config(tracker_host_ip=HOST)
    estimator = xgboost.dask.DaskXGBClassifier(**params, coll_cfg=tracker)
    estimator.client = client
    local = xgboost.XGBClassifier()
    local.load_model(estimator.fit(X, y).get_booster().save_raw())
    return local


def print_times(client, X, y, table, options):
    trees = options.trees
    local = booster("Woodlot", "binary", options.workers).set_params(n_estimators=trees)
    fits = {
        "Woodlot, local": lambda: local.fit(table.X, table.y),
        "Woodlot, Dask": lambda: woodlot_on_cluster(client, X, y, trees),
    }
    if not options.no_xgboost:
        fits["XGBoost, Dask"] = lambda: xgboost_on_cluster(client, X, y, trees)
    # Neither library is charged for its imports.
    client.run(exec, "import woodlot.dask, woodlot.estimators.boosting, xgboost.dask")
    seconds, answers = {name: [] for name in fits}, {}
    for _ in range(options.repeats):
        for name, fit in fits.items():
            start = time.perf_counter()
            model = fit()
            seconds[name].append(time.perf_counter() - start)
            answers[name] = model.predict_proba(table.X_test)

    print("| | fit (s) | × local | log loss |\n|---|---|---|---|")
    for name, timings in seconds.items():
        ratio = min(timings) / min(seconds["Woodlot, local"])
        print(f"| {name} | {min(timings):.2f} | {ratio:.2f} | {table.loss(answers[name]):.4f} |")
    same = np.array_equal(answers["Woodlot, local"], answers["Woodlot, Dask"])
    print(f"\nThe same predictions locally and on Dask: {same}")


def count_exchanges(dask_worker):
    """Make a worker note the size of each array that it contributes. As many bytes come back."""
    reduce, dask_worker.sizes = Exchange.reduce, []

    def counted(exchange, operation, values):
        dask_worker.sizes.append(values.nbytes)
        return reduce(exchange, operation, values)

    Exchange.reduce = counted


def take_sizes(dask_worker):
    sizes, dask_worker.sizes = dask_worker.sizes, []
    return sizes


def print_traffic(client, X, y, trees):
    """Print one worker's traffic, set-up included. The forest is treated as too large for one."""
    estimators = {
        "boosting, 31 leaves": booster("Woodlot", "binary", 1),
        "AdaBoost, stumps": woodlot.AdaBoostClassifier(),
        "forest by rows, depth 8": woodlot.RandomForestClassifier(max_depth=8),
    }
    client.run(count_exchanges)
    print("| For each tree | round trips | MB each way |\n|---|---|---|")
    with mock.patch.object(coordinator, "_MEMORY_SHARE", 0):
        for name, estimator in estimators.items():
            woodlot.dask.fit(estimator.set_params(n_estimators=trees), X, y, client=client)
            _, sizes = min(client.run(take_sizes).items())
            print(f"| {name} | {len(sizes) / trees:.1f} | {sum(sizes) / trees / 1e6:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--columns", type=int, default=28)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2, help="of one thread each")
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--no-xgboost", action="store_true")
    parser.add_argument("--traffic", action="store_true", help="count bytes instead of seconds")
    options = parser.parse_args()
    table = synthetic(options.rows, options.columns)

    with (
        LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            host=HOST,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{HOST}:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        X, y = (on_workers(client, array, options.partitions) for array in (table.X, table.y))
        print(f"{options.rows:,} × {options.columns}, {options.trees} trees, ", end="")
        print(f"{options.workers} workers\n")
        if options.traffic:
            print_traffic(client, X, y, options.trees)
        else:
            print_times(client, X, y, table, options)


if __name__ == "__main__":
    main()
